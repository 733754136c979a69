#include "fuzz/oracle/sample.h"

#include <algorithm>

#include "fuzz/harness/target.h"
#include "fuzz/oracle/llvm_errors.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/ProfileData/ProfileCommon.h"
#include "llvm/ProfileData/SampleProfReader.h"
#include "llvm/ProfileData/SampleProfWriter.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/VirtualFileSystem.h"
#include "llvm/Transforms/IPO/ProfiledCallGraph.h"

namespace profvet::fuzz {
namespace {

namespace sampleprof = llvm::sampleprof;
using sampleprof::FunctionSamples;

sample::Location LocationOf(const sampleprof::LineLocation& at) {
  return {at.LineOffset, at.Discriminator};
}

sample::Samples SamplesOf(const FunctionSamples& from) {
  sample::Samples samples{from.getTotalSamples(), 0, from.getFunctionHash(),
                          from.getContext().getAllAttributes()};
  for (const auto& [at, line] : from.getBodySamples()) {
    samples.lines.push_back({LocationOf(at), line.getSamples()});
    for (const auto& [callee, count] : line.getCallTargets()) {
      samples.calls.push_back({LocationOf(at), callee.getHashCode(), count});
    }
  }
  for (const auto& [at, types] : from.getCallsiteTypeCounts()) {
    for (const auto& [type, count] : types) {
      samples.vtables.push_back({LocationOf(at), type.getHashCode(), count});
    }
  }
  for (const auto& [at, callees] : from.getCallsiteSamples()) {
    for (const auto& [callee, inlined] : callees) {
      samples.inlinees.push_back({LocationOf(at), callee.getHashCode(), SamplesOf(inlined)});
    }
  }
  return samples;
}

void SetSampleOption(const char* name, bool value) {
  static_cast<llvm::cl::opt<bool>*>(llvm::cl::getRegisteredOptions()[name])->setValue(value);
}

std::string PrintedBy(llvm::function_ref<void(llvm::raw_ostream&)> print) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  print(stream);
  return text;
}

}  // namespace

struct LlvmSampleProfile::State {
  llvm::LLVMContext context;
  std::unique_ptr<sampleprof::SampleProfileReader> reader;

  sampleprof::SampleProfileMap& profiles() const { return reader->getProfiles(); }
};

LlvmSampleProfile::LlvmSampleProfile(Bytes file) : state_(std::make_unique<State>()) {
  FunctionSamples::ProfileIsCS = FunctionSamples::ProfileIsProbeBased = false;
  FunctionSamples::ProfileIsPreInlined = FunctionSamples::UseMD5 = false;
  FunctionSamples::ProfileIsFS = false;
  auto buffer = llvm::MemoryBuffer::getMemBufferCopy({file.data(), file.size()});
  auto reader = sampleprof::SampleProfileReader::create(buffer, state_->context,
                                                        *llvm::vfs::getRealFileSystem());
  if (reader) state_->reader = std::move(*reader);
  status_ = FromLlvm(llvm::errorCodeToError(reader ? state_->reader->read() : reader.getError()));
}

LlvmSampleProfile::~LlvmSampleProfile() = default;

std::vector<sample::Record> LlvmSampleProfile::Records() const {
  std::vector<sample::Record> records;
  for (const auto& [hash, from] : state_->profiles()) {
    sample::Record& record = records.emplace_back(sample::Record{{}, SamplesOf(from)});
    record.samples.head = from.getHeadSamples();
    sample::Normalize(record.samples);
    for (const auto& frame : from.getContext().getContextFrames()) {
      record.context.push_back({frame.Func.getHashCode(), LocationOf(frame.Location)});
    }
    if (record.context.empty()) record.context = {{from.getFunction().getHashCode()}};
  }
  std::ranges::sort(records, {}, &sample::Record::context);
  return records;
}

sample::Summary LlvmSampleProfile::Summarize() const {
  llvm::SampleProfileSummaryBuilder builder(llvm::ProfileSummaryBuilder::DefaultCutoffs);
  const auto from = builder.computeSummaryForProfiles(state_->profiles());
  sample::Summary summary{from->getTotalCount(), from->getMaxCount(), from->getMaxFunctionCount(),
                          from->getNumCounts(), from->getNumFunctions()};
  for (const auto& entry : from->getDetailedSummary()) {
    summary.cutoffs.push_back({entry.Cutoff, entry.MinCount, entry.NumCounts});
  }
  return summary;
}

std::optional<std::string> LlvmSampleProfile::Write(const sample::WriteOptions& options,
                                                    size_t size_limit) const {
  SetSampleOption("extbinary-write-vtable-type-prof", options.vtables);
  llvm::SmallVector<char> file;
  std::unique_ptr<llvm::raw_ostream> stream = std::make_unique<llvm::raw_svector_ostream>(file);
  auto writer = sampleprof::SampleProfileWriter::create(
      stream, options.encoding == sample::Encoding::kText        ? sampleprof::SPF_Text
              : options.encoding == sample::Encoding::kRawBinary ? sampleprof::SPF_Binary
                                                                 : sampleprof::SPF_Ext_Binary);
  if (options.md5) (*writer)->setUseMD5();
  if (options.compress) (*writer)->setToCompressAllSections();
  if (options.split_layout) (*writer)->setUseCtxSplitLayout();
  sampleprof::SampleProfileMap pruned = state_->profiles();
  const std::error_code error = (*writer)->writeWithSizeLimit(pruned, size_limit);
  if (error == llvm::sampleprof_error::too_large) return std::nullopt;
  Require(!error, "LLVM can write what it has read");
  return std::string(file.begin(), file.end());
}

std::string LlvmSampleProfile::Show() const {
  return PrintedBy([this](llvm::raw_ostream& out) {
    state_->reader->dump(out);
    if (const auto symbols = state_->reader->getProfileSymbolList()) symbols->dump(out);
    state_->reader->getSummary().printSummary(out);
    state_->reader->getSummary().printDetailedSummary(out);
  });
}

std::string LlvmSampleProfile::ShowAsJson() const {
  return PrintedBy([this](llvm::raw_ostream& out) { state_->reader->dumpJson(out); });
}

std::string LlvmSampleProfile::ShowSections() const {
  return PrintedBy([this](llvm::raw_ostream& out) { state_->reader->dumpSectionInfo(out); });
}

std::vector<sample::Guid> LlvmSampleProfile::TopDownOrder(uint64_t cold) const {
  // A tracker marks every profile that it is given as a context.
  std::optional<llvm::SampleContextTracker> tracker;
  if (FunctionSamples::ProfileIsCS) tracker.emplace(state_->profiles(), nullptr);
  auto graph = tracker ? sampleprof::ProfiledCallGraph(*tracker, cold)
                       : sampleprof::ProfiledCallGraph(state_->profiles(), cold);
  std::vector<sample::Guid> order;
  for (auto cycle = llvm::scc_begin(&graph); !cycle.isAtEnd(); ++cycle) {
    llvm::scc_member_iterator<sampleprof::ProfiledCallGraph*> members(*cycle);
    for (const auto* node : *members) {
      if (node != graph.getEntryNode()) order.insert(order.begin(), node->Name.getHashCode());
    }
  }
  return order;
}

void LlvmSampleProfile::Nest(bool copy_to_base) {
  SetSampleOption("generate-merged-base-profiles", copy_to_base);
  sampleprof::ProfileConverter(state_->profiles()).convertCSProfiles();
}

void LlvmSampleProfile::Flatten() {
  sampleprof::ProfileConverter::flattenProfile(state_->profiles(), FunctionSamples::ProfileIsCS);
}

void LlvmSampleProfile::ReduceColdContexts(const sample::ColdContexts& cold) {
  sampleprof::SampleContextTrimmer(state_->profiles())
      .trimAndMergeColdContextProfiles(cold.below, cold.trim, cold.merge, cold.frames, false);
}

}  // namespace profvet::fuzz

#include "fuzz/oracle/coverage.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "fuzz/oracle/llvm_errors.h"
#include "instr/io/sections.h"
#include "llvm/ProfileData/Coverage/CoverageMapping.h"
#include "llvm/ProfileData/Coverage/CoverageMappingReader.h"
#include "llvm/ProfileData/InstrProfReader.h"

namespace profvet::fuzz {
namespace {

namespace theirs = llvm::coverage;

std::string LlvmExtent(const theirs::CounterMappingRegion& it) {
  return absl::StrFormat("%u:%u-%u:%u in %u", it.LineStart, it.ColumnStart, it.LineEnd,
                         it.ColumnEnd, it.FileID);
}

void AppendLlvmRegions(llvm::ArrayRef<theirs::CountedRegion> regions, std::string& text) {
  for (const theirs::CountedRegion& it : regions) {
    absl::StrAppendFormat(&text, "region %s kind %d to %u: %u %u folded %d %d\n", LlvmExtent(it),
                          it.Kind, it.ExpandedFileID, it.ExecutionCount, it.FalseExecutionCount,
                          it.isBranch() && it.TrueFolded, it.isBranch() && it.FalseFolded);
  }
}

void AppendLlvmDecisions(llvm::ArrayRef<theirs::MCDCRecord> records, std::string& text) {
  for (theirs::MCDCRecord record : records) {
    absl::StrAppend(&text, "decision ", LlvmExtent(record.getDecisionRegion()), "\n");
    for (unsigned i = 0; i < record.getNumConditions(); ++i) {
      absl::StrAppend(&text, record.getConditionHeaderString(i),
                      record.isCondFolded(i) ? "folded" : "");
      if (record.isConditionIndependencePairCovered(i)) {
        const auto [no, yes] = record.getConditionIndependencePair(i);
        absl::StrAppend(&text, " pair ", no - 1, " ", yes - 1);
      }
      text += "\n";
    }
    for (unsigned row = 0; row < record.getNumTestVectors(); ++row) {
      for (unsigned i = 0; i < record.getNumConditions(); ++i) {
        text += "-FT"[record.getTVCondition(row, i) + 1];
      }
      absl::StrAppend(&text, " = ", static_cast<int>(record.getTVResult(row)), "\n");
    }
  }
}

void AppendLlvmListing(const theirs::CoverageMapping& mapping, const theirs::CoverageData& data,
                       std::string& text) {
  for (const theirs::CoverageSegment& it : data) {
    absl::StrAppendFormat(&text, "segment %u:%u %u %d%d%d\n", it.Line, it.Col, it.Count,
                          it.HasCount, it.IsRegionEntry, it.IsGapRegion);
  }
  const theirs::LineCoverageIterator first(data, 1);
  for (const theirs::LineCoverageStats& line : llvm::make_range(first, first.getEnd())) {
    if (!line.isMapped()) continue;
    absl::StrAppend(&text, "line ", line.getLine(), " ", line.getExecutionCount(),
                    line.hasMultipleRegions() ? " several\n" : "\n");
  }
  AppendLlvmRegions(data.getBranches(), text);
  for (const theirs::ExpansionRecord& expansion : data.getExpansions()) {
    absl::StrAppend(&text, "expansion ", LlvmExtent(expansion.Region), "\n");
    AppendLlvmListing(mapping, mapping.getCoverageForExpansion(expansion), text);
  }
}

std::string DescribeLlvmMapping(const theirs::CoverageMapping& mapping) {
  std::string text;
  for (const theirs::FunctionRecord& function : mapping.getCoveredFunctions()) {
    absl::StrAppend(&text, "function ", function.Name, " ", function.ExecutionCount, " ",
                    absl::StrJoin(function.Filenames, " "), "\n");
    AppendLlvmRegions(function.CountedRegions, text);
    AppendLlvmRegions(function.CountedBranchRegions, text);
    AppendLlvmDecisions(function.MCDCRecords, text);
    AppendLlvmListing(mapping, mapping.getCoverageForFunction(function), text);
  }
  for (const llvm::StringRef path : mapping.getUniqueSourceFiles()) {
    absl::StrAppend(&text, "file ", path.str(), "\n");
    const theirs::CoverageData data = mapping.getCoverageForFile(path);
    AppendLlvmListing(mapping, data, text);
    AppendLlvmDecisions(data.getMCDCRecords(), text);
    for (const theirs::InstantiationGroup& group : mapping.getInstantiationGroups(path)) {
      absl::StrAppend(&text, "group ", group.getLine(), ":", group.getColumn());
      for (const auto* function : group.getInstantiations()) text += " " + function->Name;
      text += "\n";
    }
  }
  return text;
}

}  // namespace

Result<std::string> DescribeLlvmCoverage(const GeneratedCoverage& generated) {
  ASSIGN_OR_RETURN(const std::string names, instr::EncodeNames(generated.names, false));
  const llvm::endianness order =
      generated.order == std::endian::big ? llvm::endianness::big : llvm::endianness::little;
  std::vector<std::unique_ptr<theirs::CoverageMappingReader>> readers;
  for (const GeneratedCoverage::Object& object : generated.objects) {
    auto symbols = std::make_unique<llvm::InstrProfSymtab>();
    RETURN_IF_ERROR(FromLlvm(symbols->create(llvm::StringRef(names), uint64_t{0})));
    // LLVM wants both sections aligned, as its own buffers are.
    auto covmap = llvm::MemoryBuffer::getMemBufferCopy(object.covmap);
    const llvm::StringRef covmap_bytes = covmap->getBuffer();
    auto reader = theirs::BinaryCoverageReader::createCoverageReaderFromBuffer(
        covmap_bytes, llvm::MemoryBuffer::getMemBufferCopy(object.covfun), std::move(covmap),
        std::move(symbols), 8, order, generated.compilation_folder);
    if (!reader) return FromLlvm(reader.takeError());
    readers.push_back(std::move(*reader));
  }
  auto opened =
      llvm::IndexedInstrProfReader::create(llvm::MemoryBuffer::getMemBufferCopy(generated.profile));
  if (!opened) return FromLlvm(opened.takeError());
  std::optional profile = std::ref(**opened);
  auto mapping = theirs::CoverageMapping::load(readers, profile);
  if (!mapping) return FromLlvm(mapping.takeError());
  return DescribeLlvmMapping(**mapping);
}

}  // namespace profvet::fuzz

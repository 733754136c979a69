#include "instr/merge/merge.h"

#include <algorithm>
#include <atomic>

#include "base/rules.h"
#include "instr/io/read.h"
#include "instr/io/text_reader.h"
#include "instr/merge/indexed_merger.h"
#include "instr/merge/overflows.h"
#include "instr/merge/raw_merger.h"
#include "os/parallel.h"
#include "os/read_buffer.h"

namespace profvet::merge {
namespace {

// Like ParallelFor, but each thread starts on a stretch of its own and only then helps the others.
// Neighbouring files tend to come from one binary, so fewer threads need to learn each layout.
void ForEachInStretches(size_t items, unsigned threads,
                        absl::FunctionRef<void(size_t, unsigned)> work) {
  const size_t stretches = std::min<size_t>(threads, items);
  const auto start_of = [&](size_t stretch) { return items * stretch / stretches; };
  std::vector<std::atomic<size_t>> taken(stretches);
  ParallelFor(stretches, threads, [&](size_t own, unsigned worker) {
    for (size_t i = 0; i < stretches; ++i) {
      const size_t stretch = (own + i) % stretches;
      const auto take = [&] { return start_of(stretch) + taken[stretch]++; };
      for (size_t item = take(); item < start_of(stretch + 1); item = take()) work(item, worker);
    }
  });
}

class Merger {
 public:
  Merger(absl::Span<const Input> inputs, const Options& options)
      : inputs_(inputs),
        options_(options),
        threads_(std::max(options.threads, 1U)),
        totals_(options.traces) {}

  Merged Run() {
    const auto path_of = [this](uint32_t input) { return inputs_[input].path; };
    RecordTable::Finished finished = SumInputs(path_of);
    if (stopped_) return {.findings = Findings(), .status = shortage_};
    merged_.profile.records = std::move(finished.records);
    merged_.status = totals_.metadata.Finish(path_of, merged_.profile, merged_.findings);
    merged_.versions = totals_.metadata.votes();
    if (!finished.overflows.empty()) ReportOverflows(std::move(finished.overflows), path_of);
    for (Finding& finding : finished.findings) merged_.findings.Add(std::move(finding));
    return std::move(merged_);
  }

 private:
  size_t Workers() const { return std::min<size_t>(threads_, inputs_.size()); }

  Result<Bytes> ContentOf(size_t index, ReadBuffer& buffer, std::string& restored) {
    ASSIGN_OR_RETURN(const Bytes stored, StoredContentOf(index, buffer));
    if (!options_.restore) return stored;
    ASSIGN_OR_RETURN(restored, options_.restore(stored));
    return Bytes(restored);
  }

  Result<Bytes> StoredContentOf(size_t index, ReadBuffer& buffer) {
    if (inputs_[index].content) return *inputs_[index].content;
    return buffer.Read(inputs_[index].path);
  }

  RecordTable::Finished SumInputs(PathOf path_of) {
    const RawMerger::Settings settings{
        options_.kernels != nullptr ? options_.kernels : &AvailableKernels().front(), threads_,
        options_.keep_huge_counters};
    std::vector<RawMerger> raw_mergers(Workers(), RawMerger(totals_, settings));
    std::vector<IndexedMerger> indexed_mergers(Workers(), IndexedMerger(totals_));
    std::vector<ReadBuffer> buffers(Workers());
    merged_.inputs.resize(inputs_.size());
    ForEachInStretches(inputs_.size(), threads_, [&](size_t input, unsigned worker) {
      if (stopped_) return;
      InputOutcome& outcome = merged_.inputs[input];
      const Status status = AddInput(input, buffers[worker], raw_mergers[worker],
                                     indexed_mergers[worker], outcome.findings);
      if (!status.ok() && status.finding().rule == &kOutOfResources) {
        if (!stopped_.exchange(true)) shortage_ = status;
      } else if (!status.ok()) {
        const bool empty = status.finding().rule == &kEmptyFile;
        outcome = {empty ? InputOutcome::kEmpty : InputOutcome::kInvalid, {status.finding()}};
      }
      for (Finding& finding : outcome.findings) finding.file = inputs_[input].path;
      if (options_.on_input_done) options_.on_input_done();
    });
    if (stopped_) return {};
    buffers.clear();
    std::vector<RecordTable::LastSums> last = RawMerger::Finish(raw_mergers);
    last.push_back(IndexedMerger::Finish(std::move(indexed_mergers), totals_.records, threads_));
    return totals_.records.Finish(last, threads_, path_of);
  }

  Status AddInput(uint32_t index, ReadBuffer& buffer, RawMerger& raw_merger,
                  IndexedMerger& indexed_merger, std::vector<Finding>& warnings) {
    const Input& input = inputs_[index];
    if (input.decode) {
      ASSIGN_OR_RETURN(const SharedProfiles profiles, input.decode());
      for (const auto& profile : *profiles) {
        totals_.AddProfile(profile, index, input.weight, warnings);
      }
      return {};
    }
    std::string restored;
    ASSIGN_OR_RETURN(const Bytes file, ContentOf(index, buffer, restored));
    ASSIGN_OR_RETURN(const instr::Encoding encoding, instr::DetectEncoding(file));
    if (encoding == instr::Encoding::kRaw) {
      return raw_merger.Add(file, index, input.weight, warnings);
    }
    if (encoding == instr::Encoding::kIndexed) return indexed_merger.Add(file, index, input.weight);
    ASSIGN_OR_RETURN(const instr::Profile profile, instr::ReadText(file));
    totals_.AddProfile(profile, index, input.weight, warnings);
    return {};
  }

  void ReportOverflows(std::vector<Overflow> overflows, PathOf path_of) {
    OverflowTracer tracer(std::move(overflows));
    std::vector<ReadBuffer> buffers(Workers());
    ParallelFor(inputs_.size(), threads_, [&](size_t index, unsigned worker) {
      const Input& input = inputs_[index];
      if (merged_.inputs[index].state != InputOutcome::kMerged) return;
      // A file that has changed since it was merged can only be missing from the message.
      if (input.decode) {
        const Result<SharedProfiles> profiles = input.decode();
        if (!profiles.ok()) return;
        for (const auto& profile : **profiles) tracer.Add(profile, index, input.weight);
        return;
      }
      std::string restored;
      const Result<Bytes> file = ContentOf(index, buffers[worker], restored);
      if (!file.ok()) return;
      const Result<instr::Profile> profile = instr::ReadProfile(*file);
      if (profile.ok()) tracer.Add(*profile, index, input.weight);
    });
    tracer.Report(path_of, merged_.findings);
  }

  const absl::Span<const Input> inputs_;
  const Options& options_;
  const unsigned threads_;
  Totals totals_;
  const KeepPipedInputs keep_pipes_;
  Merged merged_;
  // A shortage says nothing about the input that met it, so the merge stops instead of skipping it.
  std::atomic<bool> stopped_ = false;
  Status shortage_;
};

}  // namespace

std::vector<Input> InputsAt(const std::vector<std::string>& paths) {
  std::vector<Input> inputs;
  inputs.reserve(paths.size());
  for (const std::string& path : paths) inputs.push_back({path});
  return inputs;
}

Input InputOf(std::string name, instr::Profile profile) {
  auto profiles = std::make_shared<std::vector<instr::Profile>>();
  profiles->push_back(std::move(profile));
  return {.path = std::move(name), .decode = [profiles] { return SharedProfiles(profiles); }};
}

Merged Merge(absl::Span<const Input> inputs, const Options& options) {
  return Merger(inputs, options).Run();
}

}  // namespace profvet::merge

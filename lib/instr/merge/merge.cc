#include "instr/merge/merge.h"

#include <algorithm>
#include <atomic>
#include <filesystem>

#include "base/rules.h"
#include "base/threshold.h"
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

// Each thread that reads needs a buffer and sums as large as a file. A few runs of one large
// program are not worth that: adding them takes far less time than resolving their layout, for
// which all threads are used anyway.
unsigned ReadersFor(absl::Span<const Input> inputs, unsigned threads) {
  constexpr size_t kLargeFile = 64 << 20;
  constexpr size_t kLargeFilesForEach = 4;
  constexpr size_t kLeadingSizes = 48;  // Bytes of a raw header, before any address.
  const size_t enough = std::max<size_t>(inputs.size() / kLargeFilesForEach, 1);
  if (enough >= threads) return threads;
  std::string first;
  for (const Input& input : inputs) {
    std::error_code failed;
    if (input.content || input.decode ||
        std::filesystem::file_size(input.path, failed) < Threshold(kLargeFile) || failed) {
      return threads;
    }
    std::string start(kLeadingSizes, '\0');
    const Status read = InputFile::With(input.path, [&](const InputFile& file) {
      return file.ReadAt(0, start.data(), start.size());
    });
    if (first.empty()) first = start;
    if (!read.ok() || !instr::HasRawMagic(start) || start != first) return threads;
  }
  return enough;
}

}  // namespace

class Summation::Merger {
 public:
  Merger(size_t inputs, const Options& options)
      : options_(options),
        threads_(std::max(options.threads, 1U)),
        totals_(options.traces),
        raw_mergers_(Workers(inputs),
                     RawMerger(totals_, {options.kernels != nullptr ? options.kernels
                                                                    : &AvailableKernels().front(),
                                         threads_, options.keep_huge_counters})),
        buffers_(Workers(inputs)),
        added_(inputs) {
    while (indexed_mergers_.size() < Workers(inputs)) indexed_mergers_.emplace_back(totals_);
    merged_.inputs.resize(inputs);
  }

  bool Has(size_t index) const { return added_[index] != 0; }

  void Add(size_t index, const Input& input, unsigned worker, const Layout* proved = nullptr) {
    if (stopped_) return;
    added_[index] = 1;
    InputOutcome& outcome = merged_.inputs[index];
    const Status status = AddInput(index, input, worker, proved, outcome.findings);
    if (!status.ok() && status.finding().rule == &kOutOfResources) {
      if (!stopped_.exchange(true)) shortage_ = status;
    } else if (!status.ok()) {
      const bool empty = status.finding().rule == &kEmptyFile;
      outcome = {empty ? InputOutcome::kEmpty : InputOutcome::kInvalid, {status.finding()}};
    }
    for (Finding& finding : outcome.findings) finding.file = input.path;
    if (options_.on_input_done) options_.on_input_done();
  }

  Merged Finish(absl::Span<const Input> inputs) {
    const auto path_of = [inputs](uint32_t input) { return inputs[input].path; };
    Reconciled finished = SumInputs(inputs, path_of);
    if (stopped_) return {.findings = Findings(), .status = shortage_};
    merged_.flat = std::move(finished.records);
    merged_.status = totals_.metadata.Finish(path_of, merged_.profile, merged_.findings);
    merged_.versions = totals_.metadata.votes();
    if (!finished.overflows.empty())
      ReportOverflows(inputs, std::move(finished.overflows), path_of);
    for (Finding& finding : finished.findings) merged_.findings.Add(std::move(finding));
    return std::move(merged_);
  }

 private:
  size_t Workers(size_t inputs) const { return std::min<size_t>(threads_, inputs); }

  Result<Bytes> ContentOf(const Input& input, ReadBuffer& buffer, std::string& restored) {
    ASSIGN_OR_RETURN(const Bytes stored,
                     input.content ? Result<Bytes>(*input.content) : buffer.Read(input.path));
    if (!options_.restore) return stored;
    ASSIGN_OR_RETURN(restored, options_.restore(stored));
    return Bytes(restored);
  }

  Reconciled SumInputs(absl::Span<const Input> inputs, PathOf path_of) {
    ForEachInStretches(inputs.size(), ReadersFor(inputs, threads_), [&](size_t i, unsigned worker) {
      if (!Has(i)) Add(i, inputs[i], worker);
    });
    if (stopped_) return {};
    buffers_.clear();
    std::vector<std::shared_ptr<SumList>> lists = RawMerger::Finish(std::move(raw_mergers_));
    for (IndexedMerger& merger : indexed_mergers_) lists.push_back(merger.Finish());
    indexed_mergers_.clear();
    totals_.records.MoveTo(lists);
    return Reconcile(lists, threads_, path_of);
  }

  Status AddInput(uint32_t index, const Input& input, unsigned worker, const Layout* proved,
                  std::vector<Finding>& warnings) {
    if (input.decode) {
      ASSIGN_OR_RETURN(const SharedProfiles profiles, input.decode());
      for (const auto& profile : *profiles) {
        totals_.AddProfile(profile, index, input.weight, warnings);
      }
      return {};
    }
    std::string restored;
    ASSIGN_OR_RETURN(const Bytes file, ContentOf(input, buffers_[worker], restored));
    ASSIGN_OR_RETURN(const instr::Encoding encoding, instr::DetectEncoding(file));
    if (encoding == instr::Encoding::kRaw) {
      return raw_mergers_[worker].Add(file, index, input.weight, warnings,
                                      options_.restore ? nullptr : proved);
    }
    if (encoding == instr::Encoding::kIndexed)
      return indexed_mergers_[worker].Add(file, index, input.weight);
    ASSIGN_OR_RETURN(const instr::Profile profile, instr::ReadText(file));
    totals_.AddProfile(profile, index, input.weight, warnings);
    return {};
  }

  void ReportOverflows(absl::Span<const Input> inputs, std::vector<Overflow> overflows,
                       PathOf path_of) {
    OverflowTracer tracer(std::move(overflows));
    std::vector<ReadBuffer> buffers(Workers(inputs.size()));
    ParallelFor(inputs.size(), threads_, [&](size_t index, unsigned worker) {
      const Input& input = inputs[index];
      if (merged_.inputs[index].state != InputOutcome::kMerged) return;
      // A file that has changed since it was merged can only be missing from the message.
      if (input.decode) {
        const Result<SharedProfiles> profiles = input.decode();
        if (!profiles.ok()) return;
        for (const auto& profile : **profiles) tracer.Add(profile, index, input.weight);
        return;
      }
      std::string restored;
      const Result<Bytes> file = ContentOf(input, buffers[worker], restored);
      if (!file.ok()) return;
      const Result<instr::Profile> profile = instr::ReadProfile(*file);
      if (profile.ok()) tracer.Add(*profile, index, input.weight);
    });
    tracer.Report(path_of, merged_.findings);
  }

  const Options& options_;
  const unsigned threads_;
  Totals totals_;
  // One of each for each thread.
  std::vector<RawMerger> raw_mergers_;
  std::vector<IndexedMerger> indexed_mergers_;
  std::vector<ReadBuffer> buffers_;
  std::vector<char> added_;  // For each input. Threads cannot share a vector<bool>.
  const KeepPipedInputs keep_pipes_;
  Merged merged_;
  // A shortage says nothing about the input that met it, so the merge stops instead of skipping it.
  std::atomic<bool> stopped_ = false;
  Status shortage_;
};

Summation::Summation(size_t inputs, const Options& options)
    : merger_(std::make_unique<Merger>(inputs, options)) {}

Summation::~Summation() = default;

void Summation::AddEarly(size_t index, const Input& input, unsigned worker, const Layout* proved) {
  merger_->Add(index, input, worker, proved);
}

bool Summation::Has(size_t index) const { return merger_->Has(index); }

Merged Summation::Finish(absl::Span<const Input> inputs) && {
  return std::exchange(merger_, nullptr)->Finish(inputs);
}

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
  Merged merged = Summation(inputs.size(), options).Finish(inputs);
  merged.profile.records = instr::Unflatten(std::exchange(merged.flat, {}), options.threads);
  return merged;
}

}  // namespace profvet::merge

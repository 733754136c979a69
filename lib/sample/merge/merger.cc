// Each thread parses a whole file, so that a bad one adds nothing, and then adds its records to
// sums that all threads share. Memory is the result plus one file for each thread.

#include "sample/merge/merger.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "base/prefetch.h"
#include "base/rules.h"
#include "base/threshold.h"
#include "os/input_file.h"
#include "os/parallel.h"
#include "os/read_buffer.h"
#include "sample/io/losses.h"
#include "sample/io/reader.h"
#include "sample/io/record_sum.h"
#include "sample/io/rules.h"

namespace profvet::sample {
namespace {

class Merger {
 public:
  Merger(absl::Span<const WeightedInput> inputs, const MergeOptions& options)
      : inputs_(inputs), options_(options), states_(inputs.size()), buffers_(options.threads) {}

  Merged Run() && {
    ParallelFor(inputs_.size(), options_.threads, [this](size_t input, unsigned worker) {
      AddInput(input, worker);
      if (options_.on_input_done) options_.on_input_done();
    });
    for (const InputState& state : states_) {
      if (state.status.ok()) continue;
      if (state.status.finding().rule == &kOutOfResources) {
        merged_.status = state.status;
      } else {
        merged_.skipped.push_back(state.status.finding());
      }
    }
    if (merged_.status.ok()) merged_.status = JoinTraits();
    if (!merged_.status.ok()) return std::move(merged_);
    buffers_ = std::vector<ReadBuffer>(options_.threads);  // Their memory can now serve again.
    Conflicts conflicts;
    CollectSums();
    Settle(merged_.profile.records, conflicts, options_.threads);
    ReportLosses(conflicts);
    return std::move(merged_);
  }

 private:
  struct InputState {
    Status status;
    std::optional<Traits> traits;  // Absent if it has no records, and so fits any kind.
  };

  struct alignas(64) Shard {
    std::mutex mutex;
    RecordSum sum;
  };

  static constexpr size_t kShards = 64;

  // Reads one input, and applies the renaming and its weight. Its records may still repeat.
  Result<Profile> Load(size_t input, unsigned worker) {
    ASSIGN_OR_RETURN(const Bytes bytes, buffers_[worker].Read(inputs_[input].path));
    ASSIGN_OR_RETURN(
        ParsedFile parsed,
        Parse(bytes, {.discriminators = options_.discriminators}).In(inputs_[input].path));
    options_.remapping.Apply(parsed.profile);
    if (const uint64_t weight = inputs_[input].weight; weight != 1) {
      for (Record& record : parsed.profile.records) Scale(record.samples, weight);
    }
    return std::move(parsed.profile);
  }

  void AddRecords(std::vector<Record>& records, size_t first_shard) {
    std::array<std::vector<RecordSum::Term>, kShards> terms;
    for (size_t i = 0; i < records.size(); ++i) {
      if (i + 8 < records.size()) Prefetch(records[i + 8].context.data());
      const RecordSum::Term term(records[i]);
      terms[(term.hash >> 32) % Threshold(kShards)].push_back(term);
    }
    for (size_t i = 0; i < kShards; ++i) {
      const size_t shard = (first_shard + i) % kShards;
      const std::scoped_lock lock(shards_[shard].mutex);
      shards_[shard].sum.Add(terms[shard]);
    }
  }

  void AddInput(size_t input, unsigned worker) {
    Result<Profile> profile = Load(input, worker);
    states_[input].status = profile.status();
    if (!profile.ok()) return;
    if (!profile->records.empty()) states_[input].traits = profile->traits;
    AddRecords(profile->records, input);
    const std::scoped_lock lock(names_mutex_);
    merged_.profile.names.Add(std::move(profile->names));
    merged_.profile.symbol_list.merge(profile->symbol_list);
  }

  Status JoinTraits() {
    Traits& joined = merged_.profile.traits;
    for (bool Traits::* trait :
         {&Traits::contexts, &Traits::probes, &Traits::pre_inlined, &Traits::flow_sensitive,
          &Traits::partial, &Traits::unique_suffixes}) {
      std::vector<std::string> sides[2];
      for (size_t i = 0; i < states_.size(); ++i) {
        if (states_[i].traits) sides[*states_[i].traits.*trait].push_back(inputs_[i].path);
      }
      joined.*trait = !sides[1].empty();
      if (sides[0].empty() || sides[1].empty()) continue;
      if (trait != &Traits::contexts && trait != &Traits::probes) continue;
      return Finding(
          kKindMismatch,
          absl::StrCat("cannot merge profiles with ",
                       trait == &Traits::contexts ? "contexts" : "pseudo-probes", " (",
                       ListOfFiles(sides[1]), ") and without (", ListOfFiles(sides[0]), ")"));
    }
    return {};
  }

  void CollectSums() {
    std::vector<Record>& records = merged_.profile.records;
    size_t count = 0;
    for (const Shard& shard : shards_) count += shard.sum.size();
    records.reserve(count);
    for (Shard& shard : shards_) {
      std::vector<Record> part = std::move(shard.sum).Take();
      std::ranges::move(part, std::back_inserter(records));
    }
  }

  // Noting each record's sources would slow every merge. Reading the inputs again slows only those
  // that have something to report.
  void ReportLosses(const Conflicts& conflicts) {
    LossReport report(merged_.profile, conflicts, options_.threads);
    if (!report.empty()) {
      std::mutex mutex;
      ParallelFor(inputs_.size(), options_.threads, [&](size_t input, unsigned worker) {
        if (!states_[input].traits) return;
        const Result<Profile> profile = Load(input, worker);
        const std::scoped_lock lock(mutex);
        if (profile.ok()) report.Attribute(inputs_[input].path, profile->records);
      });
    }
    report.AddTo(merged_.warnings);
  }

  absl::Span<const WeightedInput> inputs_;
  const MergeOptions& options_;
  const KeepPipedInputs keep_pipes_;
  std::vector<InputState> states_;
  std::vector<ReadBuffer> buffers_;  // One for each thread.
  std::array<Shard, kShards> shards_;
  std::mutex names_mutex_;
  Merged merged_;
};

}  // namespace

Merged Merge(absl::Span<const WeightedInput> inputs, const MergeOptions& options) {
  return Merger(inputs, options).Run();
}

}  // namespace profvet::sample

// Merging all that a profile has beside its records.

#ifndef PROFVET_INSTR_MERGE_METADATA_H_
#define PROFVET_INSTR_MERGE_METADATA_H_

#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "base/status.h"
#include "instr/merge/output_version.h"
#include "instr/merge/sources.h"

namespace profvet::merge {

struct TraceLimits {
  uint64_t most_traces = 100;
  uint64_t longest_trace = 10000;
};

// Safe to call from several threads. No result depends on the order of the calls.
class Metadata {
 public:
  explicit Metadata(TraceLimits limits) : limits_(limits) {}

  // Takes the flags, origin, traces and symbols of one input, and ignores its records.
  void AddInput(const instr::Profile& profile, const Clues& clues, uint32_t input, uint64_t weight);
  void AddSymbols(const std::vector<std::string>& binary_ids,
                  const std::vector<instr::Name>& vtable_names);

  // Fills in all but the records. Fails if the inputs' kinds cannot be merged.
  Status Finish(PathOf path_of, instr::Profile& merged, Findings& findings);

  const VersionVotes& votes() const { return votes_; }

 private:
  // When there are too many traces, LLVM chooses at random. This takes one of each distinct trace,
  // in the order of their hashes, then a second of each, and so on, so the choice is repeatable.
  struct RankedTrace {
    uint64_t occurrence = 0;
    uint64_t hash = 0;
    instr::Trace trace;

    auto operator<=>(const RankedTrace&) const = default;
  };
  void AddTrace(instr::Trace trace, uint32_t input);

  const TraceLimits limits_;
  std::mutex mutex_;
  uint64_t flags_ = 0;
  Sources front_end_, declared_front_end_, ir_level_, entry_only_, with_extra_counters_;
  VersionVotes votes_;
  std::set<std::string> binary_ids_;
  std::set<instr::Name> vtable_names_;
  std::set<RankedTrace> traces_;
  std::map<instr::Trace, uint64_t> occurrences_;  // Of the traces in traces_.
  uint64_t trace_stream_size_ = 0;
  // For as long as all traces are of one input and all are kept, they are also here, in its order.
  // `order --num-test-traces` holds out the last ones, so a mere conversion must not shuffle them.
  std::optional<std::vector<instr::Trace>> in_file_order_{std::in_place};
  uint32_t traced_input_ = 0;
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_METADATA_H_

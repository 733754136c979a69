// The statistics that an indexed profile stores for the compiler.

#ifndef PROFVET_INSTR_IO_SUMMARY_H_
#define PROFVET_INSTR_IO_SUMMARY_H_

#include <vector>

#include "base/cutoffs.h"
#include "instr/io/profile.h"

namespace profvet::instr {

struct Summary {
  uint64_t num_records = 0;
  uint64_t num_counters = 0;
  uint64_t max_first_counter = 0;
  uint64_t max_counter = 0;
  uint64_t max_inner_counter = 0;
  uint64_t total = 0;
  std::vector<CutoffEntry> cutoffs;

  bool operator==(const Summary&) const = default;
};

// In file order.
inline constexpr uint64_t Summary::* kSummaryFields[] = {
    &Summary::num_records, &Summary::num_counters,      &Summary::max_first_counter,
    &Summary::max_counter, &Summary::max_inner_counter, &Summary::total};

class SummaryBuilder {
 public:
  // Leaves out a record with pseudo counts.
  void Add(absl::Span<const uint64_t> counters);
  void Add(const Record& record) { Add(record.counters); }
  Summary Finish(absl::Span<const uint64_t> cutoffs = kDefaultCutoffs);

 private:
  Summary summary_;
  CountHistogram histogram_;
};

// Of the records whose hash has the context-sensitive bit, or of the others.
Summary Summarize(const Profile& profile, bool context_sensitive);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_SUMMARY_H_

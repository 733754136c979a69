// Adding up records so that the result does not depend on their order.
//
// Counts commute, but checksums need a rule. Samples under different checksums describe different
// code and must not be added. So each version is summed by itself, and only at the end is one
// chosen: that with the largest total, or on a tie the smallest checksum. Samples without a
// checksum join it. The same holds for each inlinee.

#ifndef PROFVET_SAMPLE_IO_RECORD_SUM_H_
#define PROFVET_SAMPLE_IO_RECORD_SUM_H_

#include <vector>

#include "sample/io/profile.h"

namespace profvet::sample {

// A version of a function that lost to another.
struct Conflict {
  Context path;  // As Walk gives it.
  uint64_t kept_checksum = 0;
  uint64_t dropped_checksum = 0;
  uint64_t dropped_total = 0;
};
using Conflicts = std::vector<Conflict>;

// Whether `a` is kept when its checksum conflicts with that of `b`.
bool Outweighs(const Samples& a, const Samples& b);

// Makes records in any order, with repeats, into those of a Profile. Their samples must be in
// normal form. What is dropped is added to `conflicts`.
void Settle(std::vector<Record>& records, Conflicts& conflicts, unsigned threads = 1);

// One settled record for each function, with the sum of its contexts.
std::vector<Record> SumByFunction(const std::vector<Record>& records, Conflicts& conflicts);

// Sums as it goes, so memory follows the number of distinct contexts.
class RecordSum {
 public:
  // Something to add. It points into a record, which must outlive it.
  struct Term {
    Term(absl::Span<const Frame> frames, const Samples& counts);
    // If the sum has nothing like `record` yet, it takes the samples away instead of copying them.
    explicit Term(Record& record) : Term(record.context, record.samples) {
      spare = &record.samples;
    }

    absl::Span<const Frame> context;
    const Samples* samples;
    Samples* spare = nullptr;
    uint64_t hash;  // The sum uses only the lower half.
  };

  // Many at once, since the time goes into cache misses, which can then overlap.
  void Add(absl::Span<const Term> terms);
  size_t size() const { return records_.size(); }
  // The sums, still to be settled.
  std::vector<Record> Take() && { return std::move(records_); }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t record = 0;  // Index plus one; 0 if the slot is free.
  };

  void AddOne(const Term& term);
  const Record* LikelySum(const Term& term) const;
  void Grow();

  std::vector<Record> records_;
  // Open addressing. The hash only picks a slot: keys are compared whole.
  std::vector<Slot> slots_;
};

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_RECORD_SUM_H_

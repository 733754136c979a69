// Turning the finished sums into one record for each name and hash.

#ifndef PROFVET_INSTR_MERGE_RECONCILE_H_
#define PROFVET_INSTR_MERGE_RECONCILE_H_

#include <memory>
#include <vector>

#include "base/finding.h"
#include "instr/io/flat_records.h"
#include "instr/merge/sum.h"

namespace profvet::merge {

struct Overflow {
  Bytes name;  // As its record has it.
  uint64_t hash = 0;
  size_t num_counters = 0;
  size_t counter = 0;  // The first that overflowed.
};

// All in the order of the records.
struct Reconciled {
  instr::FlatRecords records;  // They keep the lists, whose names and counters they view.
  std::vector<Finding> findings;
  std::vector<Overflow> overflows;
};

// Where shapes differ, the larger wins: real counts over pseudo counts, then more counters. Among
// the records so kept, the largest bitmaps win, and for each kind of value, the most sites. Unlike
// a vote, this gives the same result however the inputs are grouped.
Reconciled Reconcile(const std::vector<std::shared_ptr<SumList>>& lists, unsigned threads,
                     PathOf path_of);

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_RECONCILE_H_

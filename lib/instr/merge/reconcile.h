// Turning the finished sums into one record for each name and hash.

#ifndef PROFVET_INSTR_MERGE_RECONCILE_H_
#define PROFVET_INSTR_MERGE_RECONCILE_H_

#include <deque>
#include <vector>

#include "base/finding.h"
#include "instr/merge/value_sums.h"
#include "instr/merge/variant.h"

namespace profvet::merge {

struct Overflow {
  instr::Name name;
  uint64_t hash = 0;
  size_t num_counters = 0;
  size_t counter = 0;  // The first that overflowed.
};

struct Reconciled {
  std::vector<instr::Record*> records;  // Within the variants. By name ref, then name, then hash.
  std::vector<Finding> findings;
  std::vector<Overflow> overflows;
};

// Where shapes differ, the larger wins: real counts over pseudo counts, then more counters. Among
// the records so kept, the largest bitmaps win, and for each kind of value, the most sites. Unlike
// a vote, this gives the same result however the inputs are grouped.
//
// The owners in `values` are indexes into `variants`.
Reconciled Reconcile(std::deque<Variant>& variants, const ValueSums& values, PathOf path_of);

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_RECONCILE_H_

// A module's counters as a sparse vector. Most counters of most processes are zero.

#ifndef PROFVET_AUDIT_LEDGER_COUNTS_H_
#define PROFVET_AUDIT_LEDGER_COUNTS_H_

#include <cstdint>
#include <vector>

#include "base/bytes.h"

namespace profvet::audit {

struct Count {
  uint64_t index;  // In the counter section.
  uint64_t value;

  bool operator==(const Count&) const = default;
};

// In rising order of index, without zeros.
using Counts = std::vector<Count>;

// From the bytes of a section. A one-byte counter gives 1 if it was reached.
Counts CountsOfWords(Bytes section);
Counts CountsOfCoverageBytes(Bytes section);
Counts CountsOfBitmap(Bytes section);

Counts Sum(const Counts& a, const Counts& b);     // Saturates.
Counts Excess(const Counts& a, const Counts& b);  // What `a` has above `b`.
Counts Least(const Counts& a, const Counts& b);
Counts Greatest(const Counts& a, const Counts& b);
Counts BitwiseOr(const Counts& a, const Counts& b);

// Whether no counter of `part` is above that of `whole`.
bool Covers(const Counts& whole, const Counts& part);
uint64_t ValueAt(const Counts& counts, uint64_t index);
uint64_t Total(const Counts& counts);
uint64_t Digest(const Counts& counts);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_LEDGER_COUNTS_H_

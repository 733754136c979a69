// The running sum of all records that have one name, hash and shape.

#ifndef PROFVET_INSTR_MERGE_VARIANT_H_
#define PROFVET_INSTR_MERGE_VARIANT_H_

#include <tuple>

#include "instr/io/profile.h"
#include "instr/merge/sources.h"

namespace profvet::merge {

// Records of one function that differ in shape are summed apart, and reconciled only at the end.
// That is what makes the result independent of the order of the inputs.
struct Variant {
  instr::Record record;  // Its value sites are there, but empty: the values are in a ValueSums.
  Sources sources;
  bool pseudo = false;  // A saturated sum can look like a pseudo count, so this is kept apart.
};

inline auto ShapeOf(const instr::Record& record, bool pseudo) {
  return std::tuple(!pseudo, record.counters.size(), record.bitmap.size(), record.sites[0].size(),
                    record.sites[1].size(), record.sites[2].size());
}

// Adds what goes with the counters, of which both have the same number.
void AddCounters(const instr::Record& from, Variant& into);
// The bitmap of `into` is at least as large.
void AddBitmap(const instr::Record& from, Variant& into);

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_VARIANT_H_

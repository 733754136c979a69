#include "instr/merge/variant.h"

#include <algorithm>
#include <vector>

#include "base/saturating.h"

namespace profvet::merge {

void AddCounters(const instr::Record& from, Variant& into) {
  instr::Record& sum = into.record;
  for (size_t i = 0; i < sum.counters.size(); ++i) {
    // A pseudo count only labels a function as warm or hot. The larger label, hot, wins.
    sum.counters[i] = into.pseudo ? std::max(sum.counters[i], from.counters[i])
                                  : SaturatingAdd(sum.counters[i], from.counters[i]);
  }
  if (sum.uniform_counters.size() < from.uniform_counters.size()) {
    sum.uniform_counters.resize(from.uniform_counters.size());
  }
  for (size_t i = 0; i < from.uniform_counters.size(); ++i) {
    sum.uniform_counters[i] = SaturatingAdd(sum.uniform_counters[i], from.uniform_counters[i]);
  }
  if (sum.uniformity.size() < from.uniformity.size()) {
    sum.uniformity.resize(from.uniformity.size(), 0xff);
  }
  for (size_t i = 0; i < from.uniformity.size(); ++i) sum.uniformity[i] &= from.uniformity[i];
}

void AddBitmap(const instr::Record& from, Variant& into) {
  for (size_t i = 0; i < from.bitmap.size(); ++i) into.record.bitmap[i] |= from.bitmap[i];
}

}  // namespace profvet::merge

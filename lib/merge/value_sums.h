// Sums of value profiles, kept whole until every input has been added.

#ifndef PROFVET_MERGE_VALUE_SUMS_H_
#define PROFVET_MERGE_VALUE_SUMS_H_

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "base/saturating.h"
#include "instr/profile.h"

namespace profvet::merge {

// A site may hold one value several times, because all unknown call targets have the value 0.
// Adding those into one would invent a dominant target, so the largest is added to the largest, the
// second to the second, and so on. That place is the rank.
struct ValueKey {
  uint64_t owner = 0;  // A function, by whatever number the user of the map gives it.
  uint64_t value = 0;
  uint32_t site = 0;
  uint32_t rank : 30 = 0;
  uint32_t kind : 2 = 0;

  bool operator==(const ValueKey&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const ValueKey& key) {
    return Hash::combine(std::move(hash), key.owner, key.value,
                         uint64_t{key.site} << 32 | uint64_t{key.rank} << 2 | key.kind);
  }
};

class ValueSums {
 public:
  void Add(const ValueKey& key, uint64_t count) {
    uint64_t& sum = sums_[key];
    sum = SaturatingAdd(sum, count);
  }

  // Adds all values of one site, and reorders them on the way.
  void AddSite(uint64_t owner, uint32_t kind, uint32_t site, absl::Span<instr::ValueCount> values,
               uint64_t weight) {
    std::sort(values.begin(), values.end(), [](const auto& a, const auto& b) {
      return std::tie(a.value, b.count) < std::tie(b.value, a.count);
    });
    uint32_t rank = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      rank = i > 0 && values[i].value == values[i - 1].value ? rank + 1 : 0;
      Add({owner, values[i].value, site, rank, kind}, SaturatingMultiply(values[i].count, weight));
    }
  }

  // In no particular order.
  auto begin() const { return sums_.begin(); }
  auto end() const { return sums_.end(); }

 private:
  absl::flat_hash_map<ValueKey, uint64_t> sums_;
};

}  // namespace profvet::merge

#endif  // PROFVET_MERGE_VALUE_SUMS_H_

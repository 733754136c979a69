// Sums of value profiles, kept whole until every input has been added.

#ifndef PROFVET_INSTR_MERGE_VALUE_SUMS_H_
#define PROFVET_INSTR_MERGE_VALUE_SUMS_H_

#include <algorithm>
#include <numeric>
#include <tuple>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/types/span.h"
#include "base/saturating.h"
#include "instr/io/profile.h"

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

struct ValueSum {
  uint64_t count = 0;
  uint32_t position = 0;  // In its site, in the file. It means something only if there is one file.
};

class ValueSums {
 public:
  void Add(const ValueKey& key, ValueSum more) {
    ValueSum& sum = sums_[Find(key)].second;
    sum = {SaturatingAdd(sum.count, more.count), more.position};
  }

  // Adds all values of one site.
  void AddSite(uint64_t owner, uint32_t kind, uint32_t site,
               absl::Span<const instr::ValueCount> values, uint64_t weight) {
    if (values.empty()) return;
    order_.resize(values.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::sort(order_.begin(), order_.end(), [&](uint32_t a, uint32_t b) {
      return std::tie(values[a].value, values[b].count, a) <
             std::tie(values[b].value, values[a].count, b);
    });
    uint32_t rank = 0;
    for (size_t i = 0; i < order_.size(); ++i) {
      const auto [value, count] = values[order_[i]];
      rank = i > 0 && value == values[order_[i - 1]].value ? rank + 1 : 0;
      Add({owner, value, site, rank, kind}, {SaturatingMultiply(count, weight), order_[i]});
    }
  }

  // In no particular order.
  auto begin() const { return sums_.begin(); }
  auto end() const { return sums_.end(); }
  size_t size() const { return sums_.size(); }

 private:
  // Files of one program have mostly the same values, which come in the same order. So the sum that
  // followed the previous one last time is tried before the hash table.
  uint32_t Find(const ValueKey& key) {
    if (!sums_.empty() && sums_[successors_[previous_]].first == key)
      return previous_ = successors_[previous_];
    if (2 * sums_.size() >= slots_.size()) {
      slots_.assign(std::max<size_t>(16, 2 * slots_.size()), kFree);
      for (uint32_t i = 0; i < sums_.size(); ++i) SlotOf(sums_[i].first) = i;
    }
    uint32_t& slot = SlotOf(key);
    if (slot == kFree) {
      slot = sums_.size();
      sums_.push_back({key, {}});
      successors_.push_back(0);
    }
    successors_[previous_] = slot;
    return previous_ = slot;
  }

  uint32_t& SlotOf(const ValueKey& key) {
    for (size_t at = absl::HashOf(key);; ++at) {
      uint32_t& slot = slots_[at & (slots_.size() - 1)];
      if (slot == kFree || sums_[slot].first == key) return slot;
    }
  }

  static constexpr uint32_t kFree = UINT32_MAX;

  std::vector<std::pair<ValueKey, ValueSum>> sums_;
  std::vector<uint32_t> successors_;
  uint32_t previous_ = 0;
  std::vector<uint32_t> slots_;  // Indexes into `sums_`. A map would hold each key a second time.
  std::vector<uint32_t> order_;  // Kept for its memory.
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_VALUE_SUMS_H_

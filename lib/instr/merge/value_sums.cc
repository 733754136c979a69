#include "instr/merge/value_sums.h"

#include <algorithm>
#include <functional>
#include <tuple>

#include "base/saturating.h"

namespace profvet::merge {
namespace {

constexpr auto kValueOrder = [](const ValueSum& a, const ValueSum& b) {
  return std::tie(a.kind, a.site, a.entry.value, a.rank) <
         std::tie(b.kind, b.site, b.entry.value, b.rank);
};

bool AddIfSameValue(const ValueSum& more, ValueSum& sum) {
  const bool same =
      sum.HasSiteOf(more) && sum.entry.value == more.entry.value && sum.rank == more.rank;
  if (same) sum.entry.count = SaturatingAdd(sum.entry.count, more.entry.count);
  return same;
}

void RankSite(absl::Span<ValueSum> site) {
  for (size_t i = 0; i < site.size(); ++i) site[i].position = i;
  const auto before = [](const ValueSum& a, const ValueSum& b) {
    return std::tie(a.entry.value, b.entry.count, a.position) <
           std::tie(b.entry.value, a.entry.count, b.position);
  };
  if (!std::ranges::is_sorted(site, before)) std::ranges::sort(site, before);
  for (size_t i = 1; i < site.size(); ++i) {
    if (site[i].entry.value == site[i - 1].entry.value) site[i].rank = site[i - 1].rank + 1;
  }
}

}  // namespace

void ValueSums::AddRecord(absl::Span<ValueSum> values, uint64_t weight) {
  for (size_t first = 0, end = 1; first < values.size(); first = end++) {
    while (end < values.size() && values[end].HasSiteOf(values[first])) ++end;
    if (end - first > 1) RankSite(values.subspan(first, end - first));
  }
  for (ValueSum& value : values) value.entry.count = SaturatingMultiply(value.entry.count, weight);
  Add(values);
}

void ValueSums::Add(absl::Span<const ValueSum> more) {
  if (sums_.empty()) {
    sums_.assign(more.begin(), more.end());
    sorted_ =
        std::ranges::adjacent_find(more, std::not_fn(kValueOrder)) == more.end() ? more.size() : 0;
    return;
  }
  size_t next = 0;
  for (const ValueSum& value : more) {
    if (next >= sorted_ || !AddIfSameValue(value, sums_[next])) {
      next =
          std::lower_bound(sums_.data(), sums_.data() + sorted_, value, kValueOrder) - sums_.data();
      if (next == sorted_ || !AddIfSameValue(value, sums_[next])) {
        sums_.push_back(value);
        continue;
      }
    }
    ++next;
  }
  if (sums_.size() - sorted_ > sorted_ / 4) Sorted();
}

absl::Span<ValueSum> ValueSums::Sorted() {
  if (sorted_ < sums_.size()) {
    std::sort(sums_.begin() + sorted_, sums_.end(), kValueOrder);
    size_t last = sorted_;
    for (size_t i = last + 1; i < sums_.size(); ++i) {
      if (!AddIfSameValue(sums_[i], sums_[last])) sums_[++last] = sums_[i];
    }
    sums_.resize(last + 1);
    std::inplace_merge(sums_.begin(), sums_.begin() + sorted_, sums_.end(), kValueOrder);
    sorted_ = sums_.size();
  }
  return absl::MakeSpan(sums_);
}

void ValueSums::DropKind(uint32_t kind) {
  Sorted();
  sorted_ -= std::erase_if(sums_, [kind](const ValueSum& sum) { return sum.kind == kind; });
}

}  // namespace profvet::merge

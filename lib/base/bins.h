// A counting sort, for items whose keys are spread evenly enough that no comparison is needed.

#ifndef PROFVET_BASE_BINS_H_
#define PROFVET_BASE_BINS_H_

#include <algorithm>
#include <memory>
#include <numeric>
#include <vector>

#include "absl/types/span.h"

namespace profvet {

// Copies of items, grouped by a small number. Within a bin they keep their order.
template <typename T>
class Bins {
 public:
  Bins() = default;

  // for_each(visit) calls visit(item) for each item. It is called twice. bin_of(item) < `bins`.
  template <typename ForEach, typename BinOf>
    requires std::is_invocable_v<ForEach, void (*)(const T&)>
  Bins(size_t bins, ForEach for_each, BinOf bin_of) : starts_(bins + 2) {
    // The counts stand two places on. Filling each bin then moves its start to the right place.
    for_each([&](const T& item) { ++starts_[bin_of(item) + 2]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    items_ = std::make_unique_for_overwrite<T[]>(starts_.back());
    for_each([&](const T& item) { items_[starts_[bin_of(item) + 1]++] = item; });
    starts_.pop_back();
  }

  template <typename BinOf>
  Bins(size_t bins, absl::Span<const T> items, BinOf bin_of)
      : Bins(bins, [items](auto visit) { std::ranges::for_each(items, visit); }, bin_of) {}

  size_t size() const { return starts_.size() - 1; }
  absl::Span<T> operator[](size_t bin) const {
    return {items_.get() + starts_[bin], starts_[bin + 1] - starts_[bin]};
  }
  // One bin after another.
  absl::Span<T> all() const { return {items_.get(), starts_.back()}; }

 private:
  std::vector<size_t> starts_ = {0};
  std::unique_ptr<T[]> items_;
};

}  // namespace profvet

#endif  // PROFVET_BASE_BINS_H_

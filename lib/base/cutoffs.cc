#include "base/cutoffs.h"

#include <algorithm>
#include <functional>

namespace profvet {

std::vector<CutoffEntry> CountHistogram::Entries(absl::Span<const uint64_t> cutoffs) {
  std::ranges::sort(large_, std::greater());
  auto next_large = large_.begin();
  size_t small_left = small_.size();
  uint64_t sum = 0;
  CutoffEntry taken;
  std::vector<CutoffEntry> entries;
  for (const uint64_t cutoff : cutoffs) {
    const auto wanted = static_cast<uint64_t>(__uint128_t{total_} * cutoff / kCutoffScale);
    // Equal counts are taken together.
    while (sum < wanted && taken.num_counts < size_) {
      uint64_t equal = 0;
      if (next_large != large_.end()) {
        taken.min_count = *next_large;
        for (; next_large != large_.end() && *next_large == taken.min_count; ++next_large) ++equal;
      } else {
        while (equal == 0) equal = small_[--small_left];
        taken.min_count = small_left;
      }
      sum += taken.min_count * equal;
      taken.num_counts += equal;
    }
    taken.cutoff = cutoff;
    entries.push_back(taken);
  }
  return entries;
}

}  // namespace profvet

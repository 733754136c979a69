#include "base/cutoffs.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include "base/bins.h"

namespace profvet {
namespace {

// By the place of the highest set bit and the bits that follow it, largest first. Each count is at
// least 1024.
Bins<uint64_t> ByMagnitude(absl::Span<const uint64_t> counts) {
  const int bits = std::min<int>(std::bit_width(counts.size() / 512), 6);
  return {size_t{64} << bits, counts, [bits](uint64_t count) {
            const size_t zeros = std::countl_zero(count);
            return zeros << bits | (~count >> (63 - zeros - bits) & ((1 << bits) - 1));
          }};
}

}  // namespace

std::vector<CutoffEntry> CountHistogram::Entries(absl::Span<const uint64_t> cutoffs) {
  const Bins<uint64_t> large = ByMagnitude(large_);
  size_t next_bin = 0;
  absl::Span<uint64_t> sorted;  // What is left of a bin in which a cutoff falls.
  size_t small_left = small_.size();
  uint64_t sum = 0;
  CutoffEntry taken;
  std::vector<CutoffEntry> entries;
  for (const uint64_t cutoff : cutoffs) {
    const auto wanted = static_cast<uint64_t>(__uint128_t{total_} * cutoff / kCutoffScale);
    while (sum < wanted && taken.num_counts < size_) {
      if (sorted.empty() && next_bin < large.size()) {
        const absl::Span<uint64_t> bin = large[next_bin++];
        const __uint128_t with_bin = std::accumulate(bin.begin(), bin.end(), __uint128_t{sum});
        if (with_bin < wanted && taken.num_counts + bin.size() < size_) {
          sum = with_bin;
          taken.num_counts += bin.size();
          continue;
        }
        std::ranges::sort(sorted = bin, std::greater());
      }
      // Equal counts are taken together.
      uint64_t equal = 0;
      if (!sorted.empty()) {
        taken.min_count = sorted[0];
        for (; !sorted.empty() && sorted[0] == taken.min_count; sorted.remove_prefix(1)) ++equal;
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

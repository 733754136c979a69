// The part of a profile summary that says how many counters hold a given share of all counts.

#ifndef PROFVET_BASE_CUTOFFS_H_
#define PROFVET_BASE_CUTOFFS_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace profvet {

// Parts per million.
inline constexpr uint64_t kCutoffScale = 1000000;
inline constexpr uint64_t kDefaultCutoffs[] = {10000,  100000, 200000, 300000, 400000, 500000,
                                               600000, 700000, 800000, 900000, 950000, 990000,
                                               999000, 999900, 999990, 999999};

// The `num_counts` largest counts, each at least `min_count`, make up `cutoff` of the total.
struct CutoffEntry {
  uint64_t cutoff = 0;
  uint64_t min_count = 0;
  uint64_t num_counts = 0;

  bool operator==(const CutoffEntry&) const = default;
};

class CountHistogram {
 public:
  void Add(uint64_t count) {
    total_ += count;
    ++size_;
    if (count < small_.size()) {
      ++small_[count];
    } else {
      large_.push_back(count);
    }
  }

  // Wraps, as the sum that LLVM stores does.
  uint64_t total() const { return total_; }
  uint64_t size() const { return size_; }

  // `cutoffs` must be rising.
  std::vector<CutoffEntry> Entries(absl::Span<const uint64_t> cutoffs = kDefaultCutoffs);

 private:
  // Most counts are small, and tallying those spares sorting them.
  std::array<uint64_t, 1024> small_{};
  std::vector<uint64_t> large_;
  uint64_t total_ = 0;
  uint64_t size_ = 0;
};

}  // namespace profvet

#endif  // PROFVET_BASE_CUTOFFS_H_

// Storage for many short arrays that live equally long.

#ifndef PROFVET_COVERAGE_POOL_H_
#define PROFVET_COVERAGE_POOL_H_

#include <algorithm>
#include <vector>

#include "absl/types/span.h"

namespace profvet::coverage {

// What it keeps never moves, not even if the pool does.
template <typename T>
class Pool {
 public:
  Pool() = default;
  Pool(Pool&&) noexcept = default;
  Pool& operator=(Pool&&) noexcept = default;

  absl::Span<T> Keep(absl::Span<const T> items) {
    if (items.empty()) return {};
    if (blocks_.empty() || blocks_.back().capacity() - blocks_.back().size() < items.size()) {
      const size_t usual = size_t{64} << std::min<size_t>(blocks_.size(), 5);
      blocks_.emplace_back().reserve(std::max(usual, items.size()));
    }
    std::vector<T>& block = blocks_.back();
    return {&*block.insert(block.end(), items.begin(), items.end()), items.size()};
  }

  absl::Span<std::vector<T>> blocks() { return absl::MakeSpan(blocks_); }

 private:
  std::vector<std::vector<T>> blocks_;
};

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_POOL_H_

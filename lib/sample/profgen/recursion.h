// Shortening calling contexts.

#ifndef PROFVET_SAMPLE_PROFGEN_RECURSION_H_
#define PROFVET_SAMPLE_PROFGEN_RECURSION_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "sample/io/profile.h"

namespace profvet::sample::profgen {

struct ContextLimits {
  size_t longest_repeat = SIZE_MAX;  // In frames. 0 keeps recursion as it is.
  size_t callers = SIZE_MAX;         // How many of the innermost are kept.
};

// For each length from 1 up, goes once from the outermost frame in, and drops that many frames
// wherever the same follow at once. So `a b b c b c` becomes `a b c b c` and then `a b c`.
template <typename T>
void CompressRecursion(std::vector<T>& frames, size_t longest_repeat) {
  for (size_t length = 1; length <= std::min(longest_repeat, frames.size() / 2); ++length) {
    size_t kept = 0;
    size_t next = 0;
    const auto keep = [&](size_t count) {
      if (kept != next) std::copy_n(&frames[next], count, &frames[kept]);
      kept += count;
      next += count;
    };
    while (next + 2 * length <= frames.size()) {
      // No repeat can start at or before the last frame that differs from its twin.
      size_t unmatched = length;
      while (unmatched > 0 &&
             frames[next + unmatched - 1] == frames[next + length + unmatched - 1]) {
        --unmatched;
      }
      if (unmatched == 0) next += length;
      keep(unmatched);
    }
    keep(frames.size() - next);
    frames.resize(kept);
  }
}

// `callers` is a context without its last frame.
template <typename T>
void Shorten(std::vector<T>& callers, const ContextLimits& limits) {
  CompressRecursion(callers, limits.longest_repeat);
  const size_t kept = std::min({callers.size(), limits.callers, kDeepestContext - 1});
  callers.erase(callers.begin(), callers.end() - kept);
}

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_RECURSION_H_

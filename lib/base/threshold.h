// Sizes at which code changes its way of working, but not its result: a cache evicts, a batch is
// full, a job is worth a second thread. A fuzzer's inputs are too small to reach them, so it lowers
// them instead.

#ifndef PROFVET_BASE_THRESHOLD_H_
#define PROFVET_BASE_THRESHOLD_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace profvet {

// At least 1. Only fuzzers and tests set it, and only while no other thread is at work.
inline size_t threshold_cap = SIZE_MAX;

inline size_t Threshold(size_t usual) { return std::min(usual, threshold_cap); }

}  // namespace profvet

#endif  // PROFVET_BASE_THRESHOLD_H_

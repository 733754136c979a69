// The summary, from which compilers take their hot and cold thresholds.

#ifndef PROFVET_SAMPLE_IO_SUMMARY_H_
#define PROFVET_SAMPLE_IO_SUMMARY_H_

#include <vector>

#include "base/cutoffs.h"
#include "sample/io/profile.h"

namespace profvet::sample {

inline constexpr uint64_t kHotCutoff = 990000;
inline constexpr uint64_t kColdCutoff = 999999;

struct Summary {
  uint64_t total = 0;
  uint64_t largest_count = 0;
  uint64_t largest_head = 0;
  uint64_t counts = 0;
  uint64_t functions = 0;
  std::vector<CutoffEntry> cutoffs;

  // The least count of the first entry at or above `cutoff`; 0 if there is none.
  uint64_t Threshold(uint64_t cutoff) const;

  bool operator==(const Summary&) const = default;
};

// Of the lines of a function and of all that is inlined into it.
struct LineStatistics {
  uint64_t sum = 0;
  uint64_t largest = 0;
  uint64_t hot = 0;  // How many are at or above the threshold.
};

LineStatistics StatisticsOf(const Samples& samples, uint64_t hot_threshold);

// The contexts of one function count as one.
Summary Summarize(const Profile& profile);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_SUMMARY_H_

// The durations of calls: their exact quantiles, and how they are shown.

#ifndef PROFVET_XRAY_REPORT_DURATIONS_H_
#define PROFVET_XRAY_REPORT_DURATIONS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/threshold.h"

namespace profvet::xray {

// Hot functions are short, so millions of their calls share a few thousand tick counts. Those are
// counted in a table; only the rest are listed. The table grows when that would halve the list.
class Durations {
 public:
  void Add(uint64_t ticks) {
    ++count_;
    if (ticks < counted_.size()) {
      ++counted_[ticks];
      return;
    }
    listed_.push_back(ticks);
    if (listed_.size() >= next_review_) GrowTable();
  }

  uint64_t count() const { return count_; }
  // The duration at this index in rising order. `rank` must be below count().
  uint64_t At(uint64_t rank);

 private:
  void GrowTable();

  std::vector<uint64_t> counted_;  // By ticks.
  std::vector<uint64_t> listed_;   // All beyond the table.
  uint64_t count_ = 0;
  size_t next_review_ = Threshold(256);
};

// Three digits and a unit: "81.0ns", "2.07ms", "13.0s".
std::string DurationText(double seconds);

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_REPORT_DURATIONS_H_

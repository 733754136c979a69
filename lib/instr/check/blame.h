// Splitting a function's counts among the inputs that gave them.

#ifndef PROFVET_INSTR_CHECK_BLAME_H_
#define PROFVET_INSTR_CHECK_BLAME_H_

#include <string>
#include <vector>

#include "base/diagnosis.h"

namespace profvet::check {

struct BlamedCounter {
  struct Part {
    size_t input;
    uint64_t value;
    bool outlier;
  };

  std::string label;
  size_t position = 0;  // Within the function.
  uint64_t total = 0;
  uint64_t median = 0;      // Of the parts; the lower one if their number is even.
  std::vector<Part> parts;  // Those that are not zero, largest first.

  bool HasOutlier() const { return !parts.empty() && parts.front().outlier; }
};

struct BlamedFunction {
  std::string function;
  std::string variant;
  size_t inputs = 0;                    // How many have the function.
  std::vector<BlamedCounter> counters;  // Those with an outlier first.
};

// `shares` has one list for each input. A part is an outlier if it is over 100 times the median, or
// an implausible count.
std::vector<BlamedFunction> Blame(const std::vector<std::vector<Share>>& shares);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_BLAME_H_

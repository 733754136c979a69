// How often each function ran, and for how long.

#ifndef PROFVET_XRAY_REPORT_ACCOUNT_H_
#define PROFVET_XRAY_REPORT_ACCOUNT_H_

#include <vector>

#include "xray/io/log.h"

namespace profvet::xray {

// Times are in ticks. A quantile q is the duration at index floor(count * q) in rising order.
struct FunctionAccount {
  uint32_t function = 0;
  uint64_t count = 0;
  uint64_t min = 0;
  uint64_t median = 0;
  uint64_t p90 = 0;
  uint64_t p99 = 0;
  uint64_t max = 0;
  uint64_t sum = 0;
  uint64_t self = 0;

  bool operator==(const FunctionAccount&) const = default;
};

enum class CallFilter { kAll, kRecursiveOnly };

// Covers the calls that both begin and end in the log. Sorted by function id.
std::vector<FunctionAccount> Account(const Log& log, Findings& findings,
                                     CallFilter filter = CallFilter::kAll);

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_REPORT_ACCOUNT_H_

// Differences between two logs of one program.

#ifndef PROFVET_XRAY_CHECK_COMPARE_H_
#define PROFVET_XRAY_CHECK_COMPARE_H_

#include <string>

#include "base/diagnosis.h"
#include "base/status.h"

namespace profvet::xray {

// Times and thread ids differ in every run, so this compares how often each function was entered.
// Fails if either log is damaged.
Status CompareCallCounts(const std::string& left, const std::string& right, DifferenceSink sink);

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_CHECK_COMPARE_H_

// Reads a whole log for the sake of what is wrong with it.

#ifndef PROFVET_XRAY_CHECK_VERIFY_H_
#define PROFVET_XRAY_CHECK_VERIFY_H_

#include "xray/io/function_names.h"
#include "xray/io/log.h"

namespace profvet::xray {

// `findings` are those from opening this log, and no others: a log counts as empty only if nothing
// in it is damaged. Returns the number of events. It asks `names` for every function, if they come
// from a map, so that ReportUnknown covers the whole log.
uint64_t Verify(const Log& log, FunctionNames& names, Findings& findings);

// For a log that gave no events: says so, unless damage explains it.
void ReportEmpty(const Log& log, Findings& findings);

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_CHECK_VERIFY_H_

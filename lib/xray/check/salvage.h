// Makes one valid log of damaged logs and of the ring files that crashed programs leave.

#ifndef PROFVET_XRAY_CHECK_SALVAGE_H_
#define PROFVET_XRAY_CHECK_SALVAGE_H_

#include <string>
#include <vector>

#include "base/diagnosis.h"
#include "base/status.h"

namespace profvet::xray {

// Several inputs, such as those of a process and its children, must share their format and, within
// 0.1%, their clock rate. Writes nothing if no event is left.
Result<SalvageReport> Salvage(const std::vector<std::string>& paths, const std::string& output);

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_CHECK_SALVAGE_H_

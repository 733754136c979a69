// LLVM's reader of XRay logs.

#ifndef PROFVET_FUZZ_ORACLE_XRAY_H_
#define PROFVET_FUZZ_ORACLE_XRAY_H_

#include <vector>

#include "base/status.h"
#include "xray/io/events.h"

namespace profvet::fuzz {

// In the order that LLVM gives them, unsorted.
Result<std::vector<xray::Event>> LlvmXrayEvents(Bytes log);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_ORACLE_XRAY_H_

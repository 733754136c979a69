// Has the user's `perf` print a recording as a script.

#ifndef PROFVET_SAMPLE_PROFGEN_PERF_H_
#define PROFVET_SAMPLE_PROFGEN_PERF_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "os/input_stream.h"

namespace profvet::sample::profgen {

// Calls `read` with perf's output while perf runs. Fails if perf does, since the script may then be
// incomplete. perf's own messages go to standard error.
Status WithPerfScript(const std::string& recording, std::optional<int64_t> only_pid,
                      absl::FunctionRef<Status(InputStream& script)> read);

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_PERF_H_

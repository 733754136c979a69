// How much processor time a container allows.

#ifndef PROFVET_OS_CPU_QUOTA_H_
#define PROFVET_OS_CPU_QUOTA_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace profvet {

// The lowest quota of a process's cgroup and those above it, in processors, rounded up. Nothing if
// none has a quota. `membership` is the text of /proc/PID/cgroup, and `mounts` the folder in which
// the hierarchies are mounted. Versions 1 and 2 are both understood.
std::optional<uint64_t> CpuQuota(absl::string_view membership, const std::string& mounts);

// The same for this process.
std::optional<uint64_t> OwnCpuQuota();

}  // namespace profvet

#endif  // PROFVET_OS_CPU_QUOTA_H_

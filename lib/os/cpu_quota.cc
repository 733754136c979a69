#include "os/cpu_quota.h"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "os/input_file.h"

namespace profvet {
namespace {

constexpr uint64_t kNoQuota = UINT64_MAX;

std::string SettingIn(const std::string& folder, absl::string_view name) {
  const Result<std::string> text = ReadFile(absl::StrCat(folder, "/", name));
  return text.ok() ? std::string(absl::StripAsciiWhitespace(*text)) : "";
}

// A group may run for `quota` microseconds in each `period`. Version 1 writes no quota as "-1", and
// version 2 as "max".
uint64_t QuotaOfGroup(const std::string& folder, bool version1) {
  const std::string setting = SettingIn(folder, version1 ? "cpu.cfs_quota_us" : "cpu.max");
  const size_t space = setting.find(' ');
  uint64_t quota = 0;
  uint64_t period = 0;
  const bool limited =
      absl::SimpleAtoi(setting.substr(0, space), &quota) &&
      absl::SimpleAtoi(
          version1 ? SettingIn(folder, "cpu.cfs_period_us") : setting.substr(space + 1), &period);
  return limited && quota > 0 && period > 0 ? (quota - 1) / period + 1 : kNoQuota;
}

uint64_t LowestQuota(const std::string& mount, std::string group, bool version1) {
  if (group == "/") group.clear();
  // A container may have only its own part of the hierarchy mounted, and still see the whole path.
  while (!group.empty() && access((mount + group).c_str(), F_OK) != 0) {
    group.erase(0, group.find('/', 1));
  }
  uint64_t lowest = QuotaOfGroup(mount, version1);
  for (; absl::StartsWith(group, "/"); group.erase(group.rfind('/'))) {
    lowest = std::min(lowest, QuotaOfGroup(mount + group, version1));
  }
  return lowest;
}

}  // namespace

std::optional<uint64_t> CpuQuota(absl::string_view membership, const std::string& mounts) {
  // Lines are "ID:CONTROLLERS:PATH". That of version 2 names no controllers, and counts only if no
  // hierarchy of version 1 has taken the processor's.
  std::optional<std::string> unified_group;
  uint64_t quota = kNoQuota;
  for (const absl::string_view line : absl::StrSplit(membership, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3) continue;
    if (fields[1].empty()) unified_group = fields[2];
    if (!absl::StrContains(absl::StrCat(",", fields[1], ","), ",cpu,")) continue;
    const std::string mount = absl::StrCat(mounts, "/", fields[1]);
    quota =
        LowestQuota(access(mount.c_str(), F_OK) == 0 ? mount : mounts + "/cpu", fields[2], true);
    unified_group.reset();
    break;
  }
  if (unified_group) {
    const std::string beside_version1 = mounts + "/unified";
    quota = LowestQuota(access(beside_version1.c_str(), F_OK) == 0 ? beside_version1 : mounts,
                        *unified_group, false);
  }
  return quota == kNoQuota ? std::nullopt : std::optional(quota);
}

// Every distribution and container runtime mounts cgroups here. Asking /proc/self/mountinfo instead
// would take milliseconds on a host with many containers.
std::optional<uint64_t> OwnCpuQuota() {
  const Result<std::string> membership = ReadFile("/proc/self/cgroup");
  // Without /proc, the top of what is mounted is still likely to be this container's group.
  return CpuQuota(membership.ok() ? *membership : "0::/", "/sys/fs/cgroup");
}

}  // namespace profvet

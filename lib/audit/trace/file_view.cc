#include "audit/trace/file_view.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace profvet::audit {
namespace {

// A line of /proc/PID/mountinfo: the folder `root` of `device` appears at `point`.
struct Mount {
  std::string device;
  std::string root;
  std::string point;
};

// Those that can hide others come first.
std::vector<Mount> MountsOf(Tid tid) {
  std::vector<Mount> mounts;
  const std::string table = ReadProcFile(tid, "mountinfo");
  for (const Bytes line : absl::StrSplit(table, '\n')) {
    const std::vector<Bytes> fields = absl::StrSplit(line, ' ');
    Mount mount;
    if (fields.size() < 5 || !absl::CUnescape(fields[3], &mount.root) ||
        !absl::CUnescape(fields[4], &mount.point)) {
      continue;
    }
    mount.device = std::string(fields[2]);
    mounts.push_back(std::move(mount));
  }
  std::ranges::reverse(mounts);
  return mounts;
}

// Where `path` is if the folder `from` is called `to`. Nothing if it is not in that folder.
std::optional<std::string> Rebased(Bytes path, Bytes from, Bytes to) {
  if (from.empty() || !absl::ConsumePrefix(&path, absl::StripSuffix(from, "/")) ||
      (!path.empty() && path[0] != '/')) {
    return std::nullopt;
  }
  if (path.empty() || path == "/") return std::string(to);
  return absl::StrCat(absl::StripSuffix(to, "/"), path);
}

// False also where the kernel is too old to tell, which only costs time.
bool SharesOurRoot(Tid tid) {
  const auto root_at = [](const std::string& path) {
    struct statx status = {};
    statx(AT_FDCWD, path.c_str(), 0, STATX_INO | STATX_MNT_ID, &status);
    return std::pair<uint64_t, uint64_t>(status.stx_mnt_id, status.stx_ino);
  };
  static const auto ours = root_at("/");
  return ours.first != 0 && root_at(ProcPath(tid, "root")) == ours;
}

std::optional<std::string> RealPath(const std::string& path) {
  char resolved[PATH_MAX];
  if (realpath(path.c_str(), resolved) != nullptr) return resolved;
  ThrowIfShortage();
  return std::nullopt;
}

// The name of what exists at `path`, which is absolute or relative to the link `base` in /proc.
std::optional<std::string> LookUpInOtherRoot(Tid tid, const std::string& base,
                                             const std::string& path) {
  std::string start = "root";
  std::string rest = path;
  if (!absl::StartsWith(path, "/")) {
    // After a chroot, the working directory can still be outside the root.
    const auto inside = Rebased(ReadProcLink(tid, base), ReadProcLink(tid, "root"), "/");
    if (inside) rest = absl::StrCat(*inside, "/", path);
    if (!inside) start = base;
  }
  // An absolute link must start over at the thread's root, and not at ours.
  const Descriptor folder = OpenToInspect(ProcPath(tid, start), O_PATH);
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = start == "root" ? RESOLVE_IN_ROOT : 0u};
  long fd = syscall(SYS_openat2, folder.get(), rest.c_str(), &how, sizeof how);
  if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN)) {
    fd = openat(folder.get(), absl::StrCat("./", rest).c_str(), O_PATH | O_CLOEXEC);
  }
  const Descriptor file(static_cast<int>(fd));
  struct stat status = {};
  if (!file.valid() || fstat(file.get(), &status) != 0) {
    ThrowIfShortage();
    return std::nullopt;
  }
  return NameOfFile(tid, ReadProcLink(getpid(), absl::StrCat("fd/", fd)), FileId::Of(status));
}

}  // namespace

std::optional<FileId> FileId::At(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return Of(status);
}

std::string ResolvePath(Tid tid, int directory_fd, const std::string& path, LastLink last_link) {
  const std::string base = directory_fd == AT_FDCWD ? "cwd" : absl::StrCat("fd/", directory_fd);
  const std::string prefix = absl::StartsWith(path, "/") ? "" : ReadProcLink(tid, base) + "/";
  const bool same_root = SharesOurRoot(tid);
  const auto look_up = [&](const std::string& it) {
    return same_root ? RealPath(prefix + it) : LookUpInOtherRoot(tid, base, it);
  };
  if (last_link == LastLink::kFollow) {
    if (std::optional<std::string> name = look_up(path)) return *name;
  }
  const std::string entry = path.substr(0, path.find_last_not_of('/') + 1);
  const size_t last = entry.rfind('/') + 1;
  const std::optional<std::string> folder = look_up(entry.substr(0, last) + ".");
  if (!folder) return prefix + path;
  return absl::StrCat(absl::StripSuffix(*folder, "/"), "/", entry.substr(last));
}

std::string NameOfFile(Tid tid, const std::string& shown, FileId id) {
  if (FileId::At(shown) == id) return shown;
  const std::string inside = Rebased(shown, ReadProcLink(tid, "root"), "/").value_or(shown);
  for (const Mount& theirs : MountsOf(tid)) {
    const std::optional<std::string> within = Rebased(inside, theirs.point, theirs.root);
    if (!within) continue;
    for (const Mount& ours : MountsOf(getpid())) {
      const std::optional<std::string> path = Rebased(*within, ours.root, ours.point);
      if (ours.device == theirs.device && path && FileId::At(*path) == id) return *path;
    }
    std::string name = absl::StrCat("[", theirs.device, "]", *within);
    if (FileId::At(PathToPrivateFile(tid, name).value_or("")) == id) return name;
  }
  return "[unknown]" + shown;
}

std::optional<std::string> PathThroughRoot(Tid tid, const std::string& shown) {
  return Rebased(shown, ReadProcLink(tid, "root"), ProcPath(tid, "root"));
}

std::string PrivateDevice(const std::string& name) {
  return absl::StartsWith(name, "[") ? name.substr(1, name.find(']') - 1) : "";
}

bool HasMounted(Tid tid, const std::string& device) {
  return std::ranges::count(MountsOf(tid), device, &Mount::device) != 0;
}

std::optional<std::string> PathToPrivateFile(Tid tid, const std::string& name) {
  const std::string device = PrivateDevice(name);
  for (const Mount& mount : MountsOf(tid)) {
    if (mount.device != device) continue;
    const auto path = Rebased(Bytes(name).substr(device.size() + 2), mount.root, mount.point);
    if (path) return ProcPath(tid, "root") + *path;
  }
  return std::nullopt;
}

}  // namespace profvet::audit

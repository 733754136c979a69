#include "collect/inbox.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "collect/files.h"
#include "os/descriptor.h"
#include "os/input_file.h"

namespace profvet::collect {
namespace {

// The audit knows a collected file by this in its path.
constexpr absl::string_view kInboxPrefix = "profvet-inbox-";
constexpr size_t kRandomBytesInName = 8;
constexpr size_t kRandomBytesInSecret = 16;

// The first is the one that a service with a private /tmp still shares.
constexpr const char* kSystemFolders[] = {"/dev/shm", "/var/tmp", "/tmp"};
// A container's /dev/shm has 64 MiB, which a few profiles can fill.
constexpr uint64_t kLeastRoomInSystemFolder = uint64_t{1} << 30;

Result<std::string> RandomHex(size_t size) {
  std::string bytes(size, '\0');
  if (getentropy(bytes.data(), size) != 0) return ErrnoFinding("", "get random bytes");
  return absl::BytesToHexString(bytes);
}

bool IsHexOf(size_t size, absl::string_view text) {
  return text.size() == 2 * size && std::ranges::all_of(text, absl::ascii_isxdigit);
}

bool AllMayPassThrough(std::filesystem::path folder) {
  for (struct stat status{};; folder = folder.parent_path()) {
    constexpr mode_t kSearch = S_IXGRP | S_IXOTH;
    if (stat(folder.c_str(), &status) != 0 || (status.st_mode & kSearch) != kSearch) return false;
    if (!folder.has_relative_path()) return true;
  }
}

// The kernel then ignores the umask of a process that makes a file there.
bool MakeNewFilesWritableByAll(const std::string& folder) {
  const auto entry = [](uint16_t tag) {
    return posix_acl_xattr_entry{htole16(tag), htole16(ACL_READ | ACL_WRITE | ACL_EXECUTE), ~0U};
  };
  const struct {
    posix_acl_xattr_header header;
    posix_acl_xattr_entry entries[3];
  } acl{{htole32(POSIX_ACL_XATTR_VERSION)},
        {entry(ACL_USER_OBJ), entry(ACL_GROUP_OBJ), entry(ACL_OTHER)}};
  return setxattr(folder.c_str(), "system.posix_acl_default", &acl, sizeof acl, 0) == 0;
}

// The sticky bit keeps one worker from removing another's file. But with this setting, it also
// keeps every process, root's too, from appending to a file that another worker made.
bool StickyBitBarsAppending() {
  const Result<std::string> setting = ReadFile("/proc/sys/fs/protected_regular");
  return !setting.ok() || *setting != "0\n";
}

bool IsFitForInbox(const char* folder) {
  struct stat status{};
  struct statvfs space{};
  if (stat(folder, &status) != 0 || statvfs(folder, &space) != 0) return false;
  const bool others_may_rename = (status.st_mode & 0022) != 0 && (status.st_mode & S_ISVTX) == 0;
  return !others_may_rename && space.f_bavail * space.f_frsize >= kLeastRoomInSystemFolder;
}

}  // namespace

bool Inbox::IsName(absl::string_view name) {
  return absl::ConsumePrefix(&name, kInboxPrefix) && IsHexOf(kRandomBytesInName, name);
}

Result<Inbox> Inbox::CreateIn(const std::string& parent) {
  ASSIGN_OR_RETURN(const std::string name, RandomHex(kRandomBytesInName));
  ASSIGN_OR_RETURN(const std::string secret, RandomHex(kRandomBytesInSecret));
  Inbox inbox(absl::StrCat(parent, "/", kInboxPrefix, name, "/", secret));
  for (const std::string& path : {inbox.Root(), inbox.Taken(), inbox.drop()}) {
    if (mkdir(path.c_str(), 0700) != 0) return ErrnoFinding(path, "create");
  }
  return inbox;
}

Result<Inbox> Inbox::Create(const std::string& parent, bool may_move) {
  ASSIGN_OR_RETURN(Inbox nearby, CreateIn(parent));
  // A sandbox is likelier to show the output's folder than a system folder, so only root, whose
  // processes can become other users, gives that up.
  if (!may_move || geteuid() != 0 || nearby.OpenToWorkers()) return nearby;
  for (const char* folder : kSystemFolders) {
    if (!IsFitForInbox(folder)) continue;
    Result<Inbox> distant = CreateIn(folder);
    if (!distant.ok()) continue;
    const bool serves = distant->OpenToWorkers();
    (serves ? nearby : *distant).Remove(true);
    if (serves) return distant;
  }
  return nearby;
}

std::optional<Inbox> Inbox::Find(const std::string& drop) {
  const std::filesystem::path path = drop;
  if (!IsHexOf(kRandomBytesInSecret, path.filename().string()) ||
      !IsName(path.parent_path().filename().string())) {
    return std::nullopt;
  }
  Inbox inbox(drop);
  for (const std::string& folder : {inbox.Root(), inbox.Taken(), drop}) {
    struct stat status{};
    if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return std::nullopt;
    if (status.st_uid != geteuid() && geteuid() != 0) return std::nullopt;
  }
  return inbox;
}

bool Inbox::OpenToWorkers() const {
  const bool ignores_umask = MakeNewFilesWritableByAll(drop_);
  return chmod(Taken().c_str(), 0700) == 0 && chmod(Root().c_str(), 0711) == 0 &&
         chmod(drop_.c_str(), StickyBitBarsAppending() ? 0733 : 01733) == 0 && ignores_umask &&
         AllMayPassThrough(drop_);
}

void Inbox::Remove(bool command_has_ended) const {
  chmod(Root().c_str(), 0700);
  RemoveTree(drop_);
  RemoveTree(Taken());
  if (command_has_ended) RemoveTree(Root());
}

}  // namespace profvet::collect

// Files as a traced thread sees them. It may have another root or other mounts than the audit, so
// one path can name two files, and two paths one file.
//
// Events therefore use one name for a file, whoever opens it: the audit's own path to it, checked
// by inode. A file that the audit has no path to is *private*. Its name is the device in brackets
// and the path within that file system, such as "[0:45]/out/a.profraw".

#ifndef PROFVET_AUDIT_TRACE_FILE_VIEW_H_
#define PROFVET_AUDIT_TRACE_FILE_VIEW_H_

#include <sys/stat.h>

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "audit/trace/tracee.h"

namespace profvet::audit {

struct FileId {
  static FileId Of(const struct stat& status) { return {status.st_dev, status.st_ino}; }
  static std::optional<FileId> At(const std::string& path);

  uint64_t device = 0;
  uint64_t inode = 0;

  auto operator<=>(const FileId&) const = default;
};

enum class LastLink { kFollow, kKeep };

// The name of the file that the thread means by `path`, relative to its descriptor `directory_fd`.
// The last component need not exist.
std::string ResolvePath(Tid tid, int directory_fd, const std::string& path,
                        LastLink last_link = LastLink::kFollow);

// The name of the thread's file `id`, for which /proc shows the path `shown`.
std::string NameOfFile(Tid tid, const std::string& shown, FileId id);

// A path that leads through the thread's root to what /proc shows as `shown`, if that is below it.
std::optional<std::string> PathThroughRoot(Tid tid, const std::string& shown);

// The device in the name of a private file; empty for any other name.
std::string PrivateDevice(const std::string& name);
bool HasMounted(Tid tid, const std::string& device);
// A path that leads through the thread's mounts to a private file.
std::optional<std::string> PathToPrivateFile(Tid tid, const std::string& name);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_FILE_VIEW_H_

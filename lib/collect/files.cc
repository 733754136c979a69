#include "collect/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "base/lines.h"
#include "os/descriptor.h"

namespace profvet::collect {
namespace {

using Listing = std::unique_ptr<DIR, int (*)(DIR*)>;

bool IsDotOrDots(absl::string_view name) { return name == "." || name == ".."; }

// Each step starts from an open folder, so a worker that swaps a folder for a link leads nowhere.
bool RemoveTreeAt(int parent, const char* name, int depth) {
  constexpr int kDeepest = 100;
  if (unlinkat(parent, name, 0) == 0 || errno == ENOENT) return true;
  if (unlinkat(parent, name, AT_REMOVEDIR) == 0) return true;  // This needs no descriptor.
  const int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (const Listing listing(fdopendir(fd), closedir); listing == nullptr) {
    if (fd >= 0) close(fd);
  } else if (depth < kDeepest) {
    while (const dirent* entry = readdir(listing.get())) {
      if (!IsDotOrDots(entry->d_name)) RemoveTreeAt(fd, entry->d_name, depth + 1);
    }
  }
  return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

}  // namespace

Status StatusOf(const std::error_code& error, const std::string& path, absl::string_view action) {
  if (!error) return {};
  errno = error.value();
  return ErrnoFinding(path, action);
}

Result<std::vector<std::string>> NamesIn(const std::string& folder) {
  const Listing listing(opendir(folder.c_str()), closedir);
  if (listing == nullptr) return ErrnoFinding(folder, "list");
  std::vector<std::string> names;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(listing.get());
    if (entry == nullptr) break;
    if (!IsDotOrDots(entry->d_name)) names.emplace_back(entry->d_name);
  }
  if (errno != 0) return ErrnoFinding(folder, "list");
  std::ranges::sort(names);
  return names;
}

uint64_t LeadingNumber(absl::string_view name) {
  return ParseDecimal(name.substr(0, name.find_first_not_of("0123456789"))).value_or(0);
}

Status Delete(const std::string& path) {
  return unlink(path.c_str()) == 0 || errno == ENOENT ? Status() : ErrnoFinding(path, "delete");
}

bool RemoveTree(const std::string& path) { return RemoveTreeAt(AT_FDCWD, path.c_str(), 0); }

Status MakePrivateFolder(const std::string& path) {
  if (mkdir(path.c_str(), 0700) == 0) return {};
  if (errno != EEXIST) return ErrnoFinding(path, "create");
  chmod(path.c_str(), 0700);  // Some file systems have no modes to change.
  return {};
}

}  // namespace profvet::collect

#include "runtime/naming.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "runtime/continuous.h"
#include "runtime/delivery.h"
#include "runtime/messages.h"
#include "runtime/self.h"
#include "runtime/siblings.h"

namespace profvet::runtime {

constinit unsigned folder_mode = 0755;

namespace {

constexpr char kDefaultName[] = "default.profraw";
// Shared with the stock runtime: modules and programs that find it add to the file.
constexpr char kStartedVariable[] = "__LLVM_PROFILE_RT_INIT_ONCE";
constexpr char kStartedMark[] = "profvet-started";

// The pattern, then the working directory and TMPDIR as they were when it was chosen.
char chosen[3 * PATH_MAX];
const char* chosen_folder = "";
const char* chosen_tmpdir = nullptr;
PatternSource chosen_source = PatternSource::kNone;
bool wants_continuous = false;

Expansion ExpandChosen(Region out) {
  const Self& self = ThisModule();
  utsname system;
  // Stock writers ignore the padding that mapping in place needs, so such a pool has its own name.
  const bool padded = PlannedMapping() == Mapping::kInPlace;
  return ExpandPattern(
      chosen,
      {.pid = static_cast<uint32_t>(getpid()),
       .signature = self.signature + (padded ? 2 : 0),
       .host = strstr(chosen, "%h") != nullptr && uname(&system) == 0 ? system.nodename : "",
       .temporary_folder = chosen_tmpdir,
       .build_id = self.build_id},
      out);
}

Expansion Adopt(const char* pattern) {
  Region room = chosen;
  const auto keep = [&room](const char* text) -> const char* {
    const size_t size = text == nullptr ? 0 : strlen(text) + 1;
    if (size == 0 || size > PATH_MAX) return nullptr;
    char* copy = room.data();
    Copy(copy, View(text, size));
    room = room.subspan(size);
    return copy;
  };
  if (keep(pattern) == nullptr) return {.problem = "it is too long"};
  char buffer[PATH_MAX];
  chosen_folder = getcwd(buffer, sizeof buffer) == nullptr ? "" : keep(buffer);
  chosen_tmpdir = strstr(pattern, "%t") == nullptr ? nullptr : keep(getenv("TMPDIR"));
  return ExpandChosen(buffer);
}

// The variable alone is not enough: a program may clear its environment, then load a library. So
// the executable keeps a flag, and a library a mapping with a name, which outlives it.
void LeaveStartedMark() {
  if (ThisModule().is_executable) {
    profvet_module_link.emptied_file = true;
    return;
  }
  const int fd = memfd_create(kStartedMark, MFD_CLOEXEC);
  if (fd < 0) return;
  [[maybe_unused]] const void* kept = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
  close(fd);
}

bool HasStartedMark() {
  if (ExecutableLink().emptied_file) return true;
  const int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;
  constexpr size_t kOverlap = sizeof kStartedMark - 1;
  char text[4096] = {};
  bool found = false;
  for (ssize_t got; !found && (got = read(fd, text + kOverlap, sizeof text - kOverlap)) > 0;) {
    found = memmem(text, kOverlap + got, kStartedMark, kOverlap) != nullptr;
    memmove(text, text + got, kOverlap);
  }
  close(fd);
  return found;
}

void EmptyFile(const char* path) {
  struct stat status;
  const bool has_content = stat(path, &status) == 0 && status.st_size > 0;
  if (has_content && !ThisModule().is_executable && HasStartedMark()) return;
  LeaveStartedMark();
  // An earlier run may still be counting in it, and would die of SIGBUS.
  if (has_content && wants_continuous && lstat(path, &status) == 0 && S_ISREG(status.st_mode)) {
    unlink(path);
  }
  const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  if (fd < 0) return;
  if (has_content) {
    LockFile(fd, F_OFD_SETLKW, F_WRLCK);
    [[maybe_unused]] const int ignored = ftruncate(fd, 0);  // The write reports what is wrong.
  }
  close(fd);
}

void StartFileOnce() {
  if (getenv(kStartedVariable) != nullptr || !ThisModule().has_profile()) return;
  setenv(kStartedVariable, kStartedVariable, 1);
  char path[PATH_MAX];
  const Expansion name = CurrentName(path);
  MakeParentFolders(path);
  if (name.pool_size == 0) EmptyFile(path);
}

}  // namespace

bool ChoosePattern(const char* pattern, PatternSource source) {
  if (source < chosen_source) return false;
  chosen_source = source;
  Expansion expansion = Adopt(pattern == nullptr ? kDefaultName : pattern);
  if (expansion.problem != nullptr) {
    Say("warning", "writing ", kDefaultName, ", since ", expansion.problem, ": ", pattern);
    expansion = Adopt(kDefaultName);
  }
  wants_continuous |= expansion.continuous;
  if (getenv("LLVM_PROFILE_VERBOSE") != nullptr) Say("note", "the profile's name is ", chosen);
  StartFileOnce();
  return true;
}

bool HasPattern() { return chosen_source != PatternSource::kNone; }
bool WantsContinuousMode() { return wants_continuous; }
void WantContinuousMode(bool wanted) { wants_continuous = wanted; }

Expansion CurrentName(Region out) {
  Expansion expansion = ExpandChosen(out);
  if (out[0] == '/' || out[0] == '\0' || chosen_folder[0] != '/') return expansion;
  // A relative name is kept while it can be: the process may have lost access to the folders above.
  char buffer[PATH_MAX];
  if (getcwd(buffer, sizeof buffer) != nullptr && strcmp(buffer, chosen_folder) == 0) {
    return expansion;
  }
  Text(buffer) << out.data();
  if ((Text(out) << chosen_folder << "/" << buffer).overflowed()) {
    expansion.problem = "the name is too long";
  }
  return expansion;
}

bool MakeAbsolute(const char* path, Region out) {
  char folder[PATH_MAX];
  Text text(out);
  if (path[0] != '/') {
    if (getcwd(folder, sizeof folder) == nullptr) return false;
    text << folder << (folder[1] == '\0' ? "" : "/");
  }
  return !(text << path).overflowed();
}

void MakeParentFolders(const char* path) {
  char folder[PATH_MAX];
  Text(folder) << path;
  char* last = strrchr(folder, '/');
  if (last == nullptr || last == folder) return;
  *last = '\0';
  if (mkdir(folder, folder_mode) == 0 || errno != ENOENT) return;
  for (char* slash = folder; (slash = strchr(slash + 1, '/')) != nullptr; *slash = '/') {
    *slash = '\0';
    mkdir(folder, folder_mode);
  }
  mkdir(folder, folder_mode);
}

}  // namespace profvet::runtime

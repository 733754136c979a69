#include "runtime/naming.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "runtime/continuous.h"
#include "runtime/core/sandbox.h"
#include "runtime/file_lock.h"
#include "runtime/messages.h"
#include "runtime/self.h"
#include "runtime/siblings.h"

namespace profvet::runtime {

constinit unsigned folder_mode = 0755;

namespace {

constexpr char kDefaultName[] = "default.profraw";
// Shared with the stock runtime: modules and programs that find it add to the file.
constexpr char kStartedVariable[] = "__LLVM_PROFILE_RT_INIT_ONCE";
constexpr char kStartedMapping[] = "profvet-started";

// The pattern, then the working directory and TMPDIR as they were when it was chosen.
char chosen[3 * PATH_MAX];
const char* chosen_folder = "";
const char* chosen_tmpdir = nullptr;
PatternSource chosen_source = PatternSource::kNone;
bool wants_continuous = false;
// Names are too long for the stack of a signal handler. No function keeps one here past its return.
char spare_name[PATH_MAX];

// Empty if it has no name, or may not be asked for.
const char* WorkingFolder() {
  return !InSandbox() && getcwd(spare_name, sizeof spare_name) != nullptr ? spare_name : "";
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
  chosen_folder = keep(WorkingFolder());
  chosen_tmpdir = strstr(pattern, "%t") == nullptr ? nullptr : keep(getenv("TMPDIR"));
  return NameAsGiven(spare_name);
}

// The variable alone is not enough: a program may clear its environment, then load a library. So
// the executable keeps a flag, and a library a mapping with a name, which outlives it.
void RecordStart() {
  if (ThisModule().is_executable) {
    profvet_module_link.emptied_file = true;
    return;
  }
  // glibc has a function for this only from version 2.27 on.
  constexpr unsigned kCloseOnExec = 1;
  const int fd = InSandbox() ? -1 : syscall(SYS_memfd_create, kStartedMapping, kCloseOnExec);
  if (fd < 0) return;
  [[maybe_unused]] const void* kept = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
  close(fd);
}

bool AnotherModuleHasStarted() {
  if (ExecutableLink().emptied_file) return true;
  const int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;
  constexpr size_t kOverlap = sizeof kStartedMapping - 1;
  auto& text = spare_name;
  memset(text, 0, kOverlap);
  bool found = false;
  for (ssize_t got; !found && (got = read(fd, text + kOverlap, sizeof text - kOverlap)) > 0;) {
    found = memmem(text, kOverlap + got, kStartedMapping, kOverlap) != nullptr;
    memmove(text, text + got, kOverlap);
  }
  close(fd);
  return found;
}

void EmptyFile(const char* path) {
  struct stat status;
  const bool has_content = InSandbox() || (stat(path, &status) == 0 && status.st_size > 0);
  if (has_content && !ThisModule().is_executable && AnotherModuleHasStarted()) return;
  RecordStart();
  // An earlier run may still be counting in it, and would die of SIGBUS.
  if (has_content && wants_continuous && !InSandbox() && lstat(path, &status) == 0 &&
      S_ISREG(status.st_mode)) {
    unlink(path);
  }
  const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  if (fd < 0) return;
  if (has_content) {
    const FileLock lock(fd, FileLock::Owner::kDescriptor);
    // The write reports what is wrong.
    [[maybe_unused]] const bool emptied = lock.error() != ECANCELED && ftruncate(fd, 0) == 0;
  }
  close(fd);
}

void StartFileOnce() {
  if (getenv(kStartedVariable) != nullptr || !ThisModule().has_profile()) return;
  setenv(kStartedVariable, kStartedVariable, 1);
  static char path[PATH_MAX];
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

Expansion NameAsGiven(Region out) {
  const Self& self = ThisModule();
  static utsname system;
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

Expansion CurrentName(Region out) {
  Expansion expansion = NameAsGiven(out);
  if (out[0] == '/' || out[0] == '\0' || chosen_folder[0] != '/') return expansion;
  // A relative name is kept while it can be: the process may have lost access to the folders above.
  if (strcmp(WorkingFolder(), chosen_folder) == 0) return expansion;
  Text(spare_name) << out.data();
  if ((Text(out) << chosen_folder << "/" << spare_name).overflowed()) {
    expansion.problem = "the name is too long";
  }
  return expansion;
}

bool MakeAbsolute(const char* path, Region out) {
  Text text(out);
  if (path[0] != '/') {
    const char* folder = WorkingFolder();
    if (*folder == '\0') return false;
    text << folder << (folder[1] == '\0' ? "" : "/");
  }
  return !(text << path).overflowed();
}

void MakeParentFolders(const char* path) {
  auto& folder = spare_name;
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

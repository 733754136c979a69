#include "runtime/delivery.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "runtime/continuous.h"
#include "runtime/core/sandbox.h"
#include "runtime/event_log.h"
#include "runtime/file_lock.h"
#include "runtime/guards.h"
#include "runtime/messages.h"
#include "runtime/naming.h"
#include "runtime/self.h"

namespace profvet::runtime {
namespace {

// How many shared files may stand in for a file of a pool. Past them, each process writes its own.
constexpr uint64_t kSpareFiles = 8;
constexpr char kFileObjectName[] = "the program's file object";

FILE* file_object = nullptr;
bool file_object_merges = false;
bool file_object_is_mapped = false;

// These are too large for the stack of a signal handler.
char destination[PATH_MAX];
char spare_destination[PATH_MAX];
char mapped_file[PATH_MAX];
struct stat file_status;

struct {
  bool in_pool;
  char path[PATH_MAX];
} family_file;

// The folder of the family's file may not exist before the first write. So the identity is that of
// its nearest ancestor that did, whose path is the first `length_found` bytes.
struct {
  size_t length_found;  // 0 if nothing was noted.
  dev_t device;
  ino_t inode;
  char path[PATH_MAX];
} family_folder;

// A later write adds to the profile of the last one, so that the file does not grow.
struct {
  uint64_t start;
  bool can_be_added_to;
  bool was_stream;
  struct stat status;  // Of the file, just after the write.
  char path[PATH_MAX];
} last_profile;

struct Request {
  const Counts& counts;
  bool then_map;
  const char* path;
  bool in_pool;

  bool ContinuesLast() const {
    return !then_map && last_profile.can_be_added_to && strcmp(path, last_profile.path) == 0;
  }
};

bool IsAsLastLeft(int fd) {
  struct stat& now = file_status;
  const struct stat& then = last_profile.status;
  return fstat(fd, &now) == 0 && now.st_ino == then.st_ino && now.st_size == then.st_size &&
         now.st_ctim.tv_sec == then.st_ctim.tv_sec && now.st_ctim.tv_nsec == then.st_ctim.tv_nsec;
}

Update MergeOrAppend(const Request& request, LockedFile file, LoggedWrite& logged) {
  const Self& self = ThisModule();
  const Mapping mapping = PlannedMapping();
  const uint64_t page = mapping == Mapping::kInPlace ? PageSize() : 0;
  Placement& placement = logged.placement;
  if (file.size > 0 && (request.in_pool || request.ContinuesLast())) {
    Update update{.refusal = "temporal profiles of different runs cannot be added"};
    if (!self.module.temporal() || request.ContinuesLast()) {
      placement.start = request.in_pool ? 0 : last_profile.start;
      update = MergeIntoProfile(file, self.module, request.counts,
                                {.page = request.then_map ? page : 0,
                                 .in_use = self.is_relocatable || mapping != Mapping::kNone,
                                 .records_known = request.ContinuesLast() && IsAsLastLeft(file.fd),
                                 .counters_before = logged.counters_before()},
                                placement);
    }
    logged.merged = update.ok();
    if (update.refusal == nullptr) return update;
    if (request.in_pool) {
      update = ClearRemains(file, self.module, update);
      if (!update.ok()) return update;
      file.size = 0;
    }
  }

  placement.image = PlanImage(self.module, request.counts.values.bytes.size(), page);
  return AppendProfile(file, self.module, request.counts, request.then_map ? PageSize() : 8,
                       placement);
}

Update StoreInLockedFile(const Request& request, LockedFile file, LoggedWrite& logged) {
  const Update update = MergeOrAppend(request, file, logged);
  if (update.ok()) {
    last_profile.start = logged.placement.start;
    last_profile.can_be_added_to = true;
    if (fstat(file.fd, &last_profile.status) != 0) last_profile.status = {};
    Text(last_profile.path) << request.path;
  }
  if (update.ok() && request.then_map) {
    const int error = MapCounters(file.fd, logged.placement);
    logged.mapped = error == 0;
    if (error != 0) Say("warning", "cannot map ", request.path, ": ", strerror(error));
  }
  if (logged.mapped) {
    file_object_is_mapped = *request.path == '\0';
    if (file_object_is_mapped || !MakeAbsolute(request.path, mapped_file)) mapped_file[0] = '\0';
  }
  logged.Finish(update, file.fd);
  return update;
}

// For what cannot be read back or locked: a device, a pipe, or the program's own FILE.
template <typename Write>
[[gnu::noinline]] Update StoreInStream(const Counts& counts, LoggedWrite& logged,
                                       const Write& write) {
  const Module& module = ThisModule().module;
  const Image image = PlanImage(module, counts.values.bytes.size());
  Scratch bytes(image.end);
  if (bytes.ok()) WriteImage(module, image, counts, bytes.data());
  Update update{ENOMEM};
  if (bytes.ok()) {
    const SignalWindow window(false);
    update.error = write(bytes.region());
  }
  logged.Finish(update, -1);
  return update;
}

// A sandbox does not allow `stat`.
bool IsPipe(const char* path) {
  const int fd = open(path, O_PATH | O_CLOEXEC);
  if (fd < 0) return false;
  const bool is_pipe = fstat(fd, &file_status) == 0 && S_ISFIFO(file_status.st_mode);
  close(fd);
  return is_pipe;
}

int OpenFile(const Request& request) {
  // A pipe that is opened for reading too does not wait for its real reader.
  const bool reads = request.in_pool || request.then_map || request.ContinuesLast() ||
                     (IsLogging() && !IsPipe(request.path));
  const int flags = (reads ? O_RDWR : O_WRONLY) | O_CREAT | O_CLOEXEC;
  for (bool made_folders = false;;) {
    int fd = open(request.path, flags | O_NONBLOCK, 0666);
    // A named pipe has no reader yet, or the file is leased. After a first profile, the reader of a
    // pipe may have left for good.
    if (fd < 0 && (errno == EWOULDBLOCK || (errno == ENXIO && !last_profile.was_stream))) {
      const int error = WaitForFile(-1, [&] { return fd = open(request.path, flags, 0666); });
      if (error != 0 && fd >= 0) close(std::exchange(fd, -1));
      errno = error;
    }
    if (fd >= 0 || (errno != EINTR && (errno != ENOENT || made_folders))) return fd;
    if (errno != ENOENT) continue;
    MakeParentFolders(request.path);
    made_folders = true;
  }
}

// Sets `replaced` and does nothing if the file lost its name while this process waited for it.
Update StoreInOpenFile(const Request& request, int fd, LoggedWrite& logged, bool& replaced) {
  if (fstat(fd, &file_status) != 0) return {errno};
  last_profile.was_stream = !S_ISREG(file_status.st_mode);
  if (last_profile.was_stream) {
    if (S_ISFIFO(file_status.st_mode) || !InSandbox()) fcntl(fd, F_SETFL, 0);
    return StoreInStream(request.counts, logged,
                         [fd](View bytes) { return WriteQuietly(fd, bytes); });
  }
  const ino_t opened = file_status.st_ino;
  const bool had_name = file_status.st_nlink != 0;
  // A lasting mapping would keep a descriptor's lock alive if the process were killed.
  const FileLock lock(fd,
                      request.then_map ? FileLock::Owner::kProcess : FileLock::Owner::kDescriptor);
  if (lock.error() == ECANCELED) return {ECANCELED};
  if (lock.error() != 0 && request.in_pool) return {lock.error(), "it cannot be locked"};
  if ((InSandbox() ? fstat(fd, &file_status) : stat(request.path, &file_status)) != 0) {
    replaced = errno == ENOENT;
    return {errno};
  }
  replaced = file_status.st_ino != opened || (had_name && file_status.st_nlink == 0);
  if (replaced) return {ESTALE};
  return StoreInLockedFile(request, {fd, static_cast<uint64_t>(file_status.st_size)}, logged);
}

Update StoreByName(const Request& request) {
  LoggedWrite logged(request.path, request.counts);
  Update update;
  bool replaced = true;
  for (int tries = 0; replaced && tries < 100; ++tries) {
    replaced = false;
    const int fd = OpenFile(request);
    if (fd < 0) {
      // If the file is another user's, the folder may still take a file beside it.
      const int error = errno;
      const bool foreign =
          error == EACCES && request.in_pool && (InSandbox() || access(request.path, F_OK) == 0);
      logged.opened = false;
      update = {error, foreign ? "it cannot be opened" : nullptr};
      break;
    }
    if (fd == STDERR_FILENO) SetProfileIsAtStandardError(true);
    update = StoreInOpenFile(request, fd, logged, replaced);
    if (fd == STDERR_FILENO) SetProfileIsAtStandardError(false);
    // Network file systems report a full disk only now.
    if (close(fd) != 0 && errno != EINTR && update.ok()) {
      Say("error", "cannot finish ", request.path, ": ", strerror(errno));
    }
  }
  logged.Finish(update, -1);
  return update;
}

[[gnu::noinline]] Update StoreInFileObject(const Counts& counts, bool then_map) {
  LoggedWrite logged("", counts);
  // The stream's position knows nothing of a mapped profile, and would lead a write over it.
  if (!file_object_merges && !then_map && !file_object_is_mapped) {
    return StoreInStream(counts, logged, [](View bytes) {
      const bool whole = fwrite(bytes.data(), 1, bytes.size(), file_object) == bytes.size();
      return fflush(file_object) == 0 && whole ? 0 : errno;
    });
  }
  const int fd = fileno(file_object);
  // The program may hold a lock on the file already.
  const FileLock lock(fd, FileLock::Owner::kProcess);
  const int flags = fcntl(fd, F_GETFL);
  const bool appends = (flags & O_APPEND) != 0;
  Update update{lock.error()};
  if (update.ok() && (flags < 0 || fflush(file_object) != 0 || fstat(fd, &file_status) != 0 ||
                      (appends && fcntl(fd, F_SETFL, flags & ~O_APPEND) != 0))) {
    update = {errno};
  }
  if (update.ok()) {
    update = StoreInLockedFile({counts, then_map, "", file_object_merges},
                               {fd, static_cast<uint64_t>(file_status.st_size)}, logged);
    if (appends) fcntl(fd, F_SETFL, flags);
  }
  logged.Finish(update, -1);
  return update;
}

bool Succeeded(const char* name, Update update) {
  // A write that a signal handler has cancelled is begun again.
  if (update.ok() || update.error == ECANCELED) return update.ok();
  Say("error", "cannot write the profile to ", name, ": ",
      update.error != 0 ? strerror(update.error) : update.refusal);
  return false;
}

[[gnu::noinline]] bool StoreBeside(const Request& refused, Update reason) {
  auto& path = spare_destination;
  // A shared file is no use if no file can be merged into.
  const bool merging_works = reason.error == 0 && !ThisModule().module.temporal();
  Update update = reason;
  for (uint64_t spare = 1; update.refusal != nullptr && spare <= kSpareFiles + 1; ++spare) {
    const bool shared = spare <= kSpareFiles;
    if (shared && !merging_works) continue;
    char tag[32];
    Text(tag) << (shared ? "" : "pid") << (shared ? spare : getpid());
    if (!NameBeside(refused.path, tag, path)) return Succeeded(refused.path, {ENAMETOOLONG});
    const Request request{refused.counts, refused.then_map, path, shared};
    const bool said = request.ContinuesLast();
    update = StoreByName(request);
    if (update.ok() && !said) {
      Say("warning", "left ", refused.path, " alone, since ", reason.refusal,
          "; this run's counts are in ", path);
    }
  }
  return Succeeded(path, update);
}

bool IsDeviceOrUnlinked(const struct stat& status) {
  return S_ISCHR(status.st_mode) || (S_ISREG(status.st_mode) && status.st_nlink == 0);
}

// Cuts the last name off an absolute path. False if there is none.
bool CutToParent(char* path) {
  char* slash = strrchr(path, '/');
  if (slash == nullptr || path[1] == '\0') return false;
  slash[slash == path ? 1 : 0] = '\0';
  return true;
}

// Cuts an absolute path back to the part that exists, and leaves that in `file_status`.
bool CutToExisting(char* path) {
  while (stat(path, &file_status) != 0) {
    if (errno != ENOENT || !CutToParent(path)) return false;
  }
  return true;
}

bool AbsoluteDestination(Region out) {
  return HasPattern() && CurrentName(destination).problem == nullptr &&
         MakeAbsolute(destination, out);
}

}  // namespace

bool Deliver(const Counts& counts, bool then_map) {
  if (file_object != nullptr) {
    return Succeeded(kFileObjectName, StoreInFileObject(counts, then_map));
  }
  const Expansion name = CurrentName(destination);
  if (name.problem != nullptr) return Succeeded(destination, {.refusal = name.problem});
  Request request{counts, then_map, destination, name.pool_size != 0};
  const Update update = StoreByName(request);
  if (update.refusal != nullptr) return StoreBeside(request, update);
  // The folder in which a relative name was chosen may be out of reach, as after a chroot. The
  // present one is where the stock runtime writes.
  if (update.error == EACCES || update.error == ENOENT || update.error == EROFS) {
    NameAsGiven(spare_destination);
    request.path = spare_destination;
    if (strcmp(destination, spare_destination) != 0 && StoreByName(request).ok()) return true;
  }
  return Succeeded(destination, update);
}

bool DestinationDiscards() {
  if (file_object != nullptr) {
    return fstat(fileno(file_object), &file_status) == 0 && IsDeviceOrUnlinked(file_status);
  }
  CurrentName(destination);
  if (InSandbox()) return strcmp(destination, "/dev/null") == 0;
  return stat(destination, &file_status) == 0 && IsDeviceOrUnlinked(file_status);
}

bool NoteFamilyFile() {
  if (!HasPattern() || file_object != nullptr || DestinationDiscards()) return false;
  const Expansion name = CurrentName(destination);
  family_file.in_pool = name.pool_size != 0;
  return name.problem == nullptr && MakeAbsolute(destination, family_file.path);
}

bool DeliverToFamilyFile(const Counts& counts) {
  return StoreByName({counts, false, family_file.path, family_file.in_pool}).ok();
}

void NoteFamilyFolder() {
  family_folder.length_found = 0;
  if (InSandbox() || file_object != nullptr || !AbsoluteDestination(family_folder.path) ||
      !CutToParent(family_folder.path)) {
    return;
  }
  Text(destination) << family_folder.path;
  if (!CutToExisting(destination)) return;
  family_folder.length_found = strlen(destination);
  family_folder.device = file_status.st_dev;
  family_folder.inode = file_status.st_ino;
}

bool FamilyFolderIsHidden() {
  if (family_folder.length_found == 0 || InSandbox()) return false;
  Text(destination) << family_folder.path;
  if (!CutToExisting(destination)) return false;
  if (strlen(destination) < family_folder.length_found) return true;
  if (file_status.st_dev != family_folder.device) return true;
  destination[family_folder.length_found] = '\0';
  return stat(destination, &file_status) == 0 && file_status.st_ino != family_folder.inode;
}

bool DestinationIsWritable() {
  return file_object != nullptr ||
         (AbsoluteDestination(spare_destination) && CutToExisting(spare_destination) &&
          faccessat(AT_FDCWD, spare_destination, W_OK, AT_EACCESS) == 0);
}

void DeliverTo(FILE* file, bool merge) {
  file_object = file;
  file_object_merges = merge;
  file_object_is_mapped = false;
  ForgetLastProfile();
}

bool HasFileObject() { return file_object != nullptr; }
void ForgetLastProfile() { last_profile.can_be_added_to = false; }
const char* MappedFile() { return mapped_file; }

}  // namespace profvet::runtime

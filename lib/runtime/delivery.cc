#include "runtime/delivery.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "runtime/continuous.h"
#include "runtime/event_log.h"
#include "runtime/messages.h"
#include "runtime/naming.h"
#include "runtime/self.h"

namespace profvet::runtime {
namespace {

// Pools beside a pool. Past them, each process writes a file of its own.
constexpr uint64_t kSparePools = 8;
constexpr char kFileObjectName[] = "the program's file object";

FILE* file_object = nullptr;
bool file_object_is_pool = false;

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
  bool pool;

  bool ContinuesLast() const {
    return !then_map && last_profile.can_be_added_to && strcmp(path, last_profile.path) == 0;
  }
};

bool IsAsLastLeft(int fd) {
  struct stat now;
  const struct stat& then = last_profile.status;
  return fstat(fd, &now) == 0 && now.st_ino == then.st_ino && now.st_size == then.st_size &&
         now.st_ctim.tv_sec == then.st_ctim.tv_sec && now.st_ctim.tv_nsec == then.st_ctim.tv_nsec;
}

Update MergeOrAppend(const Request& request, LockedFile file, LoggedWrite& logged) {
  const Self& self = ThisModule();
  const Mapping mapping = PlannedMapping();
  const uint64_t page = mapping == Mapping::kInPlace ? PageSize() : 0;
  Placement& placement = logged.placement;
  if (file.size > 0 && (request.pool || request.ContinuesLast())) {
    Update update{.refusal = "temporal profiles of different runs cannot be added"};
    if (!self.module.temporal() || request.ContinuesLast()) {
      placement.start = request.pool ? 0 : last_profile.start;
      update = MergeIntoProfile(file, self.module, request.counts,
                                {.page = request.then_map ? page : 0,
                                 .in_use = self.is_relocatable || mapping != Mapping::kNone,
                                 .records_known = request.ContinuesLast() && IsAsLastLeft(file.fd),
                                 .counters_before = logged.counters_before()},
                                placement);
    }
    logged.merged = update.ok();
    if (update.refusal == nullptr) return update;
    if (request.pool) {
      if (!HoldsOnlyRemains(file, self.module) || ftruncate(file.fd, 0) != 0) return update;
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
  logged.Finish(update, file.fd);
  return update;
}

// For what cannot be read back or locked: a device, a pipe, or the program's own FILE.
template <typename Write>
Update StoreInStream(const Counts& counts, LoggedWrite& logged, const Write& write) {
  const Module& module = ThisModule().module;
  const Image image = PlanImage(module, counts.values.bytes.size());
  Scratch bytes(image.end);
  if (bytes.ok()) WriteImage(module, image, counts, bytes.data());
  const Update update{bytes.ok() ? write(bytes.region()) : ENOMEM};

  logged.Finish(update, -1);
  return update;
}

int OpenFile(const Request& request) {
  const bool reads = request.pool || request.then_map || request.ContinuesLast() || IsLogging();
  // The reader of a named pipe may have left after the first profile.
  const int flags = (reads ? O_RDWR : O_WRONLY) | O_CREAT | O_CLOEXEC |
                    (last_profile.was_stream ? O_NONBLOCK : 0);
  for (bool made_folders = false;;) {
    const int fd = open(request.path, flags, 0666);
    if (fd >= 0 && last_profile.was_stream) fcntl(fd, F_SETFL, 0);
    if (fd >= 0 || (errno != EINTR && (errno != ENOENT || made_folders))) return fd;
    if (errno != ENOENT) continue;
    MakeParentFolders(request.path);
    made_folders = true;
  }
}

// Sets `replaced` and does nothing if the file lost its name while this process waited for it.
Update StoreInOpenFile(const Request& request, int fd, LoggedWrite& logged, bool& replaced) {
  struct stat status;
  struct stat named;
  if (fstat(fd, &status) != 0) return {errno};
  last_profile.was_stream = !S_ISREG(status.st_mode);
  if (last_profile.was_stream) {
    return StoreInStream(request.counts, logged,
                         [fd](View bytes) { return WriteQuietly(fd, bytes); });
  }
  // The first kind of lock is the stock runtime's. The second excludes that, and also other modules
  // of this process, but a lasting mapping would keep it alive.
  const int command = request.then_map ? F_SETLKW : F_OFD_SETLKW;
  if (!LockFile(fd, command, F_WRLCK) && request.pool) return {errno, "it cannot be locked"};
  const int looked_up = stat(request.path, &named);
  replaced = looked_up == 0 ? named.st_ino != status.st_ino : errno == ENOENT;
  Update update{looked_up == 0 ? ESTALE : errno};
  if (!replaced && looked_up == 0) {
    update = StoreInLockedFile(request, {fd, static_cast<uint64_t>(named.st_size)}, logged);
  }
  // Closing is not enough if another thread has just started a process.
  LockFile(fd, command, F_UNLCK);
  return update;
}

Update StoreByName(const Request& request) {
  LoggedWrite logged(request.path, request.counts);
  Update update;
  bool replaced = true;
  for (int tries = 0; replaced && tries < 100; ++tries) {
    replaced = false;
    const int fd = OpenFile(request);
    if (fd < 0) {
      // Another user's pool leaves the folder open to a file beside it.
      const int error = errno;
      const bool foreign = error == EACCES && request.pool && access(request.path, F_OK) == 0;
      logged.opened = false;
      update = {error, foreign ? "it cannot be opened" : nullptr};
      break;
    }
    update = StoreInOpenFile(request, fd, logged, replaced);
    // Network file systems report a full disk only now.
    if (close(fd) != 0 && errno != EINTR && update.ok()) {
      Say("error", "cannot finish ", request.path, ": ", strerror(errno));
    }
  }
  logged.Finish(update, -1);
  return update;
}

Update StoreInFileObject(const Counts& counts, bool then_map) {
  LoggedWrite logged("", counts);
  if (!file_object_is_pool && !then_map) {
    return StoreInStream(counts, logged, [](View bytes) {
      const bool whole = fwrite(bytes.data(), 1, bytes.size(), file_object) == bytes.size();
      return fflush(file_object) == 0 && whole ? 0 : errno;
    });
  }
  const int fd = fileno(file_object);
  const int flags = fcntl(fd, F_GETFL);
  struct stat status;
  Update update;
  // The stock kind of lock, since the program may hold one already.
  if (flags < 0 || fflush(file_object) != 0 || !LockFile(fd, F_SETLKW, F_WRLCK) ||
      fstat(fd, &status) != 0 || fcntl(fd, F_SETFL, flags & ~O_APPEND) != 0) {
    update = {errno};
  } else {
    update = StoreInLockedFile({counts, then_map, "", file_object_is_pool},
                               {fd, static_cast<uint64_t>(status.st_size)}, logged);
    fcntl(fd, F_SETFL, flags);
  }
  LockFile(fd, F_SETLK, F_UNLCK);
  logged.Finish(update, -1);
  return update;
}

bool Succeeded(const char* name, Update update) {
  if (update.ok()) return true;
  Say("error", "cannot write the profile to ", name, ": ",
      update.error != 0 ? strerror(update.error) : update.refusal);
  return false;
}

bool StoreBeside(const Request& refused, Update reason) {
  char path[PATH_MAX];
  // A spare pool is no use where pools do not work at all.
  const bool pools_work = reason.error == 0 && !ThisModule().module.temporal();
  Update update = reason;
  for (uint64_t spare = 1; update.refusal != nullptr && spare <= kSparePools + 1; ++spare) {
    const bool pool = spare <= kSparePools;
    if (pool && !pools_work) continue;
    char tag[32];
    Text(tag) << (pool ? "" : "pid") << (pool ? spare : getpid());
    if (!NameBeside(refused.path, tag, path)) return Succeeded(refused.path, {ENAMETOOLONG});
    const Request request{refused.counts, refused.then_map, path, pool};
    const bool said = request.ContinuesLast();
    update = StoreByName(request);
    if (update.ok() && !said) {
      Say("warning", "left ", refused.path, " alone, since ", reason.refusal,
          "; this run's counts are in ", path);
    }
  }
  return Succeeded(path, update);
}

}  // namespace

bool Deliver(const Counts& counts, bool then_map) {
  if (file_object != nullptr) {
    return Succeeded(kFileObjectName, StoreInFileObject(counts, then_map));
  }
  char path[PATH_MAX];
  const Expansion name = CurrentName(path);
  if (name.problem != nullptr) return Succeeded(path, {.refusal = name.problem});
  const Request request{counts, then_map, path, name.pool_size != 0};
  const Update update = StoreByName(request);
  return update.refusal != nullptr ? StoreBeside(request, update) : Succeeded(path, update);
}

void DeliverTo(FILE* file, bool merge) {
  file_object = file;
  file_object_is_pool = merge;
  ForgetLastProfile();
}

bool HasFileObject() { return file_object != nullptr; }
void ForgetLastProfile() { last_profile.can_be_added_to = false; }
const char* LastFile() { return last_profile.path; }

bool LockFile(int fd, int command, short type) {
  struct flock whole = {};
  whole.l_type = type;
  while (fcntl(fd, command, &whole) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

}  // namespace profvet::runtime

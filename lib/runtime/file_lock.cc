#include "runtime/file_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include "runtime/core/sandbox.h"

namespace profvet::runtime {
namespace {

int SetLock(int fd, int command, short type) {
  struct flock whole = {.l_type = type};
  return fcntl(fd, command, &whole);
}

// Waiting for a descriptor's lock would then never end.
bool ThisProcessHasLocked(int fd) {
  struct flock found = {.l_type = F_WRLCK};
  return fcntl(fd, F_OFD_GETLK, &found) == 0 && found.l_type != F_UNLCK && found.l_pid == getpid();
}

}  // namespace

constinit FileWait* current_file_wait = nullptr;

FileLock::FileLock(int fd, Owner owner) : fd_(fd), owner_(owner), error_(0) {
  if (InSandbox()) owner_ = Owner::kProcess;
  if (owner_ == Owner::kDescriptor) {
    if (SetLock(fd, F_OFD_SETLK, F_WRLCK) == 0) return;
    // Kernels before 3.15, and some emulators, lack this kind.
    if (errno == EINVAL || ThisProcessHasLocked(fd)) owner_ = Owner::kProcess;
  }
  const bool by_descriptor = owner_ == Owner::kDescriptor;
  error_ = WaitForFile(by_descriptor ? fd : -1, [&] {
    return SetLock(fd, by_descriptor ? F_OFD_SETLKW : F_SETLKW, F_WRLCK);
  });
}

// Closing is not enough if another thread has just started a process.
FileLock::~FileLock() {
  SetLock(fd_, owner_ == Owner::kDescriptor ? F_OFD_SETLK : F_SETLKW, F_UNLCK);
}

void CancelWaitForFile() {
  if (current_file_wait == nullptr) return;
  current_file_wait->cancelled = true;
  // The signal may have come just after the lock did.
  if (const int fd = current_file_wait->locked_fd; fd >= 0) SetLock(fd, F_OFD_SETLK, F_UNLCK);
  current_file_wait = nullptr;
}

}  // namespace profvet::runtime

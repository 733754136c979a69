// Locking a profile file, and other waits for a file that another process is using.

#ifndef PROFVET_RUNTIME_FILE_LOCK_H_
#define PROFVET_RUNTIME_FILE_LOCK_H_

#include <errno.h>

#include "runtime/guards.h"

namespace profvet::runtime {

// Excludes other writers from the whole file, those with the stock runtime too, for a scope.
class FileLock {
 public:
  enum class Owner {
    kProcess,     // The stock runtime's kind of lock.
    kDescriptor,  // It also excludes other modules of this process. Not to be had in a sandbox.
  };

  FileLock(int fd, Owner owner);
  FileLock(const FileLock&) = delete;
  ~FileLock();

  // An errno value, as from WaitForFile, or 0 if the file is locked.
  int error() const { return error_; }

 private:
  int fd_;
  Owner owner_;
  int error_;
};

struct FileWait {
  int locked_fd;  // The descriptor for which the wait gets a lock, or -1.
  bool cancelled = false;
};

[[gnu::visibility("hidden")]] extern FileWait* current_file_wait;  // NOLINT(*-initializers)

// Calls `wait()`, which fails as a system call does, with signals let through. Returns an errno
// value, or 0. ECANCELED says that a signal handler has used the runtime meanwhile, and the caller
// must then do no more than tidy up.
template <typename Wait>
int WaitForFile(int locked_fd, const Wait& wait) {
  FileWait state{locked_fd};
  current_file_wait = &state;
  int error = 0;
  {
    const SignalWindow window(true);
    do {
      error = wait() < 0 ? errno : 0;
    } while (error == EINTR && !state.cancelled);
  }
  current_file_wait = nullptr;
  return state.cancelled ? ECANCELED : error;
}

// For a signal handler that enters the runtime, in case it has interrupted such a wait.
void CancelWaitForFile();
// For the child of a fork, which does not have the thread that waits.
inline void ForgetWaitForFile() { current_file_wait = nullptr; }

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_FILE_LOCK_H_

// What must hold while the runtime works in the middle of somebody else's program.

#ifndef PROFVET_RUNTIME_GUARDS_H_
#define PROFVET_RUNTIME_GUARDS_H_

#include <sys/types.h>

namespace profvet::runtime {

// One thread at a time uses the module's runtime. False if this thread is already doing so, and has
// come here from a signal handler.
bool EnterRuntime();
void LeaveRuntime();

// The same for a scope. It also keeps errno, and puts off the thread's cancellation.
class RuntimeLock {
 public:
  RuntimeLock();
  RuntimeLock(const RuntimeLock&) = delete;
  ~RuntimeLock();

  bool held() const { return held_; }

 private:
  int saved_errno_;
  int cancel_state_ = 0;
  bool held_;
};

// False if that is not known.
bool IsSingleThreaded();

// Holds off the calling thread's parent-death signal. If the parent dies meanwhile, the signal is
// sent afterwards, unless the process is exiting anyway and has other modules to write.
class DeathSignalHold {
 public:
  DeathSignalHold();
  DeathSignalHold(const DeathSignalHold&) = delete;
  ~DeathSignalHold();

 private:
  int signal_ = 0;
  pid_t parent_ = 0;
};

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_GUARDS_H_

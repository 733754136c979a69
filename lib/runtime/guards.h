// What must hold while the runtime works in the middle of somebody else's program.

#ifndef PROFVET_RUNTIME_GUARDS_H_
#define PROFVET_RUNTIME_GUARDS_H_

#include <signal.h>
#include <sys/types.h>

namespace profvet::runtime {

// Lets one thread at a time use the module's runtime. It also keeps errno, and puts off the
// thread's cancellation. Taking it makes no system call unless another thread has it.
//
// A signal handler that calls the runtime may find that its own thread has the lock. It then gets
// the lock too, unless it has interrupted a critical section.
class RuntimeLock {
 public:
  enum class Purpose {
    kOrdinary,
    kFork,  // Gives up after a second, since the other thread may be waiting for a file.
    kExit,  // Enters even a critical section, to which the thread will never return.
  };

  explicit RuntimeLock(Purpose purpose = Purpose::kOrdinary);
  RuntimeLock(const RuntimeLock&) = delete;
  ~RuntimeLock();

  bool held() const { return held_; }
  // Whether this thread was already in the runtime.
  bool nested() const { return nested_; }

  // Checks for a sandbox, and outside one blocks signals until the lock is dropped. Comes before
  // any other system call, and before counts are moved.
  void EnterCriticalSection();

 private:
  friend class SignalWindow;

  RuntimeLock* outer_ = nullptr;
  int saved_errno_;
  int cancel_state_ = 0;
  bool nested_;
  bool held_ = false;
  bool critical_ = false;
  bool signals_blocked_ = false;
  sigset_t program_mask_;
};

// Lets signals through while a critical section waits for another process, which may take for ever.
class SignalWindow {
 public:
  // With `safe_to_abandon`, a handler may enter the runtime meanwhile.
  explicit SignalWindow(bool safe_to_abandon);
  SignalWindow(const SignalWindow&) = delete;
  ~SignalWindow();

 private:
  RuntimeLock& lock_;
};

// Call it at the start, and in the child of a fork. It frees the lock of a thread that the child
// does not have.
void AdoptLock();

// By libc's account, which does not notice when threads end. False if libc does not say.
bool NeverHadThreads();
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

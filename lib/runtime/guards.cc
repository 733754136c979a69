#include "runtime/guards.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <initializer_list>

#include "runtime/core/sandbox.h"
#include "runtime/siblings.h"

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-dynamic-static-initializers)
extern "C" {
// From glibc 2.32 on.
[[gnu::weak, gnu::visibility("default")]] extern char __libc_single_threaded;
// A program's ThreadSanitizer sees our calls of libc, and must be told about our lock.
[[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void* address);
[[gnu::weak, gnu::visibility("default")]] void __tsan_release(void* address);
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-dynamic-static-initializers)

namespace profvet::runtime {
namespace {

// The owner is the lock. With a mutex, a signal could arrive between locking and noting the owner,
// and its handler would wait for its own thread.
pthread_t lock_owner = {};
uint32_t lock_is_awaited = 0;  // A futex.
pid_t lock_process = 0;
RuntimeLock* innermost_lock = nullptr;

bool TryLock() {
  pthread_t nobody = {};
  return __atomic_compare_exchange_n(&lock_owner, &nobody, pthread_self(), false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST);
}

bool Lock(bool gives_up) {
  while (!TryLock()) {
    // A child gets here before its fork handler if a signal comes first, or if none is run.
    if (const pid_t process = __atomic_load_n(&lock_process, __ATOMIC_RELAXED);
        process != 0 && process != getpid()) {
      AdoptLock();
    }
    __atomic_store_n(&lock_is_awaited, 1, __ATOMIC_SEQ_CST);
    if (TryLock()) break;
    const timespec second = {.tv_sec = 1};
    if (syscall(SYS_futex, &lock_is_awaited, FUTEX_WAIT_PRIVATE, 1, &second) != 0 &&
        errno == ETIMEDOUT && gives_up) {
      return false;
    }
  }
  if (__tsan_acquire != nullptr) __tsan_acquire(&lock_owner);
  innermost_lock = nullptr;
  return true;
}

void Unlock() {
  if (__tsan_release != nullptr) __tsan_release(&lock_owner);
  __atomic_store_n(&lock_owner, pthread_t{}, __ATOMIC_SEQ_CST);
  if (__atomic_exchange_n(&lock_is_awaited, 0, __ATOMIC_SEQ_CST) != 0) {
    syscall(SYS_futex, &lock_is_awaited, FUTEX_WAKE_PRIVATE, INT32_MAX);
  }
}

bool ThisThreadHasLock() {
  return __atomic_load_n(&lock_owner, __ATOMIC_RELAXED) == pthread_self();
}

[[gnu::noinline]] bool BlockSignals(sigset_t* before) {
  sigset_t signals;
  sigfillset(&signals);
  // A thread raises these itself. Blocking them would turn a handled fault into a fatal one.
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS}) {
    sigdelset(&signals, fault);
  }
  return pthread_sigmask(SIG_BLOCK, &signals, before) == 0;
}

}  // namespace

RuntimeLock::RuntimeLock(Purpose purpose) : saved_errno_(errno), nested_(ThisThreadHasLock()) {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  held_ = nested_
              ? purpose == Purpose::kExit || innermost_lock == nullptr || !innermost_lock->critical_
              : Lock(purpose == Purpose::kFork);
  if (!held_) return;
  outer_ = innermost_lock;
  __atomic_store_n(&innermost_lock, this, __ATOMIC_RELEASE);
}

RuntimeLock::~RuntimeLock() {
  if (held_) innermost_lock = outer_;
  if (held_ && !nested_) Unlock();
  if (signals_blocked_) pthread_sigmask(SIG_SETMASK, &program_mask_, nullptr);
  pthread_setcancelstate(cancel_state_, &cancel_state_);
  errno = saved_errno_;
}

void RuntimeLock::EnterCriticalSection() {
  if (critical_) return;
  CheckForSandbox();
  signals_blocked_ = !InSandbox() && BlockSignals(&program_mask_);
  critical_ = true;
}

SignalWindow::SignalWindow(bool safe_to_abandon) : lock_(*innermost_lock) {
  lock_.critical_ = !safe_to_abandon;
  if (lock_.signals_blocked_) pthread_sigmask(SIG_SETMASK, &lock_.program_mask_, nullptr);
}

SignalWindow::~SignalWindow() {
  if (lock_.signals_blocked_) BlockSignals(nullptr);
  lock_.critical_ = true;
}

void AdoptLock() {
  __atomic_store_n(&lock_process, getpid(), __ATOMIC_RELAXED);
  if (!ThisThreadHasLock()) __atomic_store_n(&lock_owner, pthread_t{}, __ATOMIC_SEQ_CST);
}

bool NeverHadThreads() { return &__libc_single_threaded != nullptr && __libc_single_threaded != 0; }

bool IsSingleThreaded() {
  if (NeverHadThreads()) return true;
  // This folder has two links, and one for each thread.
  struct stat threads;
  return !InSandbox() && stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 3;
}

DeathSignalHold::DeathSignalHold() {
  // In a sandbox the signal cannot be sent afterwards. The stock runtime holds off only SIGKILL.
  if (prctl(PR_GET_PDEATHSIG, &signal_) != 0 || (InSandbox() && signal_ != SIGKILL)) signal_ = 0;
  if (signal_ == 0) return;
  if (!InSandbox()) parent_ = getppid();
  prctl(PR_SET_PDEATHSIG, 0UL);
}

DeathSignalHold::~DeathSignalHold() {
  if (signal_ == 0) return;
  prctl(PR_SET_PDEATHSIG, static_cast<unsigned long>(signal_));
  if (!InSandbox() && getppid() != parent_ && !ProcessIsExiting()) kill(getpid(), signal_);
}

}  // namespace profvet::runtime

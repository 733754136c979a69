#include "runtime/guards.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

#include "runtime/siblings.h"

namespace profvet::runtime {
namespace {

pthread_mutex_t runtime_mutex = PTHREAD_MUTEX_INITIALIZER;
// An error-checking mutex would know its owner, but could not be unlocked in the child of a fork.
pthread_t runtime_owner;

}  // namespace

bool EnterRuntime() {
  if (__atomic_load_n(&runtime_owner, __ATOMIC_RELAXED) == pthread_self()) return false;
  pthread_mutex_lock(&runtime_mutex);
  __atomic_store_n(&runtime_owner, pthread_self(), __ATOMIC_RELAXED);
  return true;
}

void LeaveRuntime() {
  __atomic_store_n(&runtime_owner, pthread_t{}, __ATOMIC_RELAXED);
  pthread_mutex_unlock(&runtime_mutex);
}

RuntimeLock::RuntimeLock() : saved_errno_(errno), held_(EnterRuntime()) {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
}

RuntimeLock::~RuntimeLock() {
  if (held_) LeaveRuntime();
  pthread_setcancelstate(cancel_state_, &cancel_state_);
  errno = saved_errno_;
}

bool IsSingleThreaded() {
#if __has_include(<sys/single_threaded.h>)
  if (__libc_single_threaded != 0) return true;
#endif
  // libc does not notice when threads end. This folder has two links, and one for each thread.
  struct stat threads;
  return stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 3;
}

DeathSignalHold::DeathSignalHold() {
  if (prctl(PR_GET_PDEATHSIG, &signal_) != 0 || signal_ == 0) return;
  parent_ = getppid();
  prctl(PR_SET_PDEATHSIG, 0UL);
}

DeathSignalHold::~DeathSignalHold() {
  if (signal_ == 0) return;
  prctl(PR_SET_PDEATHSIG, static_cast<unsigned long>(signal_));
  if (getppid() != parent_ && !ProcessIsExiting()) kill(getpid(), signal_);
}

}  // namespace profvet::runtime

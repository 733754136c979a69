#include "fuzz/watched/inheritance.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "absl/strings/str_cat.h"

namespace profvet::fuzz {
namespace {

uint64_t SetOf(std::initializer_list<int> signals) {
  uint64_t set = 0;
  for (const int signal : signals) set |= uint64_t{1} << (signal - 1);
  return set;
}

}  // namespace

Inherited InheritAtRandom(Random& random) {
  // A breakpoint resets SIGTRAP, a sanitizer keeps the faults, and libc keeps 32 and 33.
  const uint64_t fixed = SetOf({SIGKILL, SIGSTOP, SIGTRAP, SIGSEGV, SIGBUS, SIGFPE, 32, 33});
  Inherited state{.blocked = random.U64() & ~fixed,
                  .ignored = random.U64() & ~fixed & ~SetOf({SIGTSTP, SIGTTIN, SIGTTOU}),
                  .closed = random.OneIn(2) ? random.Below(8) : 0,
                  .most_descriptors = random.Between(64, 200),
                  .no_new_privileges = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1};
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &state.blocked, nullptr, sizeof state.blocked);
  for (int number = 1; number < NSIG; ++number) {
    if ((SetOf({number}) & fixed) != 0) continue;
    std::signal(number, (SetOf({number}) & state.ignored) != 0 ? SIG_IGN : SIG_DFL);
  }
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) state.closed |= 1 << fd;
    if ((state.closed >> fd & 1) != 0) close(fd);
  }
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = state.most_descriptors;
  setrlimit(RLIMIT_NOFILE, &limit);
  random.Pick<Bytes>({"", "verbosity=0"}).copy(state.leak_options, sizeof state.leak_options);
  setenv("LSAN_OPTIONS", state.leak_options, 1);
  if (state.leak_options[0] == 0 && random.OneIn(2)) unsetenv("LSAN_OPTIONS");
  return state;
}

std::string DescribeInherited(const Inherited& inherited) {
  return absl::StrCat("blocked ", absl::Hex(inherited.blocked), "\nignored ",
                      absl::Hex(inherited.ignored), "\nclosed ", inherited.closed, "\ndescriptors ",
                      inherited.most_descriptors, "\nno new privileges ",
                      inherited.no_new_privileges, "\nLSAN_OPTIONS ", inherited.leak_options);
}

uint64_t BlockedSignals() {
  uint64_t mask = 0;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &mask, sizeof mask);
  return mask;
}

}  // namespace profvet::fuzz

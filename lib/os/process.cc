#include "os/process.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <optional>

namespace profvet {
namespace {

struct InheritedState {
  sigset_t blocked;
  sigset_t ignored;
  rlimit descriptors;
};

std::optional<InheritedState> inherited_state;

constexpr int kLastStandardSignal = 31;

// A descriptor opened with O_PATH refuses reads and writes as a closed one does, and O_CLOEXEC
// closes it again for children. open takes the lowest free number.
void ReserveClosedStandardDescriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/", O_PATH | O_CLOEXEC);
  }
}

}  // namespace

void PrepareProcess() {
  InheritedState& state = inherited_state.emplace();
  sigprocmask(SIG_BLOCK, nullptr, &state.blocked);
  sigemptyset(&state.ignored);
  for (int number = 1; number <= kLastStandardSignal; ++number) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) sigaddset(&state.ignored, number);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);

  getrlimit(RLIMIT_NOFILE, &state.descriptors);
  const rlimit raised{state.descriptors.rlim_max, state.descriptors.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  ReserveClosedStandardDescriptors();
}

void RestoreInheritedState() {
  if (!inherited_state) return;
  for (int number = 1; number <= kLastStandardSignal; ++number) {
    std::signal(number, sigismember(&inherited_state->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
  }
  setrlimit(RLIMIT_NOFILE, &inherited_state->descriptors);
  sigprocmask(SIG_SETMASK, &inherited_state->blocked, nullptr);
}

}  // namespace profvet

#include "collect/supervisor.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "os/child.h"
#include "os/descriptor.h"

namespace profvet::collect {
namespace {

constexpr timespec kStepInterval{0, 40'000'000};

// The copy stays open across exec. It keeps out of the way of the descriptors that shell scripts
// name, as far as the limit on descriptors allows.
Descriptor InheritableCopy(int fd) {
  for (const int lowest : {100, 10, 3}) {
    if (Descriptor copy(fcntl(fd, F_DUPFD, lowest)); copy.valid()) return copy;
  }
  return Descriptor();
}

}  // namespace

Supervisor::Supervisor(const Folder& folder)
    : folder_(folder), processes_(folder.resumed()), was_in_use_(IsFolderInUse()) {
  sigemptyset(&blocked_);
  for (const int signal :
       {SIGCHLD, SIGIO, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE}) {
    sigaddset(&blocked_, signal);
  }
  sigprocmask(SIG_BLOCK, &blocked_, &original_mask_);
}

Supervisor::~Supervisor() {
  const timespec now{};
  while (sigtimedwait(&blocked_, nullptr, &now) > 0) {
  }
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

Status Supervisor::Start(const std::vector<std::string>& command, const std::string& pattern) {
  // The command inherits this lock, which tells a later collector that it is still running.
  const std::string incoming = folder_.Incoming();
  Descriptor lock(open(incoming.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (lock.valid()) lock = InheritableCopy(lock.get());
  if (!lock.valid() || flock(lock.get(), LOCK_SH) != 0) return ErrnoFinding(incoming, "lock");

  prctl(PR_SET_CHILD_SUBREAPER, 1);  // Orphans become ours, so that we can wait for them.
  ChildOptions options;
  const std::string& drop = folder_.inbox()->drop();
  options.environment["LLVM_PROFILE_FILE"] = absl::StrCat(drop, "/", pattern);
  // A process that inherits this variable makes no file when it starts, so if it were killed, no
  // empty file would show the loss.
  options.environment["__LLVM_PROFILE_RT_INIT_ONCE"] = std::nullopt;
  ASSIGN_OR_RETURN(const Child child, Child::Start(command, options));
  RETURN_IF_ERROR(child.AwaitExec());
  command_ = child.pid();
  return {};
}

// Returns whether a signal asks for the end, and there is no command left to take it.
bool Supervisor::Pause() {
  siginfo_t info;
  const int signal = sigtimedwait(&blocked_, &info, &kStepInterval);
  if (signal < 0 || signal == SIGCHLD || signal == SIGIO || signal == SIGPIPE) return false;
  if (command_ == 0) {
    // A blocked signal arrives even if it is ignored, as SIGHUP is under nohup.
    struct sigaction inherited{};
    sigaction(signal, nullptr, &inherited);
    return inherited.sa_handler != SIG_IGN && signal != SIGUSR1 && signal != SIGUSR2 &&
           signal != SIGALRM;
  }
  // What the terminal sends has reached the command already.
  if (info.si_code <= 0 && info.si_pid != command_) kill(command_, signal);
  return false;
}

// Returns whether any child is left.
bool Supervisor::ReapChildren() {
  int status = 0;
  pid_t child = 0;
  while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
    if (child != command_) continue;
    command_ = 0;
    status_ = ShellStatus(status);
  }
  return child == 0;
}

bool Supervisor::IsFolderInUse() const {
  const Descriptor lock(open(folder_.Incoming().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock.valid()) return IsShortage(errno);  // Then there is no telling.
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return true;
  return folder_.inbox() && processes_.AnyKnows(folder_.inbox()->drop());
}

bool Supervisor::Watch(std::chrono::seconds patience, absl::FunctionRef<void()> step) {
  while (command_ != 0) {
    Pause();
    ReapChildren();
    if (command_ != 0) step();
  }
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (ReapChildren() || IsFolderInUse()) {
    if (std::chrono::steady_clock::now() >= deadline || Pause()) return false;
    step();
  }
  return true;
}

}  // namespace profvet::collect

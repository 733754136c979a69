#include "os/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <tuple>

#include "absl/cleanup/cleanup.h"
#include "base/rules.h"
#include "os/process.h"
#include "os/write_all.h"

namespace profvet {
namespace {

constexpr int kNeverStarted = 127;

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;

  static Result<Pipe> Open() {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return ErrnoFinding("", "make a pipe");
    return Pipe{Descriptor(ends[0]), Descriptor(ends[1])};
  }
};

// Why a child could not become its command. The rule's address is the same in the parent.
struct StartFailure {
  const Rule* rule;
  char message[PIPE_BUF / 2];
};

[[noreturn]] void ReportStartFailure(int pipe, const Rule& rule, absl::string_view message) {
  StartFailure report{&rule};
  message.copy(report.message, sizeof report.message - 1);
  std::ignore = WriteAll(pipe, {reinterpret_cast<const char*>(&report), sizeof report});
  _exit(kNeverStarted);
}

// An exception must not leave this, or the child would go on as a copy of its parent.
[[noreturn]] void BecomeCommand(const std::vector<std::string>& words, const ChildOptions& options,
                                int failure_pipe) noexcept {
  static int pipe_for_handler;
  pipe_for_handler = failure_pipe;
  std::set_new_handler(
      [] { ReportStartFailure(pipe_for_handler, kOutOfResources, "cannot run: out of memory"); });
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  const Status failed = [&]() -> Status {
    for (const auto& [name, value] : options.environment) {
      if ((value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str())) != 0) {
        return ErrnoFinding("", "set the environment");
      }
    }
    RestoreInheritedState();
    if (options.signal_mask) sigprocmask(SIG_SETMASK, &*options.signal_mask, nullptr);
    if (options.before_exec) RETURN_IF_ERROR(options.before_exec());
    execvp(argv[0], argv.data());
    return ErrnoFinding("", "run");
  }();
  ReportStartFailure(failure_pipe, *failed.finding().rule, failed.finding().message);
}

int Reap(pid_t child) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status;
}

// Gives a child limits and streams of its own, and collects what it prints.
class Confinement {
 public:
  static Result<Confinement> Make(const RunLimits& limits) {
    Confinement made{limits};
    ASSIGN_OR_RETURN(made.out_, Pipe::Open());
    ASSIGN_OR_RETURN(made.err_, Pipe::Open());
    ASSIGN_OR_RETURN(Pipe input, Pipe::Open());
    made.empty_input_ = std::move(input.read_end);
    for (const Pipe* pipe : {&made.out_, &made.err_}) {
      fcntl(pipe->read_end.get(), F_SETFL, O_NONBLOCK);
    }
    return made;
  }

  // In the child.
  void Enter() const {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // Nothing else would enforce the time limit.
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(empty_input_.get(), STDIN_FILENO);
    dup2(out_.write_end.get(), STDOUT_FILENO);
    dup2(err_.write_end.get(), STDERR_FILENO);
    if (!limits_.memory) return;
    const rlimit memory{*limits_.memory, *limits_.memory};
    setrlimit(RLIMIT_AS, &memory);
  }

  // In the parent. The child is gone when this returns.
  Result<Ending> Finish(pid_t child) const {
    Result<Ending> ending = Watch(child);
    kill(-child, SIGKILL);
    kill(child, SIGKILL);  // It may have left its group.
    const int status = Reap(child);
    if (!ending.ok() || ending->kind != Ending::Kind::kExited) return ending;
    if (WIFSIGNALED(status)) ending->kind = Ending::Kind::kSignalled;
    ending->code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    return ending;
  }

 private:
  explicit Confinement(const RunLimits& limits) : limits_(limits) {}

  // Takes all that the pipe holds now, which can be several chunks. It does not read until the pipe
  // is empty, since a writer might keep it from ever being so.
  static void ReadInto(const Pipe& pipe, std::string& text) {
    int left = 0;
    ioctl(pipe.read_end.get(), FIONREAD, &left);
    do {
      char chunk[1 << 16];
      const ssize_t got = read(pipe.read_end.get(), chunk, sizeof chunk);
      if (got <= 0) return;
      text.append(chunk, std::min<size_t>(got, kLongestOutput - text.size()));
      left -= got;
    } while (left > 0);
  }

  static bool HasEnded(pid_t child) {
    siginfo_t info{};
    return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
  }

  // Collects output until the child ends. The pipes never close, since this process holds their
  // write ends too, so a daemon that the child leaves behind makes no difference.
  Result<Ending> Watch(pid_t child) const {
    const Clock::time_point deadline = Clock::now() + limits_.time;
    // Old kernels and some sandboxes have no pidfd. Then the child's end is noticed by asking.
    const Descriptor handle(syscall(SYS_pidfd_open, child, 0));
    const int64_t longest_sleep_ms = handle.valid() ? 1000 : 2;
    pollfd watched[] = {
        {handle.get(), POLLIN}, {out_.read_end.get(), POLLIN}, {err_.read_end.get(), POLLIN}};
    Ending ending;
    for (bool ended = false; !ended && ending.kind == Ending::Kind::kExited;) {
      const int64_t left =
          std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
      if (left <= 0) {
        ending.kind = Ending::Kind::kTimedOut;
      } else if (limits_.stop != nullptr && *limits_.stop != 0) {
        ending.kind = Ending::Kind::kInterrupted;
      } else if (poll(watched, std::size(watched), std::min(left, longest_sleep_ms)) < 0 &&
                 errno != EINTR) {
        return ErrnoFinding("", "watch a process");
      }
      ended = HasEnded(child);
      ReadInto(out_, ending.out);
      ReadInto(err_, ending.err);
    }
    return ending;
  }

  RunLimits limits_;
  Descriptor empty_input_;
  Pipe out_;
  Pipe err_;
};

}  // namespace

Result<Child> Child::Start(const std::vector<std::string>& words, const ChildOptions& options) {
  Pipe release;
  if (options.after_fork) {
    ASSIGN_OR_RETURN(release, Pipe::Open());
  }
  ASSIGN_OR_RETURN(Pipe failure, Pipe::Open());
  Child child;
  child.program_ = words[0];
  child.failure_ = std::move(failure.read_end);
  child.pid_ = fork();
  if (child.pid_ < 0) return ErrnoFinding(words[0], "start a process");
  if (child.pid_ == 0) {
    release.write_end = Descriptor();  // So that the read ends if the parent does.
    char byte = 0;
    if (options.after_fork && TEMP_FAILURE_RETRY(read(release.read_end.get(), &byte, 1)) != 1) {
      _exit(kNeverStarted);
    }
    BecomeCommand(words, options, failure.write_end.get());
  }
  if (!options.after_fork) return child;
  absl::Cleanup abandon = [pid = child.pid_] {
    kill(pid, SIGKILL);
    Reap(pid);
  };
  RETURN_IF_ERROR(options.after_fork(child.pid_));
  if (!WriteAll(release.write_end.get(), "!")) return ErrnoFinding(words[0], "start a process");
  std::move(abandon).Cancel();
  return child;
}

Status Child::AwaitExec() const {
  StartFailure report{};
  if (TEMP_FAILURE_RETRY(read(failure_.get(), &report, sizeof report)) <= 0) return {};
  return FileFinding(*report.rule, program_, report.message);
}

int ShellStatus(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

Result<Ending> RunInChild(absl::FunctionRef<void()> body, const RunLimits& limits) {
  ASSIGN_OR_RETURN(const Confinement confinement, Confinement::Make(limits));
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) return ErrnoFinding("", "start a process");
  if (child > 0) return confinement.Finish(child);
  [&]() noexcept {
    confinement.Enter();
    body();
  }();
  _exit(0);
}

Result<Ending> RunProgram(const std::vector<std::string>& words, const RunLimits& limits) {
  ASSIGN_OR_RETURN(const Confinement confinement, Confinement::Make(limits));
  const auto confine = [&] {
    confinement.Enter();
    return Status();
  };
  ASSIGN_OR_RETURN(const Child child, Child::Start(words, {.before_exec = confine}));
  Result<Ending> ending = confinement.Finish(child.pid());
  RETURN_IF_ERROR(child.AwaitExec());
  return ending;
}

}  // namespace profvet

#include "os/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>

#include "os/input_file.h"

namespace profvet::reduce {
namespace {

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;

  static Result<Pipe> Open() {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return ErrnoFinding("", "make a pipe");
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return Pipe{Descriptor(ends[0]), Descriptor(ends[1])};
  }

  void ReadInto(std::string& text) const {
    char chunk[1 << 16];
    const ssize_t got = read(read_end.get(), chunk, sizeof chunk);
    if (got > 0) text.append(chunk, std::min<size_t>(got, kLongestOutput - text.size()));
  }
};

// Collects output until the child ends. The pipes never close, since this process holds their
// write ends too, so a daemon that the child leaves behind makes no difference.
Result<Ending> Watch(pid_t child, const Pipe& out, const Pipe& err, Clock::time_point deadline,
                     const StopFlag* stop) {
  const Descriptor handle(syscall(SYS_pidfd_open, child, 0));
  if (!handle.valid()) return ErrnoFinding("", "watch a process");
  pollfd watched[] = {
      {handle.get(), POLLIN}, {out.read_end.get(), POLLIN}, {err.read_end.get(), POLLIN}};
  Ending ending;
  while (watched[0].revents == 0 && ending.kind == Ending::Kind::kExited) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0) {
      ending.kind = Ending::Kind::kTimedOut;
    } else if (stop != nullptr && *stop != 0) {
      ending.kind = Ending::Kind::kInterrupted;
    } else if (poll(watched, std::size(watched), std::min<int64_t>(left, 1000)) < 0 &&
               errno != EINTR) {
      return ErrnoFinding("", "watch a process");
    }
    out.ReadInto(ending.out);
    err.ReadInto(ending.err);
  }
  return ending;
}

}  // namespace

Result<Ending> RunInChild(absl::FunctionRef<void()> body, Clock::duration timeout,
                          const StopFlag* stop) {
  ASSIGN_OR_RETURN(const Pipe out, Pipe::Open());
  ASSIGN_OR_RETURN(const Pipe err, Pipe::Open());
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) return ErrnoFinding("", "start a process");
  setpgid(child, 0);  // In both processes, so that neither has to wait for the other.
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(out.write_end.get(), STDOUT_FILENO);
    dup2(err.write_end.get(), STDERR_FILENO);
    body();
    _exit(0);
  }
  Result<Ending> ending = Watch(child, out, err, Clock::now() + timeout, stop);
  kill(-child, SIGKILL);
  kill(child, SIGKILL);  // It may have left its group.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (!ending.ok() || ending->kind != Ending::Kind::kExited) return ending;
  if (WIFSIGNALED(status)) ending->kind = Ending::Kind::kSignalled;
  ending->code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
  return ending;
}

Result<Ending> RunProgram(const std::vector<std::string>& words, Clock::duration timeout,
                          const StopFlag* stop) {
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  ASSIGN_OR_RETURN(const Pipe failure, Pipe::Open());
  Result<Ending> ending = RunInChild(
      [&] {
        execvp(argv[0], argv.data());
        _exit(write(failure.write_end.get(), &errno, sizeof errno) < 0 ? 126 : 127);
      },
      timeout, stop);
  int reason = 0;
  if (read(failure.read_end.get(), &reason, sizeof reason) <= 0) return ending;
  errno = reason;
  return ErrnoFinding(words[0], "run");
}

}  // namespace profvet::reduce

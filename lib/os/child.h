// Child processes: starting a command, and running something that may crash or hang.

#ifndef PROFVET_OS_CHILD_H_
#define PROFVET_OS_CHILD_H_

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "os/descriptor.h"

namespace profvet {

struct ChildOptions {
  // Changes to the environment. A variable without a value is removed.
  std::map<std::string, std::optional<std::string>> environment;
  // Without it, the child gets the mask that this process began with: see os/process.h.
  std::optional<sigset_t> signal_mask;
  // Runs in the parent while the child waits. If it fails, the child ends and Start fails.
  std::function<Status(pid_t)> after_fork;
  // Runs in the child, last before exec. Of a failure, AwaitExec gives the rule and the message.
  std::function<Status()> before_exec;
};

// A command that shares this process's standard streams. The caller waits for it.
class Child {
 public:
  // The program is looked for on PATH.
  static Result<Child> Start(const std::vector<std::string>& words, const ChildOptions& options);

  pid_t pid() const { return pid_; }

  // Waits until the child has become the command or has ended. Fails if it could not become the
  // command, in which case it exits with 127. A tracer, for which the child stops on its way
  // there, calls this only once the child has ended.
  Status AwaitExec() const;

 private:
  Child() = default;

  pid_t pid_ = 0;
  std::string program_;
  Descriptor failure_;
};

// The exit status as a shell gives it, from what waitpid gives: 128 + N after signal N.
int ShellStatus(int wait_status);

using Clock = std::chrono::steady_clock;

// Set by a signal handler, to end a wait early.
using StopFlag = volatile std::sig_atomic_t;

struct RunLimits {
  Clock::duration time = std::chrono::minutes(1);
  std::optional<uint64_t> memory;  // Bytes of address space. Sanitizers need terabytes of that.
  const StopFlag* stop = nullptr;
};

// How much of each stream is kept.
inline constexpr size_t kLongestOutput = 16 << 20;

struct Ending {
  enum class Kind { kExited, kSignalled, kTimedOut, kInterrupted };

  Kind kind = Kind::kExited;
  int code = 0;  // The exit status or the signal.
  std::string out;
  std::string err;

  bool succeeded() const { return kind == Kind::kExited && code == 0; }
};

// Forks and calls `body`, with no standard input and no core file. Whatever is left of the child's
// process group at the end is killed.
Result<Ending> RunInChild(absl::FunctionRef<void()> body, const RunLimits& limits = {});

// The same for a program, which is looked for on PATH. Fails if it cannot be started.
Result<Ending> RunProgram(const std::vector<std::string>& words, const RunLimits& limits = {});

}  // namespace profvet

#endif  // PROFVET_OS_CHILD_H_

// Running something that may crash or hang, in a process of its own.

#ifndef PROFVET_OS_CHILD_H_
#define PROFVET_OS_CHILD_H_

#include <chrono>
#include <csignal>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/status.h"

namespace profvet::reduce {

using Clock = std::chrono::steady_clock;

// Set by a signal handler, to end a wait early.
using StopFlag = volatile std::sig_atomic_t;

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
Result<Ending> RunInChild(absl::FunctionRef<void()> body, Clock::duration timeout,
                          const StopFlag* stop = nullptr);

// The same for a program, which is looked for on PATH. Fails if it cannot be started.
Result<Ending> RunProgram(const std::vector<std::string>& words, Clock::duration timeout,
                          const StopFlag* stop = nullptr);

}  // namespace profvet::reduce

#endif  // PROFVET_OS_CHILD_H_

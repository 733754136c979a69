// Running something that may crash or hang, in a process of its own.

#ifndef PROFVET_REDUCE_CHILD_H_
#define PROFVET_REDUCE_CHILD_H_

#include <chrono>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/status.h"

namespace profvet::reduce {

using Clock = std::chrono::steady_clock;

// How much of each stream is kept.
inline constexpr size_t kLongestOutput = 16 << 20;

struct Ending {
  // kInterrupted: this process caught a signal while it waited.
  enum class Kind { kExited, kSignalled, kTimedOut, kInterrupted };

  Kind kind = Kind::kExited;
  int code = 0;  // The exit status or the signal.
  std::string out;
  std::string err;

  bool succeeded() const { return kind == Kind::kExited && code == 0; }
};

// Forks and calls `body`, with no standard input and no core file. Whatever is left of the child's
// process group at the end is killed.
Result<Ending> RunInChild(absl::FunctionRef<void()> body, Clock::duration timeout);

// The same for a program, which is looked for on PATH. Fails if it cannot be started.
Result<Ending> RunProgram(const std::vector<std::string>& words, Clock::duration timeout);

}  // namespace profvet::reduce

#endif  // PROFVET_REDUCE_CHILD_H_

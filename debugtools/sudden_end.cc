#include "debugtools/sudden_end.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <new>

#include "absl/strings/match.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "os/process.h"
#include "os/write_all.h"

namespace profvet {
namespace {

std::atomic<int> out_of_memory_status = kExitFailed;
std::terminate_handler usual_terminate = nullptr;

// The stack is not unwound, because Abseil's hash tables crash in their destructors after an
// exception. No cleaning up is needed: an output has no name until it is whole.
[[noreturn]] void EndForLackOfMemory() {
  static std::atomic<bool> ending = false;
  // Several threads may run out at once, and one message is enough.
  if (ending.exchange(true)) {
    for (;;) pause();
  }
  // As PrintFindings would write it, but with no memory to build it in.
  const Bytes pieces[] = {"error: cannot allocate memory [",
                          kOutOfResources.name,
                          "]\n  cause: ",
                          kOutOfResources.cause,
                          "\n  next:  ",
                          kOutOfResources.remedy,
                          "\n"};
  for (const Bytes piece : pieces) {
    if (!WriteAll(STDERR_FILENO, piece)) break;
  }
  _exit(out_of_memory_status);
}

// The standard library also throws std::bad_alloc by itself, for sizes that no heap could give.
[[noreturn]] void EndForUncaughtException() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::bad_alloc&) {
    EndForLackOfMemory();
  } catch (...) {
    usual_terminate();
  }
  usual_terminate();
  std::abort();
}

// The table of commands takes memory to build, so until then the first words have to tell.
bool LooksLikeStandIn(int argc, char** argv) {
  if (argc < 2) return false;
  const Bytes program = argv[0];
  const Bytes command = argv[1];
  return absl::StartsWith(program.substr(program.rfind('/') + 1), "llvm-") || command == "merge" ||
         command == "show" || command == "overlap" ||
         (command == "cov" && argc > 2 && Bytes(argv[2]) != "diff");
}

// Before the constructors of the program's own objects, which allocate. glibc passes the arguments.
[[gnu::constructor(101)]] void InstallOutOfMemoryHandlers(int argc, char** argv) {
  if (LooksLikeStandIn(argc, argv)) out_of_memory_status = kExitFindings;
  std::set_new_handler(EndForLackOfMemory);
  usual_terminate = std::set_terminate(EndForUncaughtException);
}

void OnBrokenPipe(int /*signal*/) {
  const int error = errno;
  pollfd output{STDOUT_FILENO};
  if (poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP)) != 0) {
    RestoreInheritedState();  // A parent that ignores SIGPIPE asks for an error instead.
    raise(SIGPIPE);
  }
  errno = error;
}

}  // namespace

void SetOutOfMemoryStatus(int status) { out_of_memory_status = status; }

void EndWhenStandardOutputCloses() {
  struct sigaction action{};
  action.sa_handler = OnBrokenPipe;
  sigaction(SIGPIPE, &action, nullptr);
}

}  // namespace profvet

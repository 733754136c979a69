// For tests that change what a whole process shares: its signals, descriptors or system calls.

#ifndef PROFVET_TESTS_UNIT_OS_IN_CHILD_H_
#define PROFVET_TESTS_UNIT_OS_IN_CHILD_H_

#include <unistd.h>

#include <string>

#include "os/child.h"
#include "os/write_all.h"
#include "tests/support/results.h"

namespace profvet {

// What `body` returns in a child process, followed by what that wrote to standard error.
inline std::string AnswerOfChild(absl::FunctionRef<std::string()> body) {
  const Ending ending = Must(RunInChild([&] { _exit(WriteAll(STDOUT_FILENO, body()) ? 0 : 1); }));
  return ending.out + ending.err + (ending.succeeded() ? "" : " (the child failed)");
}

}  // namespace profvet

#endif  // PROFVET_TESTS_UNIT_OS_IN_CHILD_H_

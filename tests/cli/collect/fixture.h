// A workspace with an instrumented program, `worker`, and shell functions for testing `collect`.

#ifndef PROFVET_TESTS_CLI_COLLECT_FIXTURE_H_
#define PROFVET_TESTS_CLI_COLLECT_FIXTURE_H_

#include <gtest/gtest.h>

#include <string>

#include "tests/support/workspace.h"

namespace profvet::collect {

class Collect : public ::testing::Test, public Workspace {
 protected:
  using Workspace::Run;

  void SetUp() override {
    Write("helpers.sh", R"sh(
      build() { clang-22 "$@" "$SOURCE/tests/cli/collect/worker.c" -o worker; }
      calls() { llvm-profdata-22 show --function=Work out | sed -n 's/.*Function count: //p'; }
      await() { for _ in {1..3000}; do eval "$1" && return; sleep 0.02; done; return 99; }
      counted() { [[ $(sed -n 's/^files //p' out.collect/state 2>/dev/null) -ge $1 ]]; }
      export -f await counted
    )sh");
    Do("build -fprofile-instr-generate");
  }

  std::string Do(const std::string& script) const { return Must(". ./helpers.sh\n" + script); }
  Outcome Try(const std::string& script) const { return Run(". ./helpers.sh\n" + script); }
};

}  // namespace profvet::collect

#endif  // PROFVET_TESTS_CLI_COLLECT_FIXTURE_H_

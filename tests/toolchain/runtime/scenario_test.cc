// corpus/scenarios, linked with this runtime.

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "os/input_file.h"
#include "tests/support/results.h"
#include "tests/toolchain/runtime/harness.h"

namespace profvet {
namespace {

struct ScenarioCase {
  std::string name;
  std::string pattern;  // Empty for the table's.
};

std::vector<ScenarioCase> ScenarioCases() {
  std::vector<ScenarioCase> cases;
  for (const char* name :
       {"fork_no_reset", "fork_pid_pattern", "lib_fork_reset", "write_twice", "late_destructor",
        "chdir_relative", "pdeathsig_term", "killed_mid_write", "no_space",
        "continuous_no_relocation", "continuous_fork_rename"}) {
    cases.push_back({name});
  }
  for (const char* name : {"fork_child_exit", "fork_errors_cancel", "exit_immediate", "exec_self",
                           "child_sigkill", "child_abort", "short_write"}) {
    cases.push_back({name, "p-%c%m.profraw"});
  }
  const std::string table = Must(ReadFile(SourceRoot() + "/corpus/scenarios/scenarios.tsv"));
  for (const absl::string_view row : absl::StrSplit(table, '\n')) {
    if (absl::StartsWith(row, "ok_")) cases.push_back({std::string(row.substr(0, row.find('\t')))});
  }
  return cases;
}

class ScenarioTest : public RuntimeTest, public testing::WithParamInterface<ScenarioCase> {};

TEST_P(ScenarioTest, GivesTheTrueCount) {
  const auto& [name, pattern] = GetParam();
  const std::string start = "run=$SOURCE/corpus/scenarios/run name=" + name + "\n";
  const Outcome outcome = Run(start + "ulimit -c 0; $run build $name $RUNTIME\nPATTERN=" + pattern +
                              " $run exec $name\n$run count");
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, Must(start + "$run field $name 4"));
  if (absl::StartsWith(name, "ok_")) {
    EXPECT_EQ(outcome.err, "");
  }
}

INSTANTIATE_TEST_SUITE_P(Corpus, ScenarioTest, testing::ValuesIn(ScenarioCases()),
                         [](const auto& it) { return it.param.name; });

}  // namespace
}  // namespace profvet

// Every program of corpus/scenarios gets the answer in audit.tsv.

#include <gmock/gmock.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "os/input_file.h"
#include "tests/support/results.h"
#include "tests/toolchain/audit/audited.h"

namespace profvet::audit {
namespace {

using Row = std::vector<std::string>;

std::vector<Row> ScenarioTable(const std::string& name) {
  const std::string text = Must(ReadFile(SourceRoot() + "/corpus/scenarios/" + name));
  std::vector<Row> rows;
  for (const Bytes line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    rows.push_back(absl::StrSplit(line, '\t'));
  }
  rows.erase(rows.begin());
  return rows;
}

struct ScenarioRun {
  std::string name;
  int clang;
  std::string findings;
  std::string true_calls;  // Empty if snapshots cannot give it.
};

void PrintTo(const ScenarioRun& run, std::ostream* stream) { *stream << run.name; }

std::vector<ScenarioRun> ScenarioRuns() {
  const std::vector<Row> scenarios = ScenarioTable("scenarios.tsv");
  const std::vector<Row> answers = ScenarioTable("audit.tsv");
  std::vector<ScenarioRun> runs;
  for (const int clang : {14, 19, 22}) {
    for (size_t i = 0; i < scenarios.size(); ++i) {
      const Row& answer = answers.at(i);
      if (answer[0] != scenarios[i][0]) throw std::runtime_error("the tables differ in order");
      runs.push_back({answer[0], clang, answer[1], answer[2] == "yes" ? scenarios[i][3] : ""});
    }
  }
  return runs;
}

class ScenarioTest : public AuditedTest, public testing::WithParamInterface<ScenarioRun> {};

TEST_P(ScenarioTest, GetsItsRuleAndProcessAndTrueCount) {
  const ScenarioRun& run = GetParam();
  const std::string script = "$SOURCE/corpus/scenarios/run ";
  workspace_.Must(absl::StrCat("CC=clang-", run.clang, " ", script, "build ", run.name));
  EXPECT_EQ(Findings(absl::StrCat(script, "exec ", run.name, " ", kAudit)), run.findings)
      << outcome_;
  if (absl::StartsWith(run.name, "ok_")) {
    EXPECT_EQ(outcome_.status, 0);
  }
  if (run.true_calls.empty()) return;
  // By the compiler's own tool, which must accept the file.
  EXPECT_EQ(workspace_.Must(
                absl::StrCat("PROFDATA=llvm-profdata-", run.clang, " ", script, "calls recovered")),
            run.true_calls + "\n");
}

INSTANTIATE_TEST_SUITE_P(Corpus, ScenarioTest, testing::ValuesIn(ScenarioRuns()),
                         [](const testing::TestParamInfo<ScenarioRun>& info) {
                           return absl::StrCat(info.param.name, "_clang", info.param.clang);
                         });

TEST(ReproScript, ShowsTheStockAnswerAndThenTheAudits) {
  const std::string shown =
      Workspace().Must("PROFVET=$BUILD/bin/profvet $SOURCE/scripts/repro fork_no_reset");
  EXPECT_THAT(shown, testing::ContainsRegex(
                         "on file: 211 .true: 111.*doubled 100 calls of work.*recovered: 111 "));
}

struct BuildVariant {
  const char* name;
  const char* environment;
  const char* scenario;
  const char* flags;
  const char* findings;
  int64_t recovered;
};

void PrintTo(const BuildVariant& variant, std::ostream* stream) { *stream << variant.name; }

constexpr char kIr[] = "INSTRUMENT=-fprofile-generate";
constexpr char kOneByte[] = "INSTRUMENT='-fprofile-generate -mllvm -pgo-block-coverage'";
constexpr char kTemporal[] =
    "PATTERN=p.profraw INSTRUMENT='-fprofile-generate -mllvm -pgo-temporal-instrumentation'";

constexpr BuildVariant kBuildVariants[] = {
    {"Static", "", "fork_errors_cancel", "-static", "doubled-by-fork:2 lost-to-exit:3", 30},
    {"StaticLateDestructor", "", "late_destructor", "-static", "warning:earned-after-exit-write:1",
     110},
    {"NotPie", "", "write_twice", "-no-pie -fno-pic", "doubled-by-rewrite:1", 111},
    {"LldWithGc", "", "lib_fork_reset", "-fuse-ld=lld -Wl,--gc-sections", "doubled-by-fork:2", 111},
    {"StrippedReset", "", "ok_fork_reset", "-s", "warning:not-audited:1", 111},
    {"StrippedResetUnseen", "", "reset_unwritten", "-s", "warning:not-audited:1", 10},
    {"StrippedDump", "", "dump_then_work", "-s", "earned-after-dump:1 warning:not-audited:1", 110},
    {"StrippedLibrary", "", "lib_fork_reset", "-s", "doubled-by-fork:2 warning:not-audited:1", 111},
    {"StrippedDlclose", "", "ok_dlopen_dlclose", "-s", "warning:not-audited:1", 110},
    {"StrippedStatic", "", "no_space", "-s -static", "warning:not-audited:1 write-failed:2", 110},
    {"StrippedClang14", "CC=clang-14", "child_abort", "-s",
     "lost-to-signal:2 warning:not-audited:1", 110},
    {"Clang13", "CC=clang-13", "fork_no_reset", "", "doubled-by-fork:2", 111},
    {"Clang16", "CC=clang-16", "ok_continuous_kill", "", "-", 110},
    {"IrDoubled", kIr, "fork_no_reset", "", "doubled-by-fork:2", 111},
    {"IrExec", kIr, "ok_fork_exec", "", "-", 110},
    {"IrLoopOfForks", kIr, "ok_pool_16", "", "-", 1600},
    {"IrStripped", kIr, "child_sigkill", "-s", "lost-to-signal:2 warning:not-audited:1", 110},
    {"OneByteLost", kOneByte, "exit_immediate", "", "lost-to-exit:1", 1},
    {"OneByteCannotDouble", kOneByte, "fork_no_reset", "", "-", 1},
    {"Temporal", kTemporal, "fork_child_exit", "", "lost-to-exit:2", 111},
    {"AddressSanitizer", "", "ok_fork_reset", "-fsanitize=address", "-", 111},
};

class BuildVariantTest : public AuditedTest, public testing::WithParamInterface<BuildVariant> {};

TEST_P(BuildVariantTest, GetsTheAnswerOfItsKind) {
  const BuildVariant& variant = GetParam();
  EXPECT_EQ(
      Findings(absl::StrCat("export CC=clang-22 ", variant.environment,
                            "\nrun=$SOURCE/corpus/scenarios/run\n$run build ", variant.scenario,
                            " ", variant.flags, "\n$run exec ", variant.scenario, " ", kAudit)),
      variant.findings)
      << outcome_;
  EXPECT_EQ(Recovered(), variant.recovered);
  const bool is_ir = absl::StrContains(variant.environment, "-fprofile-generate");
  EXPECT_EQ(absl::StrContains(workspace_.Must("llvm-profdata-22 show recovered"), "level: IR"),
            is_ir);
}

INSTANTIATE_TEST_SUITE_P(Corpus, BuildVariantTest, testing::ValuesIn(kBuildVariants),
                         [](const testing::TestParamInfo<BuildVariant>& info) {
                           return info.param.name;
                         });

}  // namespace
}  // namespace profvet::audit

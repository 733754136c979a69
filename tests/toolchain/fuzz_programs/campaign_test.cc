// `profvet fuzz --compiler` on the stock runtime, on broken ones, and on profvet's own parts.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "tests/support/workspace.h"

namespace profvet {
namespace {

using testing::HasSubstr;

class CompilerFuzz : public testing::Test, public Workspace {
 protected:
  using Workspace::Run;

  static constexpr char kOurRuntime[] =
      " --link-flags=\"$(profvet flags runtime --compiler clang-22)\"";

  Outcome Fuzz(const std::string& options) const {
    return Run("profvet fuzz --compiler clang-22 --seed 1 -j 2 -o found " + options);
  }

  // Returns the summary.
  std::string ExpectNothing(const std::string& options) const {
    const Outcome outcome = Fuzz("--namespaces --timeout 60 " + options);
    EXPECT_EQ(outcome.status, 0) << outcome << Run("cat found/*/report.txt").out;
    EXPECT_THAT(Read("found/findings.json"), HasSubstr("mapped, in namespaces"));
    return outcome.out;
  }
};

TEST_F(CompilerFuzz, FindsMinimisesAndExplainsTheStockRuntimesDoublingAtFork) {
  // Only new findings are minimised.
  Write("known.json", R"({"version": 1, "findings": [
      {"kind": "doubled", "cause": "a second write repeats counts"},
      {"kind": "doubled", "cause": "there are more counts than calls"}]})");
  const Outcome outcome = Fuzz(
      "--runs 120 --shrink-seconds 600 --baseline known.json "
      "--allow crash,hang,lost,unreadable");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("new doubled: counts from before a fork"));
  EXPECT_THAT(outcome.err, HasSubstr("%c does not work with plain front-end"));

  Must("mv \"$(dirname \"$(grep -l '^doubled: counts from before' found/*/report.txt)\")\" it");
  EXPECT_EQ(Must("grep -vE '^(keeper|set) ' it/program.txt | awk '{ print $1 }'"), "count\nfork\n");
  EXPECT_THAT(Read("it/report.txt"), HasSubstr("[doubled-by-fork]"));
  const Outcome replay = Run("PATH=/usr/bin:/bin it/reproduce.sh");
  EXPECT_EQ(replay.status, 1) << replay;
  EXPECT_THAT(replay.out, HasSubstr(": 2 on file, expected 1\n"));
  // Without the fork, the same command passes.
  Must("sed -i /^fork/d it/program.txt && TRIES=2 it/reproduce.sh");
}

TEST_F(CompilerFuzz, FindsEachKindOfFaultInAThirdPartysRuntime) {
  Write("faults.c", R"(
    #include <stdio.h>
    #include <stdlib.h>
    int __wrap___llvm_profile_write_file(void) { return 0; }
    void __wrap___llvm_profile_reset_counters(void) {}
    int __wrap___llvm_profile_dump(void) { abort(); }
    void __wrap___llvm_profile_set_filename(const char* name) {
      FILE* file = fopen("kept/junk", "w");
      fputs(name, file);
      fclose(file);
    })");
  Must("clang-22 -fPIC -c faults.c");
  const Outcome outcome =
      Fuzz("--runs 200 --shrink-seconds 0" + std::string(kOurRuntime) +
           "\" faults.o $(echo "
           "-Wl,--wrap=__llvm_profile_{write_file,reset_counters,dump,set_filename})\"");
  EXPECT_EQ(outcome.status, 1) << outcome;
  for (const char* finding : {"lost: counts are missing", "doubled: counts survive a reset",
                              "crash: Aborted in dump", "unreadable: a file is damaged"}) {
    EXPECT_THAT(outcome.out, HasSubstr(finding));
  }
}

TEST_F(CompilerFuzz, FindsNothingInOurRuntime) {
  ExpectNothing("--runs 200" + std::string(kOurRuntime));
}

TEST_F(CompilerFuzz, FindsNothingInTheAuditsRecovery) {
  // The stock runtime hangs in a few programs, whose counts must be recovered all the same.
  const std::string summary = ExpectNothing("--check=recover --runs 60 --timeout 3");
  // An audit that always pleaded "not audited" would pass too.
  const int excused =
      std::stoi(Must("jq '[.activities | to_entries[] | select(.key | test(\"inexact\"))"
                     ".value] | add // 0' found/findings.json"));
  EXPECT_LT(excused, 3);
  EXPECT_EQ(summary.find("; " + std::to_string(excused) + " run") != summary.npos, excused > 0)
      << summary;
}

TEST_F(CompilerFuzz, FindsNothingInCollect) {
  ExpectNothing("--check=collect --runs 40" + std::string(kOurRuntime));
}

TEST_F(CompilerFuzz, FindsNothingInTheXrayLogger) { ExpectNothing("--check=fdr --runs 80"); }

TEST_F(CompilerFuzz, SaysWhyItCannotStart) {
  const std::pair<const char*, const char*> cases[] = {
      {"--compiler no-such-compiler", "not found"},
      {"--compiler clang-22 --link-flags=-noprofilelib", "undefined reference"},
      {"--compiler clang-22 --check=all", "recover"},
      {"--compiler clang-22 --check=recover --link-flags=-s --runs 1", "cannot be audited"},
      {"--link-flags=-lm", "needs --compiler"}};
  for (const auto& [options, message] : cases) {
    const Outcome outcome = Run(std::string("profvet fuzz ") + options);
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace profvet

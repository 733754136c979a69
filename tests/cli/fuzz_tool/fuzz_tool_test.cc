// `profvet fuzz --tool` on profvet's own stand-ins, as they are and with a fault wrapped around
// them.

#include <gmock/gmock.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

// A sanitizer build of the stand-ins cannot run under a limit on its address space.
constexpr char kFuzz[] = "profvet fuzz --max-memory=0 --timeout=600 --seed=1 -j2 ";

class FuzzTool : public ::testing::Test, public Workspace {
 protected:
  using Workspace::Run;

  // Makes ./llvm-xray: `before`, then profvet's xray command, then `after`. The probe's logs, which
  // have at most 288 bytes, get a true answer.
  void WriteXray(const std::string& before, const std::string& after = "") const {
    Write("llvm-xray",
          "#!/bin/sh\n"
          "[ -f 1.xray ] && [ $(wc -c <1.xray) -gt 288 ] || exec profvet xray \"$@\"\n" +
              before + "\nprofvet xray \"$@\" || exit\n" + after + "\n");
    Must("chmod +x llvm-xray");
  }

  Outcome FuzzXray(const std::string& options, int runs = 24) const {
    return Run(
        absl::StrCat(kFuzz, "--tool ./llvm-xray --shrink-seconds 0 --runs ", runs, " ", options));
  }
};

TEST_F(FuzzTool, FindsNothingInTheStandIns) {
  Must("ln -s $BUILD/libexec/profvet own");
  WriteXray("");
  for (const std::string tool : {"own/llvm-profdata --runs 80", "own/llvm-cov --runs 20",
                                 "own/llvm-profgen --runs 20", "./llvm-xray --runs 20"}) {
    EXPECT_THAT(Must(kFuzz + ("--tool " + tool)), EndsWith(" runs from seed 1: 0 new findings\n"));
  }
}

TEST_F(FuzzTool, ACrashGetsAFolderThatReproducesIt) {
  WriteXray(R"(echo '4  lib.so 0x7f3a void llvm::Log<int>::read(char) + 12' >&2; kill -SEGV $$)");
  const Outcome outcome =
      Run(kFuzz + std::string("--tool ./llvm-xray --runs 1 --shrink-seconds 3000 -o 'a b' --json"));
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_EQ(outcome.out, Read("a b/findings.json"));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("\"cause\": \"SIGSEGV in llvm::Log::read, on a"),
                                 HasSubstr("\"minimised\": true")));
  EXPECT_EQ(Run("'a b'/crash-*/reproduce.sh").status, 139);
  EXPECT_THAT(Must("cat 'a b'/crash-*/report.txt"),
              AllOf(HasSubstr("1.xray (296 bytes)"), HasSubstr("Log<int>::read(char) + 12")));
}

TEST_F(FuzzTool, TellsEachKindOfDefect) {
  const struct {
    const char* before;
    const char* after;
    const char* line;
    int runs = 24;
  } faults[] = {
      {"kill -XCPU $$", "", "new hang: `convert`, on an FDR log"},
      {"echo '==1==ERROR: AddressSanitizer: heap-use-after-free on 0x12' >&2; exit 1", "",
       "new crash: Sanitizer: heap-use-after-free in `convert`"},
      {"echo \"no 'such' thing at 12\" >&2; exit 1", "",
       "new valid-refused: an FDR log: no '...' thing at N ("},
      {"", "[ ! -f out ] || sed -i 's/tsc: 1/tsc: 2/' out",
       "new wrong-content: an FDR log: wrong events"},
      // Only some runs ask for accounts, and on some logs an erratum would explain wrong ones.
      {"", "[ $1 != account ] || sed -i '2s/,/,1/' out", " log: wrong accounts", 100},
      {"profvet xray \"$@\" 2>/dev/null; exit 0", "", "new corrupt-accepted: an FDR log: "}};
  for (const auto& [before, after, line, runs] : faults) {
    WriteXray(before, after);
    const Outcome outcome = FuzzXray("", runs);
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr(line));
  }
}

TEST_F(FuzzTool, AVersionThatAlwaysCrashesIsNotTakenForAnUnsupportedOne) {
  Write("llvm-xray", R"sh(#!/bin/sh
    [ "$(od -An -N1 -tu1 1.xray)" -ne 5 ] || kill -SEGV $$
    exec profvet xray "$@")sh");
  Must("chmod +x llvm-xray");
  const Outcome outcome = FuzzXray("");
  EXPECT_THAT(outcome.err, HasSubstr("FDR logs of versions {1 2 3 4 5}"));
  EXPECT_THAT(outcome.out, HasSubstr("new crash: SIGSEGV in `convert`, on an FDR log"));
}

TEST_F(FuzzTool, NoticesAnLlvmProfdataThatIgnoresWeights) {
  Write("llvm-profdata", "#!/bin/bash\nexec profvet \"${@/#--weighted-input=*,/}\"\n");
  Must("chmod +x llvm-profdata");
  EXPECT_THAT(Run(kFuzz + std::string("--tool ./llvm-profdata --runs 60 --shrink-seconds 0")).out,
              AllOf(HasSubstr("profile: wrong counters"), HasSubstr("sample profile: wrong ")));
}

TEST_F(FuzzTool, TheSameSeedGivesTheSameReportOnAnyNumberOfThreads) {
  WriteXray("[ $1 != convert ] || kill -ABRT $$");
  EXPECT_EQ(FuzzXray("--json -j1").out, FuzzXray("--json -j3").out);
  EXPECT_NE(FuzzXray("").out, FuzzXray("--seed 2").out);
}

TEST_F(FuzzTool, ABaselineFailsOnlyOnWhatIsNewAndForgetsNothing) {
  WriteXray("kill -ABRT $$");
  ASSERT_EQ(FuzzXray("-o first").status, 1);
  const Outcome same = FuzzXray("-o second --baseline first/findings.json");
  EXPECT_EQ(same.status, 0) << same;
  EXPECT_THAT(same.out, HasSubstr("known crash: SIGABRT in `convert`"));
  EXPECT_EQ(Must("ls second"), "findings.json\n");

  EXPECT_THAT(FuzzXray("-o second --baseline second/findings.json").err,
              HasSubstr("need different files"));

  WriteXray("kill -BUS $$");
  EXPECT_EQ(FuzzXray("-o third --baseline second/findings.json").status, 1);
  WriteXray("kill -ABRT $$");
  EXPECT_EQ(FuzzXray("-o fourth --baseline third/findings.json").status, 0);
}

TEST_F(FuzzTool, WhatWasOnlyAllowedDoesNotEnterTheBaseline) {
  WriteXray("kill -ABRT $$");
  const Outcome allowed = FuzzXray("-o first --allow hang,crash");
  EXPECT_EQ(allowed.status, 0) << allowed;
  EXPECT_THAT(allowed.out, HasSubstr("allowed crash: "));
  EXPECT_EQ(FuzzXray("--allow errata --baseline first/findings.json").status, 1);
}

TEST_F(FuzzTool, AnInterruptedSearchIsNotClean) {
  WriteXray("kill -TERM $PPID");
  const Outcome outcome = Run("TMPDIR=$PWD " + (kFuzz + std::string("--tool ./llvm-xray")));
  EXPECT_EQ(outcome.status, 2) << outcome;
  EXPECT_THAT(outcome.out, EndsWith("0 new findings; interrupted\n"));
  EXPECT_THAT(Must("ls"), Not(HasSubstr("profvet-fuzz.")));
}

TEST_F(FuzzTool, AnIgnoredHangupStaysIgnored) {
  WriteXray("kill -HUP $PPID");
  EXPECT_THAT(Must("nohup " + (kFuzz + std::string("--tool ./llvm-xray --runs 4"))),
              EndsWith("4 runs from seed 1: 0 new findings\n"));
}

TEST_F(FuzzTool, ARunThatFailsKeepsTheFindingsBeforeIt) {
  for (const std::string failure : {"exit 126", "exit 127", "rm -r \"$PWD\"; exit 1"}) {
    Must("rm -rf seen profvet-findings");
    Write("profvet-findings/findings.json", "older");
    WriteXray("mkdir \"${0%/*}/seen\" && kill -ABRT $$; " + failure);
    const Outcome outcome = FuzzXray("-j1");
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(failure[0] == 'e' ? "could not run" : "[io-error]"));
    EXPECT_THAT(Read("profvet-findings/findings.json"),
                AllOf(HasSubstr("SIGABRT"), HasSubstr("\"interrupted\": true")));
    EXPECT_THAT(Must("cat profvet-findings/crash-*/report.txt"), HasSubstr("SIGABRT"));
  }
}

TEST_F(FuzzTool, RefusesAToolThatWritesNothing) {
  for (const std::string tool : {"profdata", "xray", "cov", "profgen"}) {
    Must("ln -s /bin/true llvm-" + tool);
    const Outcome outcome = Run(kFuzz + ("--runs 1 --tool ./llvm-" + tool));
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("valid files that were tried: it wrote no output"));
  }
}

TEST_F(FuzzTool, AFailureOfProfvetsOwnSideIsNotClean) {
  for (const std::string tool : {"llvm-profgen", "llvm-cov", "llvm-profdata"}) {
    // The inputs that profvet reads after the tool are gone by then.
    Write(tool, "#!/bin/sh\n\"$BUILD/libexec/profvet/${0##*/}\" \"$@\" && rm -f app 1.prof\n");
    const Outcome outcome = Run("chmod +x llvm-*; " + (kFuzz + ("--runs 60 --tool ./" + tool)));
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("[io-error]"));
  }
}

TEST_F(FuzzTool, AnUnknownVersionIsNotCalledOld) {
  Write("llvm-profgen", R"(#!/bin/sh
    [ "$1" != --version ] || exec echo GPL version 3
    exec "$BUILD/libexec/profvet/llvm-profgen" "$@")");
  Must("chmod +x llvm-profgen");
  EXPECT_THAT(Run(kFuzz + std::string("--runs 1 --tool ./llvm-profgen")).err,
              AllOf(HasSubstr("names no LLVM version"), Not(HasSubstr("older"))));
}

TEST_F(FuzzTool, SaysWhyItCannotStart) {
  WriteXray("");
  Write("cut.json", R"({"version": 1, "findings": [)");
  Write("later.json", R"({"version": 2, "findings": []})");
  Write("odd.json", R"({"version": 1, "findings": [{"kind": 3}]})");
  const std::pair<std::string, std::string> cases[] = {
      {"", "give --tool PROGRAM"},
      {"--tool true", "its name does not say which tool it is"},
      {"--tool ./no-llvm-profdata", "no-llvm-profdata (exit status 127): "},
      {"--tool ./llvm-xray --runs 0", "must be at least 1"},
      {"--tool ./llvm-xray --allow crashes", "Give one of: crash, hang,"},
      {"--tool ./llvm-xray -o cut.json", "cut.json: cannot make a folder"},
      {"--tool ./llvm-xray --baseline cut.json",
       "cut.json: the baseline is not valid JSON: parse error at line 1"},
      {"--tool ./llvm-xray --baseline later.json", "\"version\" is not 1"},
      {"--tool ./llvm-xray --baseline odd.json", "finding 1 lacks a \"kind\""}};
  for (const auto& [options, message] : cases) {
    const Outcome outcome = Run(kFuzz + options);
    EXPECT_EQ(outcome.status, 2) << options;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace profvet

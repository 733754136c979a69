// No output replaces an input or another output.

#include <gmock/gmock.h>

#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

constexpr char kProfile[] = "work\n1\n1\n5\n";
constexpr char kReplacesInput[] = "the output is one of the inputs";

class OutputGuard : public ::testing::Test, public Workspace {
 protected:
  using Workspace::Run;

  OutputGuard() { Write("in", kProfile); }

  void ExpectRefused(const std::string& script, const std::string& complaint,
                     const std::string& file = "in") const {
    const std::string before = Read(file);
    const Outcome outcome = Run(script);
    EXPECT_NE(outcome.status, 0) << script;
    EXPECT_THAT(outcome.err, ContainsRegex(complaint)) << script;
    EXPECT_EQ(Read(file), before) << script;
  }

  std::vector<std::string> Lines(const std::string& script) const {
    return absl::StrSplit(Must(script), '\n', absl::SkipEmpty());
  }
};

// The commands and options come from the help, so a new command is tested without a change here. A
// new option fails the test until it is listed, unless its value has the name of what is no path.
TEST_F(OutputGuard, CoversEveryPathOfEveryCommand) {
  const std::set<std::string> no_paths = {
      "BYTES", "CC",     "COLUMN", "FORMAT",   "FRAMES",  "K",    "LAYOUT", "LEVEL", "MIB",
      "MODE",  "N",      "NAME",   "ORDER",    "PERCENT", "PPM",  "REGEX",  "RULE",  "SECONDS",
      "TEXT",  "TRIPLE", "WEIGHT", "HIGH,LOW", "HOW",     "WHAT", "FLAGS",  "RATIO"};
  // The last two only say how the paths in a program are spelled.
  const std::set<std::string> name_no_file = {"--detailed-summary-cutoffs", "--compilation-dir",
                                              "--path-equivalence"};
  const std::set<std::string> written = {"--output", "--report",         "--recover",   "--log",
                                         "--index",  "--write-baseline", "--output-dir"};
  const std::set<std::string> not_replaced = {"--baseline",
                                              "--binary",
                                              "--binary-file",
                                              "--debug-info",
                                              "--folder",
                                              "--from-log",
                                              "--inbox",
                                              "--input-files",
                                              "--instr_map",
                                              "--module",
                                              "--names-from",
                                              "--prof-sym-list",
                                              "--profiled-binary",
                                              "--remapping-file",
                                              "--sibling",
                                              "--supplement-instr-with-sample",
                                              "--tool",
                                              "--weighted-input",
                                              "--debug-binary",
                                              "--llvm-sample-profile",
                                              "--perfdata",
                                              "--perfscript",
                                              "--unsymbolized-profile",
                                              "--debug-file-directory",
                                              "--instr-profile",
                                              "--name-allowlist",
                                              "--object",
                                              "--sources"};
  int pairs = 0;
  for (const std::string& command :
       Lines(R"(profvet --help | sed -nE 's/^  ([a-z]+( [a-z-]+)?) +[A-Z].*/\1/p')")) {
    const std::string help = "profvet " + command + " --help";
    std::vector<std::string> outputs;
    std::vector<std::string> others;
    for (const std::string& spelling :
         Lines(help + R"( | sed -nE 's/^  (-[a-z-]+, )?(--[a-z0-9_-]+=[A-Z,]+).*/\2/p')")) {
      const std::pair<std::string, std::string> option = absl::StrSplit(spelling, '=');
      if (no_paths.contains(option.second) || name_no_file.contains(option.first)) continue;
      EXPECT_TRUE(written.contains(option.first) || not_replaced.contains(option.first))
          << command << " " << spelling << ": mark it with Reads or Writes, and list it above";
      (written.contains(option.first) ? outputs : others)
          .push_back(option.first + (option.second == "W,FILE" ? "=2,./in" : "=./in"));
    }
    const std::string usage = Must(help + " | grep ^Usage");
    if (absl::StrContains(usage, "COMMAND")) others.emplace_back("-- ./in");
    if (testing::Matches(ContainsRegex("PATH|LOG|BASE|\\] FILE"))(usage))
      others.emplace_back("./in");
    for (const std::string& output : outputs) {
      const bool may_update = absl::StartsWith(command, "merge") && output == "--output=./in";
      for (const auto& list : {outputs, others}) {
        for (const std::string& other : list) {
          const bool is_profile = other == "./in" || absl::StrContains(other, "=2,");
          if (other == output || (may_update && is_profile)) continue;
          ExpectRefused(absl::StrCat("profvet ", command, " ", output, " ", other),
                        "need different files|must lie outside");
          ++pairs;
        }
      }
    }
  }
  EXPECT_GE(pairs, 60);
}

TEST_F(OutputGuard, KnowsAnInputByAnyName) {
  Must(
      "ln in hard; ln -s in soft; mkdir -p runs/deep; ln -s ../../in runs/deep/link; ln -s . here");
  Write("list", "3,runs\n");
  for (const char* words :
       {"in --report hard", "in --report soft", "soft --report here/in", "runs --report in",
        "-f list --report in", "-f - --report in <list", "- --report in <in",
        "/dev/fd/3 --report in 3<in", "in --report /dev/fd/3 3>>in"}) {
    ExpectRefused(absl::StrCat("profvet merge -o out ", words), kReplacesInput);
    EXPECT_FALSE(Exists("out"));
  }
  ExpectRefused("profvet show in >>in", kReplacesInput);
}

TEST_F(OutputGuard, SparesListAndResponseFiles) {
  Write("list", "in\n");
  Write("outer", "@inner");
  Write("inner", "in");
  ExpectRefused("profvet merge -f list -o list", kReplacesInput, "list");
  ExpectRefused("profvet merge @outer -o inner", kReplacesInput, "inner");
  ExpectRefused("profvet show @outer -o outer", kReplacesInput, "outer");
}

TEST_F(OutputGuard, SparesWhatACommandRuns) {
  Write("bin/tests", "#!/bin/sh\ntouch ran\n");
  Write("script.sh", "touch ran\n");
  Must("chmod +x bin/tests; cp /bin/true library.so");
  for (const std::string start : {"audit --log", "collect -o", "reduce in -o"}) {
    const std::string profvet = "PATH=$PWD/bin:$PATH profvet " + start;
    ExpectRefused(profvet + " bin/tests -- tests {}", kReplacesInput, "bin/tests");
    ExpectRefused(profvet + " bin/tests -- env tests {}", kReplacesInput, "bin/tests");
    ExpectRefused(profvet + " script.sh -- sh script.sh {}", kReplacesInput, "script.sh");
  }
  ExpectRefused("profvet audit --report library.so -- touch ran", "a library", "library.so");
  ExpectRefused("profvet salvage --binary /bin/true in -o library.so", "a library", "library.so");
  EXPECT_FALSE(Exists("ran"));
}

TEST_F(OutputGuard, KeepsApartOutputsThatDoNotExistYet) {
  Must("ln -s new dangling; ln -s . here");
  for (const char* words :
       {"-o new --report ./new", "-o new --report dangling", "-o here/new --report new",
        "--text --report -", "--text --report /dev/stdout | cat"}) {
    ExpectRefused(absl::StrCat("profvet merge in ", words), "two outputs are the same");
  }
  for (const char* words : {"-o new --report new.collect/report", "-o new --folder .",
                            "-o here/state/new --folder state/"}) {
    ExpectRefused(absl::StrCat("profvet collect ", words, " -- true"), "outside --folder");
  }
  EXPECT_FALSE(Exists("new"));
}

TEST_F(OutputGuard, AllowsTheReportOfAnEarlierRunInAFolderOfInputs) {
  const std::string merge = "profvet merge --failure-mode=all runs -o out --report runs/report";
  Must("mkdir runs; cp in runs; " + merge + "; " + merge);
  ExpectRefused(merge + " runs/report", kReplacesInput, "runs/report");
  ExpectRefused(merge + " --report runs/in", kReplacesInput, "runs/in");
}

TEST_F(OutputGuard, AllowsStandardErrorToBeJoinedToStandardOutput) {
  for (const std::string joined : {">log 2>&1", "2>&1 | cat >log"}) {
    Must("profvet merge in --text --report /dev/stderr " + joined);
    EXPECT_THAT(Read("log"), ContainsRegex("work.*\"version\"")) << joined;
  }
}

TEST_F(OutputGuard, AllowsWhatDestroysNothing) {
  Must("mkdir runs; profvet merge in -o runs/sum; profvet merge runs in -o runs/sum");
  Must("echo runs/sum | profvet merge -f - in -o runs/sum");
  EXPECT_THAT(Must("profvet show --counts --all-functions runs/sum"), HasSubstr("count: 15"));
  Must("profvet merge in -o /dev/null --report /dev/null");
  Must("profvet merge in -o out --report in --report report");
  Must("profvet audit --log - --report - -- true | cat");
  Must("touch log man; profvet audit --log log -- echo log; profvet generate man -o man");
  EXPECT_EQ(Read("in"), kProfile);
}

}  // namespace
}  // namespace profvet

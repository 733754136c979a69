// `profvet fuzz --tool` on LLVM's own tools, and the defects that docs/llvm-defects.md lists.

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

using ::testing::HasSubstr;
using ::testing::Not;

class FuzzLlvm : public ::testing::Test, public Workspace {
 protected:
  using Workspace::Run;

  Outcome Fuzz(const std::string& options) const {
    return Run("profvet fuzz --seed 1 -j2 --shrink-seconds 0 " + options);
  }
};

TEST_F(FuzzLlvm, FindsACrashOfLlvmProfdataThatNeedsNoProfvet) {
  const Outcome outcome =
      Fuzz("--tool llvm-profdata-22 --runs 100 --allow errata,corrupt-accepted");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("new crash: SIGSEGV in llvm::"));
  EXPECT_THAT(Must("for script in profvet-findings/crash-*/reproduce.sh; do\n"
                   "  PATH=/usr/bin:/bin LLVM_DISABLE_SYMBOLIZATION=1 $script || echo $?\n"
                   "done"),
              HasSubstr("139\n"));
}

// If this fails, either profvet's idea of LLVM's answers or an erratum's predicate is wrong.
TEST_F(FuzzLlvm, EachWrongAnswerToAValidFileIsALabelledErratum) {
  for (const std::string tool : {"profdata-22 --runs 100", "profdata-19 --runs 30",
                                 "xray-22 --runs 40", "cov-22 --runs 40", "profgen-22 --runs 20"}) {
    const Outcome outcome = Fuzz("--allow errata,crash,hang,corrupt-accepted --tool llvm-" + tool);
    EXPECT_EQ(outcome.status, 0) << outcome;
  }
}

TEST_F(FuzzLlvm, WorksOutTheVersionsThatAToolTakes) {
  EXPECT_THAT(Fuzz("--tool llvm-profdata-13 --runs 1").err,
              HasSubstr("raw versions {7}, indexed versions {1 2 3 4 5 6 7} and text, so it is "
                        "held to the features of LLVM 13"));
  EXPECT_THAT(Fuzz("--tool llvm-cov-16 --runs 1").err,
              HasSubstr("mappings up to version 6 and indexed profiles up to version 9"));
}

// A row is "| `FOLDER` | case | `what LLVM prints` | `what profvet prints` |". A cell that does
// not start with a backtick is prose.
TEST_F(FuzzLlvm, EachListedDefectShowsInLlvmAndNotInProfvet) {
  Must(R"sh(cp -r $SOURCE/corpus/llvm-defects defects; mkdir own
    for tool in profdata cov profgen; do ln -s $BUILD/libexec/profvet/llvm-$tool own/llvm-$tool-22; done
    printf '#!/bin/sh\nexec profvet xray "$@"\n' >own/llvm-xray-22; chmod +x own/llvm-xray-22)sh");
  const std::string page = Must("cat $SOURCE/docs/llvm-defects.md");
  constexpr char kSignal[] = "status 1[3-9][0-9] $";
  // Most crashes are stray reads, which another build of LLVM may survive.
  const bool is_listed_build = absl::StrContains(Must("clang-22 --version"), "deb12");
  std::set<std::string> listed;
  for (const absl::string_view row : absl::StrSplit(page, '\n')) {
    const std::vector<std::string> cells = absl::StrSplit(row, " | ");
    if (!absl::StartsWith(row, "| `") || cells.size() != 4) continue;
    const std::string folder = cells[0].substr(3, cells[0].size() - 4);
    SCOPED_TRACE(folder);
    listed.insert(folder);
    // Comments go, and all else is put on one line.
    const auto answer = [&](const std::string& environment) {
      return Must(absl::StrCat("{ ", environment, " sh defects/", folder,
                               "/reproduce.sh 2>&1 || echo \"status $?\"; } | grep -av '^# ' | "
                               "tr -s '\\n ' ' ' || true"));
    };
    const std::string answers[] = {answer("LLVM_DISABLE_SYMBOLIZATION=1"),
                                   answer("PATH=$PWD/own:$PATH")};
    EXPECT_THAT(answers[1], Not(testing::ContainsRegex(kSignal)));
    if (!is_listed_build && absl::StartsWith(folder, "crash-")) continue;
    int quotes = 0;
    for (const int side : {0, 1}) {
      const absl::string_view cell = cells[2 + side];
      if (!absl::StartsWith(cell, "`")) continue;
      const std::string quote(cell.substr(1, cell.find('`', 1) - 1));
      EXPECT_THAT(answers[side], HasSubstr(quote));
      EXPECT_THAT(answers[1 - side], Not(HasSubstr(quote)));
      ++quotes;
    }
    EXPECT_GT(quotes, 0);
    EXPECT_EQ(testing::Matches(testing::ContainsRegex(kSignal))(answers[0]),
              absl::StartsWith(folder, "crash-") || absl::StartsWith(folder, "hang-"));
  }
  const std::set<std::string> stored = absl::StrSplit(Must("ls defects"), '\n', absl::SkipEmpty());
  EXPECT_EQ(listed, stored);
}

TEST_F(FuzzLlvm, AStoredReportStillServesAsABaseline) {
  EXPECT_THAT(
      Fuzz("--tool llvm-xray-22 --runs 40 --baseline $SOURCE/corpus/findings/version-1.json").out,
      HasSubstr("known wrong-content: the erratum custom-event-has-a-function"));
}

}  // namespace
}  // namespace profvet

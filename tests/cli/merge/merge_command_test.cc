#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;

class MergeCommand : public testing::Test {
 protected:
  MergeCommand() {
    here_.Write("in/a.txt", "f\n1\n1\n10\nidle\n1\n1\n0\n");
    here_.Write("in/deep/.b", "f\n1\n1\n1\n");
    here_.Must("cp \"$SOURCE/corpus/compilers/clang18-fe.profraw\" real.profraw");
  }

  // The count of f in `out` after the script.
  std::string CountAfter(const std::string& script) const {
    return here_.Must(script +
                      "\nprofvet show --function=f out | sed -n 's/.*Function count: //p'; rm out");
  }

  Workspace here_;
};

TEST_F(MergeCommand, TakesInputsInEveryWayThatLlvmDoes) {
  EXPECT_EQ(CountAfter("profvet merge in -o out"), "11\n");
  EXPECT_EQ(CountAfter("profvet merge -output=out -j 2 --weighted-input=3,in in/a.txt"), "43\n");
  EXPECT_EQ(CountAfter(R"(printf '# x\r\nin/deep\r\n2,in/a.txt\r\n' | profvet merge -f - -o out)"),
            "21\n");
  EXPECT_EQ(CountAfter("echo \"'in/a.txt' -o out\" >words; profvet merge @words"), "10\n");
  EXPECT_EQ(CountAfter("profvet merge - <(cat in/a.txt) <in/a.txt | cat >out"), "20\n");
  EXPECT_EQ(CountAfter("profvet merge in -o out; profvet merge out in -o out"), "22\n");
}

TEST_F(MergeCommand, SparseDropsWhatNeverRan) {
  EXPECT_THAT(here_.Must("profvet merge --text -sparse=false in"), HasSubstr("idle"));
  EXPECT_EQ(here_.Must("profvet merge --text -sparse=true in"),
            "f\n# Func Hash:\n1\n# Num Counters:\n1\n# Counter Values:\n11\n\n");
}

TEST_F(MergeCommand, ListsEveryBadInputAndWritesNothing) {
  const Outcome outcome = here_.Run(
      "for i in {10..40}; do head -c 600 real.profraw >in/cut$i; done; profvet merge in -o out");
  EXPECT_EQ(outcome.status, 1);
  for (int i = 10; i <= 40; ++i) {
    EXPECT_THAT(
        outcome.err,
        HasSubstr(absl::StrCat("in/cut", i, ": byte 600: ends at byte 600 of 1040, inside the ")));
  }
  EXPECT_THAT(outcome.err, HasSubstr("merged 0 of 33 inputs and wrote nothing: 31 invalid"));
  EXPECT_FALSE(here_.Exists("out"));
}

TEST_F(MergeCommand, FailureModeAllMergesTheRestAndSaysHowMany) {
  const Outcome outcome = here_.Run(
      "head -c 600 real.profraw >in/cut; touch in/empty; profvet merge --failure-mode=all in -o "
      "out");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("in/empty: the file is empty"),
                    EndsWith("merged 2 of 4 inputs; 1 empty; 1 invalid and left out\n")));
  EXPECT_EQ(here_.Run("profvet merge --failure-mode=all in/cut -o none").status, 1);
  EXPECT_EQ(here_.Run("profvet merge --failure-mode=all in missing -o none").status, 1);
}

TEST_F(MergeCommand, AFailedOrKilledWriteLeavesTheOldOutput) {
  // A limit on file size stands in for a full disk; unless it is ignored, its signal kills.
  for (const std::string trap : {"trap '' XFSZ", ":"}) {
    const Outcome outcome = here_.Run("mkdir -p o; echo old >o/out; (" + trap +
                                      "; ulimit -c 0 -f 1; profvet merge real.profraw -o o/out)");
    EXPECT_NE(outcome.status, 0);
    EXPECT_EQ(here_.Must("ls -A o; cat o/out"), "out\nold\n");
  }
}

TEST_F(MergeCommand, RefusesAVersionThatWouldDropData) {
  const Outcome outcome = here_.Run("profvet merge --llvm-version=16 real.profraw -o out");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("cannot hold MC/DC bitmaps"));
  EXPECT_THAT(here_.Run("profvet merge --llvm-version=8 in -o out").err, HasSubstr("from 9 to 23"));
  EXPECT_FALSE(here_.Exists("out"));
}

TEST_F(MergeCommand, ShowsProgressOnlyOnATerminal) {
  EXPECT_THAT(here_.Must("TERM=xterm script -qec 'profvet merge in -o out' /dev/null"),
              HasSubstr("merging 1/2"));
  EXPECT_EQ(here_.Run("profvet merge in -o out").err, "profvet: merged 2 of 2 inputs\n");
}

TEST_F(MergeCommand, ShowEscapesNames) {
  here_.Write("evil", "a\x1b[2Jb\n1\n1\n1\n");
  EXPECT_THAT(here_.Must("profvet show --all-functions evil"), HasSubstr("  a\\x1b[2Jb:"));
}

TEST_F(MergeCommand, ReadsTheStoredProfilesOfOtherCompilers) {
  EXPECT_EQ(here_.Must(R"(
      for raw in "$SOURCE"/corpus/compilers/*.profraw; do
        profvet merge "$raw" -o out
        profvet merge --text out | diff - "${raw%.profraw}.proftext"
        profvet show --profile-version out | sed -n 's/Profile version: //p'
      done)"),
            "11\n11\n14\n14\n5\n5\n");
}

}  // namespace
}  // namespace profvet

// Inputs that are folders with links in them, or pipes.

#include <gmock/gmock.h>

#include <string>
#include <utility>

#include "tests/support/workspace.h"

namespace profvet {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;

class Inputs : public testing::Test {
 protected:
  Inputs() {
    for (const char* name : {"runs/a", "elsewhere/b"}) space_.Write(name, "work\n1\n1\n100\n");
  }

  // The messages of a merge, and then the count that it arrives at.
  std::string Merged(const std::string& script) const {
    return space_.Must("{ " + script + " --text -o out; } 2>&1; grep . out | tail -1");
  }

  Workspace space_;
};

TEST_F(Inputs, ALinkedFolderIsRead) {
  EXPECT_EQ(Merged("ln -s ../elsewhere runs/shard; profvet merge runs"),
            "profvet: merged 2 of 2 inputs\n200\n");
  EXPECT_THAT(space_.Must("profvet check runs 2>&1"), HasSubstr("2 files"));
}

TEST_F(Inputs, AFolderReachedTwiceCountsTwiceAsWithLlvmAndIsNamed) {
  EXPECT_THAT(Merged("mv elsewhere runs/7; ln -s 7 runs/latest; profvet merge runs"),
              AllOf(HasSubstr("runs/latest: is the same folder as runs/7 [repeated-folder]"),
                    EndsWith("\n300\n")));
}

TEST_F(Inputs, WhereLinksFormACycleEachFolderCountsOnce) {
  EXPECT_THAT(Merged("ln -s . runs/self; ln -s ../elsewhere runs/there; ln -s ../runs "
                     "elsewhere/back; profvet merge runs"),
              AllOf(HasSubstr("runs/self: is the same folder as runs, which is read once"),
                    HasSubstr("runs/there/back: is the same"), EndsWith("\n200\n")));
}

TEST_F(Inputs, LinksThatDoubleTheWaysAtEachLevelAreRefused) {
  const Outcome outcome = space_.Run(R"(
    mkdir $(seq 0 30)
    for i in $(seq 0 29); do ln -s ../$((i + 1)) $i/left; ln -s ../$((i + 1)) $i/right; done
    profvet merge 0 -o out)");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("in more than 100 ways [limit-exceeded]"));
}

TEST_F(Inputs, WhatIsLeftOutOfAFolderOfSiblingsIsNamed) {
  space_.Must("ln -s gone elsewhere/dangling");
  EXPECT_THAT(space_.Must("profvet salvage runs --sibling elsewhere -o out 2>&1"),
              HasSubstr("elsewhere/dangling: is a link that leads nowhere"));
}

TEST_F(Inputs, WhatIsLeftOutOfAFolderIsNamed) {
  space_.Must("ln -s gone runs/dangling; ln -s knot runs/knot; mkfifo runs/pipe");
  const auto names_all =
      AllOf(HasSubstr("runs/dangling: is a link that leads nowhere"),
            HasSubstr("runs/knot: is a link"), HasSubstr("runs/pipe: is a pipe"));
  EXPECT_THAT(Merged("profvet merge runs"), AllOf(names_all, EndsWith("\n100\n")));
  EXPECT_THAT(space_.Must("profvet check runs 2>&1"), names_all);
}

// In a user namespace without a mapping, not even root passes a permission check.
TEST_F(Inputs, AFolderThatCannotBeReadIsAnUnknownLoss) {
  space_.Must("mkdir -m 0 runs/private");
  EXPECT_THAT(Merged("unshare -U profvet merge runs"),
              AllOf(HasSubstr("runs/private: cannot list the folder: Permission denied"),
                    EndsWith("\n100\n")));
  EXPECT_EQ(space_.Run("unshare -U profvet merge --max-loss=0 runs -o out").status, 1);
  EXPECT_NE(space_.Run("unshare -U profvet check runs").status, 0);
  space_.Must("rmdir runs/private");
}

TEST_F(Inputs, EveryCommandTakesEveryKindOfPipe) {
  space_.Write("samples", "work:10:1\n 1: 10\n");
  space_.Must("profvet merge runs/a -o indexed; mkfifo fifo");
  for (const auto& [command, file] :
       {std::pair<std::string, std::string>{"merge --text", "indexed"},
        {"merge --text --salvage", "indexed"},
        {"merge --sample --text", "samples"},
        {"check", "indexed"},
        {"check", "samples"},
        {"explain", "indexed"},
        {"show --all-functions", "indexed"},
        {"diff indexed", "indexed"},
        {"blame --function work", "indexed"},
        {"salvage -o out", "indexed"}}) {
    const std::string run = "timeout 300 profvet " + command;
    const std::string expected = space_.Must(
        "cp " + file + " fifo.tmp; mv fifo kept; mv fifo.tmp fifo; " + run + " fifo; mv kept fifo");
    EXPECT_EQ(space_.Must("cat " + file + " >fifo & " + run + " fifo"), expected) << command;
    space_.Must(run + " <(cat " + file + "); cat " + file + " | " + run + " -");
  }
}

TEST_F(Inputs, APipeThatIsNamedTwiceCountsTwiceAsAFileDoes) {
  EXPECT_THAT(Merged("mkfifo fifo; cat runs/a >fifo & timeout 300 profvet merge -j2 fifo ./fifo"),
              EndsWith("\n200\n"));
}

TEST_F(Inputs, AClosedStandardInputIsNotAnEmptyOne) {
  const Outcome outcome = space_.Run("profvet merge runs/a - -o out <&-");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("Bad file descriptor"));
}

}  // namespace
}  // namespace profvet

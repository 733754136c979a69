// scripts/test-debian13 deletes files as root, so it must know a folder for its own first.

#include <gmock/gmock.h>

#include <string>

#include "tests/support/workspace.h"

namespace profvet {
namespace {

TEST(ChrootScript, RefusesAFolderThatItDidNotMake) {
  for (const std::string file : {"home/profvet/work.txt", "home/.hidden"}) {
    const Workspace workspace;
    workspace.Write(file, "precious");
    // A copy without scripts/setup can do no harm if the guard breaks.
    const Outcome outcome = workspace.Run(R"(
      mkdir scripts; cp "$SOURCE"/scripts/{test-debian13,common.sh} scripts
      PROFVET_CHROOT=home scripts/test-debian13)");
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, ::testing::HasSubstr("home is not empty"));
    EXPECT_EQ(workspace.Read(file), "precious");
  }
}

}  // namespace
}  // namespace profvet

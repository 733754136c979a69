#include <gmock/gmock.h>

#include "tests/support/workspace.h"

namespace profvet {
namespace {

TEST(InterruptedClose, AnOutputIsKeptJustIfItThenReachesTheDisk) {
  const Workspace space;
  space.Must(
      "clang-22 -shared -fPIC \"$SOURCE\"/tests/toolchain/resources/interrupt_close.c -o close.so");
  space.Write("in", "main:10:1\n 1: 10\n");
  space.Write("out", "old");
  const std::string merge = "LD_PRELOAD=./close.so profvet merge --sample --text in -o out";
  EXPECT_THAT(space.Run("DISK_IS_FULL=1 " + merge).err, testing::HasSubstr("No space left"));
  EXPECT_EQ(space.Read("out"), "old");
  space.Must(merge);
  EXPECT_EQ(space.Read("out"), space.Read("in"));
}

}  // namespace
}  // namespace profvet

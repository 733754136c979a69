// What the stage asks of a runtime, for programs whose answer is plain to see. Bounds that are too
// wide would make every campaign pass.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "tests/support/workspace.h"

namespace profvet {
namespace {

struct Case {
  const char* keeper;
  const char* program;  // Lines end in ';'.
  const char* bounds;   // For each count step, the least and the most that may be kept.
};

constexpr Case kCases[] = {
    {"files", "count calls=5", "5-5"},
    {"files", "count calls=5;quit", "0-5"},
    {"files", "count calls=5;exec; count function=1 calls=2", "0-5 2-2"},
    {"files", "count calls=5;write;count function=1 calls=2;kill signal=9", "5-5 0-2"},
    {"files", "count calls=5;reset;count function=1 calls=2", "0-0 2-2"},
    {"files", "count calls=5;write;reset", "5-5"},
    {"files", "count calls=5;dump;count function=1 calls=2", "5-5 0-2"},
    {"files", "dump;reset;count calls=5", "5-5"},
    {"files", "dump;fork; count calls=5", "0-5"},
    {"files", "count calls=5;fork;quit", "5-5"},
    {"files", "count calls=5;fork;reset;quit", "5-5"},
    {"files", "count calls=5;fork; reset;quit", "0-5"},
    {"files", "fork;count calls=5;quit", "0-5"},
    {"files", "vfork; count calls=5;wait", "5-5"},
    {"files", "thread; count calls=5;wait", "5-5"},
    {"files", "signal; count calls=5; write;quit", "5-5"},
    {"files", "open module=1;count module=1 calls=5;write;quit", "0-5"},
    {"files", "open module=1;count module=1 calls=5;close module=1;quit", "5-5"},
    {"files", "open module=1;dump module=1;close module=1;open module=1;count module=1 calls=5",
     "5-5"},
    {"files", "count module=1 calls=5", "0-0"},
    {"files", "# As saved on Windows.\r;\r;count calls=5  \r;quit\r", "0-5"},
    {"files", "count calls=5;fork; kill signal=9;wait", "5-5"},
    // A process dies in each write of module 2. Only a relative that is left can repeat counts.
    {"files", "open module=2;count module=2 calls=5;write module=2", "0-5"},
    {"files", "open module=2;count module=2 calls=5;fork; write module=2;wait", "5-10"},
    {"files", "open module=2;count module=2 calls=5;fork; write module=2;wait;quit", "0-5"},
    {"files", "open module=2;count module=2 calls=5;fork;wait;write module=2", "5-5"},
    {"files", "open module=2;fork; write module=2;count module=2 calls=5;wait", "5-5"},
    {"files", "open module=2;fork; write module=2;count module=2 calls=5;fork; quit;wait", "5-10"},
    {"mapped-files", "count calls=5;kill signal=9", "5-5"},
    {"mapped-files", "count calls=5;reset", "0-5"},
    {"audit", "count calls=5;reset;count function=1 calls=2;kill signal=9", "5-5 2-2"},
    {"xray-logs", "count calls=5;fork;quit", "0-5"},
    {"xray-logs", "count calls=5;write;quit", "5-5"},
    {"xray-rings", "count calls=5;kill signal=9", "5-5"},
};

TEST(ProgramTruth, AsksForWhatAnyRuntimeCouldKeepAndNoLess) {
  const Workspace workspace;
  workspace.Must(R"(
    cp "$SOURCE"/fuzz/programs/player/* .
    cc='clang-22 -Wall -Wextra -Werror -fPIC'
    $cc stage.c truth.c -o stage
    $cc -fprofile-instr-generate -DMODULE=0 player.c subject.c -o player
    $cc -fprofile-instr-generate -DMODULE=1 -shared subject.c -o library1.so
    echo 'void _exit(int); int die(void) { _exit(7); }' >die.c
    $cc -fprofile-instr-generate -DMODULE=2 -D__llvm_profile_write_file=die -shared subject.c die.c \
      -o library2.so)");
  for (const Case& it : kCases) {
    workspace.Write("lines", std::string("keeper ") + it.keeper + ";" + it.program + ";");
    EXPECT_EQ(workspace.Must(R"(
      tr ';' '\n' <lines >program.txt
      ./stage "$PWD" 60 | awk '$1 != "writes" { print $3 "-" $4 }' | xargs)"),
              std::string(it.bounds) + "\n")
        << it.keeper << ": " << it.program;
  }
  workspace.Write("program.txt", "pause delay=60000000\n");
  EXPECT_THAT(workspace.Must("./stage \"$PWD\" 1"), testing::StartsWith("hang\t"));
}

}  // namespace
}  // namespace profvet

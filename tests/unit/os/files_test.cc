#include <gmock/gmock.h>
#include <unistd.h>

#include "os/output_file.h"
#include "os/read_buffer.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

using ::testing::HasSubstr;

TEST(OutputFile, LeavesNoTraceUntilItIsCommitted) {
  const Workspace workspace;
  const std::string path = workspace.Write("out", "old");
  {
    OutputFile file = Must(OutputFile::Create(path));
    Must(file.Write("new"));
    EXPECT_EQ(workspace.Must("ls -A; cat out"), "out\nold");
  }
  EXPECT_EQ(workspace.Must("ls -A; cat out"), "out\nold");
}

TEST(OutputFile, KeepsLinksAndPermissions) {
  const Workspace workspace;
  workspace.Must("echo old >target; chmod 640 target; ln -s target link");
  Must(WriteFile(workspace.Path("link"), "new"));
  EXPECT_EQ(workspace.Must("readlink link; stat -c %a target; cat target"), "target\n640\nnew");
}

TEST(OutputFile, NamesThePathAndTheReason) {
  const Workspace workspace;
  EXPECT_THAT(Complaint(WriteFile(workspace.Path("no/out"), "x")),
              HasSubstr("no/out: cannot write: No such file"));
  EXPECT_THAT(Complaint(WriteFile("/dev/full", "x")), HasSubstr("No space left"));
}

TEST(InputFile, OneThatShrinksIsAnErrorAndNoCrash) {
  const Workspace workspace;
  const InputFile file = Must(InputFile::Open(workspace.Write("in", std::string(100000, 'x'))));
  workspace.Must("truncate -s 10 in");
  EXPECT_THAT(Complaint(ReadBuffer().Read(file)), HasSubstr("byte 10: shrank from 100000 bytes"));
}

TEST(InputFile, APipeIsKeptOnlyWhileSomebodyAsksForThat) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const Descriptor reader(ends[0]);
  ASSERT_EQ(write(Descriptor(ends[1]).get(), "once", 4), 4);
  const std::string path = "/dev/fd/" + std::to_string(reader.get());
  {
    const KeepPipedInputs keep;
    EXPECT_EQ(Must(ReadFile(path)), "once");
    EXPECT_EQ(Must(ReadBuffer().Read(path)), "once");
  }
  EXPECT_EQ(Must(ReadFile(path)), "");
}

TEST(InputFile, FoldersAreListedWholeAndSorted) {
  const Workspace workspace;
  workspace.Must(
      "mkdir -p d/e; touch d/z d/.a d/e/f; ln -s z d/link; ln -s . d/loop; ln -s no d/x");
  const std::string d = workspace.Path("d");
  EXPECT_THAT(Must(ListFiles(d)),
              testing::ElementsAre(d + "/.a", d + "/e/f", d + "/link", d + "/z"));
}

}  // namespace
}  // namespace profvet

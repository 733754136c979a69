// Outputs in containers, on descriptors and in folders that forbid a rename. The mounts are made in
// a user namespace: where those are turned off, `unshare` says so and the test fails.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "fuzz/harness/refusals.h"
#include "os/child.h"
#include "os/output_file.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

using fuzz::Refuse;
using ::testing::HasSubstr;

class Outputs : public testing::Test {
 protected:
  Outputs() {
    space_.Write("in", "work\n1\n1\n100\n");
    space_.Write("old", std::string(5000, 'x'));
    space_.Must("profvet merge in -o right");
  }

  std::string WithMounts(const std::string& script) const {
    space_.Write("script", script);
    return space_.Must("unshare -rm bash -e script");
  }

  Workspace space_;
};

TEST_F(Outputs, AMountedFileIsWrittenInPlace) {
  WithMounts("touch mounted; mount --bind old mounted; profvet merge in -o mounted");
  EXPECT_EQ(space_.Must("cmp old right; ls -A"), "in\nmounted\nold\nright\nscript\n");
}

TEST_F(Outputs, AMountedFileOnAReadOnlyRootIsWrittenInPlace) {
  WithMounts(R"(mkdir root; mount -t tmpfs none root; touch root/out; mount -o remount,ro,bind root
    mount --bind old root/out; profvet merge in -o root/out; cmp old right)");
}

// In a user namespace without a mapping, not even root passes a permission check.
TEST_F(Outputs, AFileInAReadOnlyFolderIsWrittenInPlaceButOnlyOnSuccess) {
  space_.Must("mkdir locked; cp old locked/out; chmod 555 locked");
  EXPECT_EQ(space_.Run("unshare -U profvet merge in old -o locked/out").status, 1);
  space_.Must(
      "cmp locked/out old; unshare -U profvet merge in -o locked/out; cmp locked/out right");
  EXPECT_THAT(space_.Run("unshare -U profvet merge in -o locked/new").err,
              HasSubstr("locked/new: cannot write: Permission denied"));
  space_.Must("chmod 755 locked");
}

TEST_F(Outputs, AWriteInPlaceThatHasNoRoomLeavesTheOldContent) {
  space_.Must("for i in $(seq 900); do printf 'function%d\\n1\\n1\\n1\\n\\n' $i; done >large");
  EXPECT_THAT(WithMounts(R"(mkdir small; mount -t tmpfs -o size=16k none small; cp old small/out
    touch mounted; mount --bind small/out mounted
    profvet merge large -o mounted 2>&1 && exit 1
    cmp old mounted)"),
              HasSubstr("mounted: cannot write: No space left"));
  EXPECT_THAT(space_.Must(R"(cp old out; exec 7<>out
    prlimit --fsize=100 profvet merge in -o /dev/fd/7 2>&1 | cat && exit 1
    cmp old out)"),
              HasSubstr("File too large"));
}

TEST_F(Outputs, ADescriptorOfAnUnlinkedFileGetsExactlyTheOutput) {
  for (const char* name : {"/dev/fd/7", "/proc/self/fd/7", "/proc/$$/fd/7"}) {
    EXPECT_EQ(space_.Must(std::string("cp old gone; exec 7<>gone; rm gone; profvet merge in -o ") +
                          name + "; cmp - right <&7; ls -A"),
              "in\nold\nright\n");
  }
}

TEST_F(Outputs, ALogIsNeitherReplacedNorEmptied) {
  const std::string expected = "before\n" + space_.Must("profvet show in") + "after\n";
  space_.Must("ln -s /dev/stderr link");
  struct Case {
    std::string name, fd, opening;
  };
  for (const auto& [name, fd, opening] : {Case{"/dev/stderr", "2", ">>"},
                                          {"/dev/stderr", "2", ">"},
                                          {"link", "2", ">>"},
                                          {"/dev/stdout", "1", ">>"},
                                          {"/dev/fd/5", "5", ">"},
                                          {"/dev/fd/5", "5", ">>"},
                                          {"/proc/$$/fd/5", "5", ">>"}}) {
    space_.Must("rm -f log; exec " + fd + opening + "log; echo before >&" + fd +
                "; profvet show in -o " + name + "; echo after >&" + fd);
    EXPECT_EQ(space_.Read("log"), expected) << name << " " << fd << opening;
  }
}

TEST_F(Outputs, ADescriptorThatThisProcessReadsFromIsNeverWritten) {
  const Descriptor input(open(space_.Path("in").c_str(), O_RDONLY | O_CLOEXEC));
  EXPECT_THAT(Complaint(WriteFile("/dev/fd/" + std::to_string(input.get()), "x")),
              HasSubstr("Bad file descriptor"));
}

TEST_F(Outputs, AnotherHardLinkKeepsTheOldContent) {
  EXPECT_EQ(space_.Must("ln old out; profvet merge in -o out; cmp out right; wc -c <old"),
            "5000\n");
}

TEST_F(Outputs, ClosedStandardStreamsAreNeverTakenByFiles) {
  space_.Must("profvet merge in -o out --report report <&- >&- 2>&-; cmp out right");
  EXPECT_THAT(space_.Read("report"), testing::StartsWith("{"));
  const Outcome closed = space_.Run("profvet merge in --text >&-");
  EXPECT_EQ(closed.status, 1);
  EXPECT_THAT(closed.err, HasSubstr("standard output: cannot write: Bad file descriptor"));
}

// Each filter gives the error that the kernel gives in the case that it stands for.
TEST_F(Outputs, AreReplacedWhereUnnamedFilesCannotBeMadeOrLinked) {
  void (*const no_unnamed_files)() = [] { Refuse(SYS_openat, EOPNOTSUPP, 2, O_TMPFILE); };
  void (*const no_proc)() = [] { Refuse(SYS_linkat, ENOENT, 4, AT_SYMLINK_FOLLOW); };
  void (*const no_links)() = [] { Refuse(SYS_linkat, ENOENT); };
  for (const auto forbid : {no_unnamed_files, no_proc, no_links}) {
    space_.Must("rm -rf d; mkdir d; echo old >d/out; chmod 640 d/out; ln d/out d/twin");
    const Ending ending = Must(RunInChild([&] {
      forbid();
      Must(WriteFile(space_.Path("d/out"), "one\n"));
      Must(WriteFile(space_.Path("d/new"), "two\n"));
      Must(WriteFile(space_.Path("d/empty"), ""));
      Must(Must(OutputFile::Create(space_.Path("d/abandoned"))).Write("three\n"));
    }));
    EXPECT_TRUE(ending.succeeded()) << ending.err;
    EXPECT_EQ(space_.Must("cd d; ls -A; cat out new twin; stat -c %a out"),
              "empty\nnew\nout\ntwin\none\ntwo\nold\n640\n");
  }
}

// As in /tmp, for a file that belongs to another user.
TEST_F(Outputs, AFileThatAStickyFolderProtectsIsWrittenInPlace) {
  const Ending ending = Must(RunInChild([&] {
    Refuse(fuzz::kRenameCall, EPERM);
    Must(WriteFile(space_.Path("old"), "new\n"));
  }));
  EXPECT_TRUE(ending.succeeded()) << ending.err;
  EXPECT_EQ(space_.Must("cat old; ls -A"), "new\nin\nold\nright\n");
}

}  // namespace
}  // namespace profvet

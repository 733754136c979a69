#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "fuzz/harness/refusals.h"
#include "os/input_list.h"
#include "os/input_stream.h"
#include "os/read_buffer.h"
#include "tests/support/workspace.h"
#include "tests/unit/os/in_child.h"

namespace profvet {
namespace {

// Its writer has gone.
Descriptor PipeHolding(Bytes content) {
  int ends[2];
  EXPECT_EQ(pipe(ends), 0);
  EXPECT_TRUE(WriteAll(Descriptor(ends[1]).get(), content));
  return Descriptor(ends[0]);
}

std::string ReadThrough(const Descriptor& fd) {
  return Must(ReadFile(absl::StrCat("/dev/fd/", fd.get())));
}

TEST(KeepPipedInputs, KeepsEachPipeUntilTheLastKeeperHasGone) {
  const Descriptor before = PipeHolding("a"), first = PipeHolding("b"), second = PipeHolding("c");
  EXPECT_EQ(ReadThrough(before), "a");
  std::optional<KeepPipedInputs> outer(std::in_place);
  EXPECT_EQ(ReadThrough(before), "");
  EXPECT_EQ(ReadThrough(first), "b");
  std::optional<KeepPipedInputs> inner(std::in_place);
  EXPECT_EQ(ReadThrough(second), "c");
  outer.reset();
  EXPECT_EQ(ReadThrough(Descriptor(dup(first.get()))), "b");
  EXPECT_EQ(ReadThrough(second), "c");
  inner.reset();
  const KeepPipedInputs later;
  EXPECT_EQ(ReadThrough(first) + ReadThrough(second), "");
}

TEST(KeepPipedInputs, DoesNotKeepAnEmptyFile) {
  const Workspace workspace;
  const KeepPipedInputs keep;
  const std::string path = workspace.Write("in", "");
  EXPECT_EQ(Must(InputFile::Open(path)).descriptor(), -1);
  workspace.Must("printf x >>in");
  EXPECT_EQ(fcntl(Must(InputFile::Open(path)).descriptor(), F_GETFD), FD_CLOEXEC);
  EXPECT_EQ(Must(ReadFile(path)), "x");
}

TEST(InputFile, TakesADeviceIfItIsStandardInputOrATerminal) {
  const auto read_null = [] {
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    return Complaint(ReadFile("-"));
  };
  EXPECT_EQ(AnswerOfChild(read_null), "ok");
  const Descriptor keyboard(posix_openpt(O_RDWR | O_NOCTTY));
  if (unlockpt(keyboard.get()) != 0) GTEST_SKIP() << "there are no terminals";
  ASSERT_TRUE(WriteAll(keyboard.get(), "typed\n\x04"));
  EXPECT_EQ(Must(ReadFile(ptsname(keyboard.get()))), "typed\n");
}

TEST(InputFile, OverTheLimitIsRefusedUnreadButCanBeReadInPieces) {
  const Workspace workspace;
  const std::string path = workspace.Write("huge", "");
  std::filesystem::resize_file(path, kLargestInputFile + 1);
  const std::string refusal = path + ": the file is larger than 16 GiB [limit-exceeded]";
  EXPECT_EQ(Complaint(ReadFile(path)), refusal);
  EXPECT_EQ(Complaint(ReadBuffer().Read(path)), refusal);
  char last = 'x';
  Must(Must(InputFile::Open(path)).ReadAt(kLargestInputFile, &last, 1));
  EXPECT_EQ(last, 0);
}

// Nothing but the handler lets the calls go on, and it lets most signals pass without doing so.
TEST(Pipes, AreReadAndWrittenThroughInterruptions) {
  static int in[2], out[2];
  const auto transfer = [] {
    if (pipe(in) != 0 || pipe(out) != 0) return std::string("no pipes");
    fcntl(out[0], F_SETFL, O_NONBLOCK);
    struct sigaction action{};
    action.sa_handler = [](int) {
      static int ticks = 0;
      static char sink[1 << 16];
      if (++ticks % 4 != 0) return;
      const int error = errno;
      std::ignore = write(in[1], "x", 1) + read(out[0], sink, sizeof sink);
      errno = error;
    };
    sigaction(SIGALRM, &action, nullptr);
    const itimerval often{{0, 500}, {0, 500}};
    setitimer(ITIMER_REAL, &often, nullptr);
    char byte = 0;
    const size_t got = Must(ReadSome(in[0], &byte, 1, "pipe"));
    const bool written = WriteAll(out[1], std::string(3 << 16, 'y'));
    return std::string(got, byte) + (written ? " written" : " not written");
  };
  EXPECT_EQ(AnswerOfChild(transfer), "x written");
}

TEST(ListFiles, WarnsOfWhatItCannotLookAtBelowAFolderButFailsForTheFolderItself) {
  const Workspace workspace;
  std::filesystem::create_symlink(std::string(300, 'x'), workspace.Path("link"));
  Findings warnings;
  EXPECT_THAT(Must(ListFiles(workspace.Path(""), &warnings)), testing::IsEmpty());
  EXPECT_EQ(Describe(warnings.list().at(0)),
            workspace.Path("link") + ": cannot open: File name too long [unreadable-folder]");
  const auto list = [&] {
    fuzz::Refuse(SYS_getdents64, EIO);
    return Complaint(ListFiles(workspace.Path(""), &warnings));
  };
  EXPECT_THAT(AnswerOfChild(list), testing::EndsWith("Input/output error [io-error]"));
}

TEST(ReadBuffer, GivesEachFileWholeAndPageAlignedAsTheyGrowAndShrink) {
  const Workspace workspace;
  ReadBuffer buffer;
  char fill = 'a';
  for (const size_t size : {1, 4096, 4097, 1 << 20, 5, 8 << 20}) {
    const std::string content(size, fill++);
    const Bytes got = Must(buffer.Read(workspace.Write("in", content)));
    EXPECT_TRUE(got == content) << size;
    EXPECT_EQ(reinterpret_cast<uintptr_t>(got.data()) % 4096, 0U);
  }
}

TEST(InputList, HasAWeightOfOneUnlessItGivesAnother) {
  EXPECT_EQ(Must(ParseInputList("a\n# 0,b\n 1,c,d\n07 , e \n")),
            (std::vector<WeightedInput>{{"a", 1}, {"c,d", 1}, {"e", 7}}));
  for (const std::string bad : {"5", "0,a", ",a", "-1,a", "x,a", "5,", "5, "}) {
    EXPECT_EQ(Complaint(ParseWeightedInput(bad)),
              "expected WEIGHT,FILE with a weight of at least 1, not '" + bad + "' [usage]");
  }
  const auto list = ParseInputList("a\nb,c\n");
  ASSERT_THAT(Complaint(list), testing::StartsWith("line 2: expected WEIGHT,FILE"));
  EXPECT_THAT(list.finding().remedy, testing::HasSubstr("1,PATH"));
}

TEST(Descriptor, LeavesErrnoAloneEvenIfClosingFails) {
  errno = ENOSPC;
  EXPECT_TRUE(Descriptor(1 << 30).valid());
  EXPECT_EQ(errno, ENOSPC);
}

}  // namespace
}  // namespace profvet

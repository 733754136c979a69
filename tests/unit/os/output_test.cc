#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "fuzz/harness/refusals.h"
#include "os/output_file.h"
#include "tests/support/workspace.h"
#include "tests/unit/os/in_child.h"

namespace profvet {
namespace {

using fuzz::Refuse;

class Output : public testing::Test {
 protected:
  // Relative names then lead into the workspace, through no link.
  std::string InFolder(absl::FunctionRef<std::string()> body) const {
    return AnswerOfChild([&] {
      std::filesystem::current_path(space_.Path(""));
      return body();
    });
  }

  const Workspace space_;
  const std::string out_ = space_.Write("out", "old");
};

TEST_F(Output, FollowsAsManyLinksAsTheKernelDoes) {
  for (int n = 1; n <= 41; ++n) {
    std::filesystem::create_symlink(absl::StrCat(n - 1), space_.Path(absl::StrCat(n)));
  }
  std::filesystem::create_symlink("knot", space_.Path("knot"));
  for (const std::string path : {"41", "knot"}) {
    EXPECT_EQ(InFolder([&] { return Complaint(WriteFile(path, "x")); }),
              path + ": cannot write: Too many levels of symbolic links [io-error]");
  }
  EXPECT_EQ(InFolder([] { return Complaint(WriteFile("40", "new")); }), "ok");
  EXPECT_EQ(space_.Must("cat 0; find . -type l | wc -l"), "new42\n");
}

TEST_F(Output, WithoutANameIsRefusedAtOnce) {
  EXPECT_EQ(InFolder([] { return Complaint(OutputFile::Create("")); }),
            "cannot write: No such file or directory [io-error]");
}

TEST_F(Output, ReplacesAFileThatAppearsMeanwhile) {
  OutputFile file = Must(OutputFile::Create(space_.Path("late")));
  space_.Write("late", "theirs");
  Must(file.Write("ours"));
  Must(file.Commit());
  EXPECT_EQ(space_.Must("ls -A; cat late"), "late\nout\nours");
}

TEST_F(Output, KeepsTheOwnerAndThePlainPermissions) {
  const std::string owner =
      space_.Must("chown 12:34 out || true; chmod 5751 out; stat -c %u:%g out");
  Must(WriteFile(out_, "new"));
  EXPECT_EQ(space_.Must("stat -c $'%a\\n%u:%g' out"), "751\n" + owner);
}

TEST_F(Output, ThroughProcIsNotConfusedWithANamesake) {
  const Descriptor file(open(out_.c_str(), O_RDONLY | O_CLOEXEC));
  space_.Must("rm out; echo other >'out (deleted)'");
  Must(WriteFile(absl::StrCat("/proc/", getpid(), "/fd/", file.get()), "new"));
  EXPECT_EQ(Must(ReadFile(absl::StrCat("/dev/fd/", file.get()))), "new");
  EXPECT_EQ(space_.Read("out (deleted)"), "other\n");
}

// As under systemd. A socket cannot be opened by its name.
TEST_F(Output, ReachesAStandardErrorThatIsASocketThroughALink) {
  int ends[2];
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
  const Descriptor near(ends[0]), far(ends[1]);
  std::filesystem::create_symlink("/proc/self/fd/2", space_.Path("link"));
  const auto write = [&] {
    dup2(far.get(), STDERR_FILENO);
    return Complaint(WriteFile("link", "x"));
  };
  EXPECT_EQ(InFolder(write), "ok");
  char got[2];
  EXPECT_EQ(read(near.get(), got, sizeof got), 1);
}

void RefuseFstat() {
  Refuse(SYS_fstat, EIO);
  Refuse(SYS_newfstatat, EIO, 3, AT_EMPTY_PATH);
}

TEST_F(Output, IsWholeOrAsItWasWhateverFailsInTheCommit) {
  struct Case {
    const char* name;
    void (*refuse)();
    bool succeeds = false;
  };
  const Case cases[] = {
      {"the server's answer", [] { Refuse(SYS_close, EIO); }},
      {"interrupted close", [] { Refuse(SYS_close, EINTR); }, true},
      {"that, and the sync", [] { Refuse(SYS_close, EINTR), Refuse(SYS_fdatasync, EIO); }},
      {"reading for a copy", [] { Refuse(SYS_linkat, ENOENT), Refuse(SYS_pread64, EIO); }},
      {"measuring for a copy", [] { Refuse(SYS_linkat, ENOENT), RefuseFstat(); }},
      {"making a copy", [] { Refuse(SYS_linkat, ENOENT), Refuse(SYS_openat, EIO, 2, O_EXCL); }},
      {"any new name", [] { Refuse(SYS_linkat, EACCES), Refuse(SYS_openat, EACCES, 2, O_EXCL); },
       true},
      {"reading it back", [] { Refuse(fuzz::kRenameCall, EBUSY), Refuse(SYS_pread64, EIO); }},
      {"opening in place",
       [] { Refuse(fuzz::kRenameCall, EBUSY), Refuse(SYS_openat, EIO, 2, O_WRONLY); }},
      {"the limit in place",
       [] {
         Refuse(fuzz::kRenameCall, EBUSY);
         Refuse(SYS_prlimit64, EIO);
         Refuse(SYS_getrlimit, EIO);
       }},
  };
  for (const Case& it : cases) {
    space_.Write("out", "old");
    const auto commit = [&] {
      OutputFile file = Must(OutputFile::Create("out"));
      Must(file.Write("newer"));
      it.refuse();
      return Complaint(file.Commit());
    };
    EXPECT_EQ(InFolder(commit),
              it.succeeds ? "ok" : "out: cannot write: Input/output error [io-error]")
        << it.name;
    EXPECT_EQ(space_.Read("out"), it.succeeds ? "newer" : "old") << it.name;
    EXPECT_EQ(Must(ListFiles(space_.Path(""))).size(), 1U) << it.name;
  }
}

TEST_F(Output, InPlaceFailsIfTheFileCannotBeMeasuredOrCutOrFlushed) {
  const Descriptor opened(open(out_.c_str(), O_RDWR | O_CLOEXEC));
  void (*const refusals[])() = {RefuseFstat, [] { Refuse(SYS_ftruncate, EIO); },
                                [] { Refuse(SYS_close, EIO); }};
  for (const auto refuse : refusals) {
    const auto commit = [&] {
      OutputFile file = Must(OutputFile::Create(absl::StrCat("/dev/fd/", opened.get())));
      refuse();
      return Complaint(file.Commit());
    };
    EXPECT_THAT(AnswerOfChild(commit), testing::EndsWith("Input/output error [io-error]"));
  }
}

// The first change to the file raises SIGIO, which ends the process.
TEST_F(Output, InPlaceMakesASignalWaitUntilTheFileIsWhole) {
  const Ending ending = Must(RunInChild([&] {
    const int events = inotify_init();
    inotify_add_watch(events, out_.c_str(), IN_MODIFY);
    fcntl(events, F_SETOWN, getpid());
    fcntl(events, F_SETFL, O_ASYNC);
    Must(WriteFile(absl::StrCat("/dev/fd/", open(out_.c_str(), O_RDWR)), "newer"));
  }));
  EXPECT_EQ(ending.code, SIGIO);
  EXPECT_EQ(space_.Read("out"), "newer");
}

TEST_F(Output, ThatStreamsIsCreatedLikeAnyFileAndAppendsAfterOthers) {
  const mode_t mask = umask(0);
  const Descriptor log = Must(OpenStreamingOutput(space_.Path("log")));
  umask(mask);
  space_.Must("printf theirs >>log");
  EXPECT_TRUE(WriteAll(log.get(), " ours"));
  EXPECT_EQ(space_.Must("stat -c %a log; cat log"), "666\ntheirs ours");
  EXPECT_EQ(fcntl(log.get(), F_GETFD), FD_CLOEXEC);
  EXPECT_EQ(InFolder([] { return Complaint(OpenStreamingOutput("no/log")); }),
            "no/log: cannot create: No such file or directory [io-error]");
}

TEST_F(Output, ThatIsAStreamShowsBeforeTheCommit) {
  EXPECT_FALSE(Must(OutputFile::Create("/dev/null")).IsHiddenUntilCommit());
}

}  // namespace
}  // namespace profvet

#include "os/child.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "base/allocation.h"
#include "base/rules.h"
#include "os/input_file.h"
#include "os/process.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"
#include "tests/unit/os/in_child.h"

namespace profvet {
namespace {

int StatusOf(const Child& child) {
  int status = 0;
  EXPECT_EQ(waitpid(child.pid(), &status, 0), child.pid());
  return ShellStatus(status);
}

TEST(Child, GetsItsEnvironmentAndRunsItsHookLast) {
  setenv("UNWANTED", "1", 1);
  const auto hook = [] {
    setenv("HOOK", getenv("WANTED"), 1);
    return Status();
  };
  const Child child = Must(Child::Start(
      {"sh", "-c", "exit $HOOK$UNWANTED"},
      {.environment = {{"WANTED", "7"}, {"UNWANTED", std::nullopt}}, .before_exec = hook}));
  Must(child.AwaitExec());
  EXPECT_EQ(StatusOf(child), 7);
}

TEST(Child, SaysWhyItNeverBecameTheCommand) {
  const Child absent = Must(Child::Start({"/no/such/program"}, {}));
  EXPECT_EQ(StatusOf(absent), 127);
  EXPECT_EQ(Complaint(absent.AwaitExec()),
            "/no/such/program: cannot run: No such file or directory [io-error]");

  const auto refuse = []() -> Status { return Finding(kUnsupported, "not here"); };
  const Child refused = Must(Child::Start({"true"}, {.before_exec = refuse}));
  EXPECT_EQ(Complaint(refused.AwaitExec()), "true: not here [unsupported]");
  EXPECT_EQ(StatusOf(refused), 127);
}

TEST(Child, WaitsForItsParentAndIsGoneIfThatFails) {
  const Workspace workspace;
  pid_t held = 0;
  const auto refuse = [&](pid_t pid) -> Status {
    held = pid;
    workspace.Must("true");  // Time enough for a child that did not wait.
    return Finding(kUnsupported, "no");
  };
  EXPECT_EQ(Complaint(Child::Start({"touch", workspace.Path("ran")}, {.after_fork = refuse})),
            "no [unsupported]");
  EXPECT_FALSE(workspace.Exists("ran"));
  EXPECT_EQ(waitpid(held, nullptr, WNOHANG), -1);

  const auto allow = [](pid_t) { return Status(); };
  EXPECT_EQ(StatusOf(Must(Child::Start({"sh", "-c", "kill $$"}, {.after_fork = allow}))), 143);
}

TEST(Child, InheritsWhatThisProcessInheritedAndNotWhatItChanged) {
  const std::vector<std::string> state = {"grep", "-hE", "^Sig(Blk|Ign)|open files",
                                          "/proc/self/status", "/proc/self/limits"};
  const Ending ending = Must(RunInChild([&] {
    const rlimit low{100, 200};
    setrlimit(RLIMIT_NOFILE, &low);
    std::signal(SIGHUP, SIG_IGN);
    const std::string before = Must(RunProgram(state)).out;
    PrepareProcess();
    sigset_t blocked;
    sigfillset(&blocked);
    sigprocmask(SIG_BLOCK, &blocked, nullptr);
    std::signal(SIGHUP, SIG_DFL);
    _exit(sysconf(_SC_OPEN_MAX) == 200 && !before.empty() && Must(RunProgram(state)).out == before
              ? 0
              : 1);
  }));
  EXPECT_TRUE(ending.succeeded()) << ending.err;
}

TEST(RunProgram, EnforcesItsLimitsAndGivesNoInput) {
  EXPECT_EQ(Must(RunProgram({"sleep", "600"}, {.time = std::chrono::milliseconds(20)})).kind,
            Ending::Kind::kTimedOut);
  EXPECT_EQ(Must(RunProgram({"sh", "-c", "cat; ulimit -v"}, {.memory = uint64_t{1} << 50})).out,
            "1099511627776\n");
}

TEST(Child, ThatIsHeldNeverRunsIfItsParentDies) {
  const auto orphan = [] {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (fork() == 0)
      Must(Child::Start({"true"}, {.after_fork = [](pid_t) -> Status { _exit(0); }}));
    int statuses = 0;
    for (int status = 0; wait(&status) > 0;) statuses += ShellStatus(status);
    return std::to_string(statuses);
  };
  EXPECT_EQ(AnswerOfChild(orphan), "127");
}

TEST(Child, ReportsALackOfMemoryBeforeExec) {
  const Child child =
      Must(Child::Start({"true"}, {.before_exec = []() -> Status { FailAllocation(); }}));
  EXPECT_EQ(Complaint(child.AwaitExec()), "true: cannot run: out of memory [out-of-resources]");
  EXPECT_EQ(StatusOf(child), 127);
}

TEST(PrepareProcess, ChangesThreeSignalsAndCanPutAllBack) {
  const auto ignored = [] {
    std::string flags;
    for (const int signal : {SIGHUP, SIGPIPE, SIGXFSZ, SIGCHLD, SIGSYS}) {
      struct sigaction action{};
      sigaction(signal, nullptr, &action);
      flags += action.sa_handler == SIG_IGN ? 'I' : '-';
    }
    return flags;
  };
  for (const bool ignore : {false, true}) {
    const auto prepare = [&] {
      for (const int signal : {SIGHUP, SIGPIPE, SIGXFSZ, SIGCHLD, SIGSYS}) {
        std::signal(signal, ignore ? SIG_IGN : SIG_DFL);
      }
      PrepareProcess();
      const std::string prepared = ignored();
      for (const int signal : {SIGHUP, SIGSYS}) std::signal(signal, ignore ? SIG_DFL : SIG_IGN);
      RestoreInheritedState();
      return prepared + " " + ignored();
    };
    EXPECT_EQ(AnswerOfChild(prepare), ignore ? "III-I IIIII" : "-II-- -----");
  }
}

TEST(PrepareProcess, HoldsThePlaceOfAClosedStreamAndOfNoOther) {
  const auto prepare = [] {
    close_range(3, ~0U, 0);
    close(STDIN_FILENO);
    PrepareProcess();
    return absl::StrCat(dup(1), " ", fcntl(0, F_GETFD), " ", Complaint(ReadFile("-")));
  };
  EXPECT_EQ(AnswerOfChild(prepare), "3 1 -: cannot open: Bad file descriptor [io-error]");
}

TEST(RunInChild, KeepsTheStartOfAnEndlessOutput) {
  const Ending ending = Must(RunInChild([] {
    _exit(WriteAll(STDOUT_FILENO, "a" + std::string(kLongestOutput + 100000, 'b')) ? 0 : 1);
  }));
  EXPECT_TRUE(ending.succeeded());
  EXPECT_EQ(ending.out.size(), kLongestOutput);
  EXPECT_EQ(ending.out.substr(0, 2), "ab");
}

// Where a page has 64 KiB, every pipe is this large.
TEST(RunInChild, KeepsAllThatALargePipeHoldsAtTheEnd) {
  const std::string text(1 << 20, 'x');
  const auto fill_and_leave = [&] {
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, text.size());
    _exit(WriteAll(STDOUT_FILENO, text) ? 0 : 1);
  };
  for (int round = 0; round < 10; ++round) {
    EXPECT_EQ(Must(RunInChild(fill_and_leave)).out.size(), text.size());
  }
}

TEST(RunInChild, DoesNotRepeatWhatThisProcessHasBuffered) {
  const auto print_then_run = [] {
    std::fputs("once", stdout);
    return " and " + Must(RunInChild([] { std::fflush(stdout); })).out;
  };
  EXPECT_EQ(AnswerOfChild(print_then_run), "once and ");
}

}  // namespace
}  // namespace profvet

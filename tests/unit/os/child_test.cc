#include "os/child.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "base/rules.h"
#include "os/process.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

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

}  // namespace
}  // namespace profvet

#include "collect/supervisor.h"

#include <sys/time.h>
#include <unistd.h>

#include <thread>

#include "os/child.h"
#include "os/process.h"
#include "tests/unit/collect/fixture.h"

namespace profvet::collect {
namespace {

// The signal that ends a command, if `send` makes `signal` arrive and `next`, unless it is 0,
// follows it.
int SignalThatEnds(int signal, absl::FunctionRef<void()> send, int next = 0,
                   const std::vector<std::string>& command = {"sleep", "600"}) {
  const RunFolder run;
  const auto supervise = [&] {
    for (const int it : {signal, SIGTERM}) std::signal(it, SIG_DFL);
    PrepareProcess();
    Supervisor supervisor(*run.folder);
    Must(supervisor.Start(command, "%p"));
    send();
    for (sigset_t pending; sigpending(&pending) == 0 && sigismember(&pending, signal) == 0;) {
      std::this_thread::yield();
    }
    supervisor.Watch(std::chrono::seconds(0), [&] { kill(getpid(), next); });
    _exit(supervisor.status().value() - 128);
  };
  const Ending ending = Must(RunInChild(supervise));
  return ending.kind == Ending::Kind::kExited ? ending.code : -1;
}

TEST(Supervisor, PassesOnTheSignalsThatOtherProcessesSend) {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM}) {
    EXPECT_EQ(SignalThatEnds(signal, [&] { kill(getpid(), signal); }), signal);
  }
}

TEST(Supervisor, KeepsItsOwnSignalsAndThoseOfTheKernelAndTheCommand) {
  for (const int signal : {SIGPIPE, SIGIO}) {
    EXPECT_EQ(SignalThatEnds(signal, [&] { kill(getpid(), signal); }, SIGTERM), SIGTERM);
  }
  const itimerval at_once{{}, {0, 1}};
  EXPECT_EQ(SignalThatEnds(
                SIGALRM, [&] { setitimer(ITIMER_REAL, &at_once, nullptr); }, SIGTERM),
            SIGTERM);
  EXPECT_EQ(
      SignalThatEnds(SIGUSR1, [] {}, SIGTERM, {"sh", "-c", "kill -USR1 $PPID; exec sleep 600"}),
      SIGTERM);
}

TEST(Supervisor, DropsTheSignalsThatAreLeftAndThenLetsNewOnesThrough) {
  const RunFolder run;
  const Ending ending = Must(RunInChild([&] {
    for (const int signal : {SIGHUP, SIGUSR1}) std::signal(signal, SIG_DFL);
    {
      const Supervisor supervisor(*run.folder);
      for (const int signal : {SIGHUP, SIGUSR1}) raise(signal);
    }
    raise(SIGTERM);
  }));
  EXPECT_EQ(ending.code, SIGTERM);
}

TEST(Supervisor, TakesAFolderThatItCannotOpenForInUseOnlyInAShortage) {
  const RunFolder run;
  const auto in_use = [&] { return Supervisor(*run.folder).IsEarlierCommandRunning(); };
  EXPECT_TRUE(Refusing(SYS_openat, EMFILE, in_use));
  EXPECT_FALSE(Refusing(SYS_openat, ENOENT, in_use));
  EXPECT_FALSE(Refusing(SYS_flock, ENOLCK, in_use));
  const auto start = [&] { return Supervisor(*run.folder).Start({"true"}, "%p"); };
  EXPECT_EQ(Complaint(Refusing(SYS_flock, ENOLCK, start)),
            run.folder->Incoming() + ": cannot lock: No locks available [io-error]");
}

}  // namespace
}  // namespace profvet::collect

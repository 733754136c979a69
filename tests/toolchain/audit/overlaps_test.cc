// Where threads and signal handlers get between two looks, the recovered counts are true. The audit
// says so if it cannot tell what became of them.

#include <gmock/gmock.h>
#include <sys/ptrace.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "tests/toolchain/audit/audited.h"

namespace profvet::audit {
namespace {

class OverlapsTest : public AuditedTest {
 protected:
  OverlapsTest() {
    workspace_.Must(
        "clang-22 -fprofile-instr-generate -fprofile-update=atomic -pthread -o overlaps "
        "-Wl,--wrap=fwrite,--wrap=__llvm_profile_begin_counters "
        "$SOURCE/tests/toolchain/audit/overlaps.c");
  }

  bool IsNotAudited(const std::string& mode) {
    const std::string script = absl::StrCat("rm -f *.profraw\nLLVM_PROFILE_FILE=%m.profraw ",
                                            kAudit, " ./overlaps ", mode);
    return Findings(script).find("not-audited") != std::string::npos;
  }
};

TEST_F(OverlapsTest, AHandlerInsideAWriteOrAResetIsNotPassedOver) {
  for (const char* mode : {"write-in-write", "reset-in-write", "write-in-reset"}) {
    EXPECT_TRUE(IsNotAudited(mode)) << mode << outcome_;
    EXPECT_EQ(Recovered(), 2) << mode;
  }
  EXPECT_TRUE(IsNotAudited("fork-in-write"));
  EXPECT_THAT(outcome_.err, testing::HasSubstr("forked in the middle of a write"));
  EXPECT_EQ(Recovered(), 2);
  for (const char* mode : {"count-in-write", "quit-in-write"}) {
    EXPECT_FALSE(IsNotAudited(mode)) << mode << outcome_;
    EXPECT_EQ(Recovered(), 2) << mode;
  }
}

TEST_F(OverlapsTest, ForksAndHandlersWaitForAResetOrAMerge) {
  for (const char* mode : {"fork-beside-reset", "count-in-merge"}) {
    EXPECT_FALSE(IsNotAudited(mode)) << mode << outcome_;
    EXPECT_EQ(Recovered(), 300) << mode;
  }
}

TEST_F(OverlapsTest, OnlyFaultsAndSignalsThatMustKeepTheirOrderCutAMergeShort) {
  std::string at_once;
  for (const int signal : {SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGCONT, SIGTSTP,
                           SIGTTIN, SIGTTOU, SIGSYS, SIGRTMIN}) {
    absl::StrAppend(&at_once, signal, " ");
  }
  EXPECT_FALSE(IsNotAudited("each-signal")) << outcome_;
  EXPECT_EQ(outcome_.out, at_once);
}

TEST_F(OverlapsTest, ThreadsCountUntilAnExecEndsThem) {
  for (int round = 0; round < 5; ++round) {
    ASSERT_FALSE(IsNotAudited("exec-beside-thread")) << outcome_;
    const int64_t calls = std::stoll(workspace_.Must("od -An -td8 calls"));
    EXPECT_THAT(Recovered(), testing::AnyOf(calls, calls + 1));
  }
}

TEST_F(OverlapsTest, AChildWhoseForkWasNeverReportedIsNotKeptStopped) {
  EXPECT_EQ(workspace_.Run("profvet audit -- ./overlaps killed-in-fork").out, "reaped all\n");
}

TEST_F(OverlapsTest, AProcessThatIsKilledDuringAStopKeepsItsCounts) {
  // When the audit makes that request about SIGUSR2, the process is killed and gets to its exit.
  workspace_.Write("kill.c", R"(
    #include <signal.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    enum { kGetSignal = 0x4202 };
    long ptrace(int request, int tid, void* address, long data) {
      siginfo_t info = {0};
      const int is_peek = request <= 3;
      if (request == REQUEST && syscall(SYS_ptrace, kGetSignal, tid, 0, &info) == 0 &&
          info.si_signo == SIGUSR2 && kill(tid, SIGKILL) == 0) {
        while (syscall(SYS_ptrace, kGetSignal, tid, 0, &info) != 0) usleep(100);
      }
      const long result = syscall(SYS_ptrace, request, tid, address, is_peek ? (long)&data : data);
      return is_peek && result == 0 ? data : result;
    })");
  for (const int request : {PTRACE_GETSIGINFO, PTRACE_CONT}) {
    workspace_.Must(absl::StrCat("clang-22 -shared -fPIC kill.c -o kill.so -DREQUEST=", request));
    EXPECT_EQ(
        Findings(absl::StrCat("LD_PRELOAD=./kill.so ", kAudit, " ./overlaps signal-itself")),
        request == PTRACE_CONT ? "lost-to-signal:1 warning:not-audited:1" : "lost-to-signal:1")
        << outcome_;
    EXPECT_EQ(Recovered(), 1);
  }
}

TEST_F(OverlapsTest, AChildThatAsksNotToBeTracedCanExit) {
  EXPECT_EQ(workspace_.Run("profvet audit -- ./overlaps untraced").out, "00");
}

TEST_F(OverlapsTest, AProgramThatLocksAndMapsItsOwnFileGetsItsSignals) {
  const Outcome outcome = workspace_.Run(
      "llvm-strip-22 overlaps; profvet audit -- sh -c './overlaps map-own-file; echo $?'");
  EXPECT_EQ(outcome.out, "0\n") << outcome;
}

#ifdef __x86_64__  // Elsewhere the audit never moves a thread.
TEST_F(OverlapsTest, GivingUpAfterMovingAThreadLeavesItUnharmed) {
  // The first allocation fails after the audit has set registers or a signal mask for the Nth time.
  workspace_.Write("fail.c", R"(
    #include <stdlib.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    static int left, fails;
    __attribute__((constructor)) static void start(void) {
      left = atoi(getenv("NTH"));
      unsetenv("LD_PRELOAD");
    }
    long ptrace(int request, int tid, void* address, long data) {
      const int is_peek = request <= 3;
      if ((request == 6 || request == 13 || request == 0x420b) && --left == 0) fails = 1;
      const long result = syscall(SYS_ptrace, request, tid, address, is_peek ? (long)&data : data);
      return is_peek && result == 0 ? data : result;
    }
    void* __libc_malloc(size_t size);
    void* malloc(size_t size) { return fails && fails-- ? NULL : __libc_malloc(size); })");
  workspace_.Must("clang-22 -shared -fPIC fail.c -o fail.so");
  int shortages = 0;
  for (int nth = 1; nth <= 14; ++nth) {
    const Outcome outcome = workspace_.Run(absl::StrCat(
        "NTH=", nth, " LD_PRELOAD=./fail.so profvet audit -- ./overlaps reset-beside-thread"));
    EXPECT_EQ(outcome.out, "blocked 0\n") << nth << outcome;
    shortages += outcome.status == 2;
  }
  EXPECT_GT(shortages, 0);
}
#endif

TEST_F(OverlapsTest, AVforkChildMayOutliveItsParent) {
  EXPECT_FALSE(IsNotAudited("orphaned-vfork")) << outcome_;
  EXPECT_EQ(Recovered(), 1);
}

}  // namespace
}  // namespace profvet::audit

// Orders of stops that the kernel allows but seldom gives. scheduler.c explains the letters.

#include <gmock/gmock.h>
#include <sys/ptrace.h>

#include "absl/strings/str_cat.h"
#include "tests/toolchain/audit/audited.h"

namespace profvet::audit {
namespace {

class RacesTest : public AuditedTest {
 protected:
  static constexpr int kAtCue = 0;
  static constexpr char kGone[] = "it was gone before its last counts could be read\n";

  RacesTest() {
    workspace_.Must(R"(
      clang-22 -shared -fPIC $SOURCE/tests/toolchain/audit/scheduler.c -o scheduler.so
      clang-22 -fprofile-instr-generate -mllvm -runtime-counter-relocation -pthread -o races \
        $SOURCE/tests/toolchain/audit/races.c)");
  }

  // Gives the reasons of the `unobserved` events.
  std::string Race(const std::string& kind, int event, const std::string& steps) {
    outcome_ = workspace_.Run(absl::StrCat(
        "rm -f *.profraw recovered; LLVM_PROFILE_FILE=", pattern_, " EVENT=", event, " STEPS=",
        steps, " timeout -s KILL 100 env LD_PRELOAD=./scheduler.so ", kAudit, " ./races ", kind));
    return workspace_.Must(R"sh(jq -r 'select(.event == "unobserved") | .reason' log |
                                sed '/gained counts/d' | LC_ALL=C sort)sh");
  }

  int Lines(const std::string& file, const std::string& part) const {
    return std::stoi(workspace_.Must(absl::StrCat("grep -c '", part, "' ", file, " || :")));
  }

  std::string pattern_ = "%p.profraw";
};

TEST_F(RacesTest, TheChildOfAParentThatIsKilledInTheForkKeepsItsCounts) {
  const std::string unseen = absl::StrCat(kGone, "its fork was not seen\n");
  const std::string at_exit = workspace_.Run("test -e /proc/$$/task/$$/children").status == 0
                                  ? ""
                                  : "its fork was not seen\n";
  for (const auto& [kind, steps, reasons] : {
           std::tuple{"fork", "Pr", std::string()},
           {"fork", "kpp", at_exit},
           {"fork", "Pkpp", at_exit},
           {"fork", "Pksp", unseen},
           {"fork", "kspP", unseen},
           {"fork", "Ptr", ""},
           {"fork-under-reaper", "Pksp", unseen},
           {"fork-under-reaper", "kspPtt", unseen},
       }) {
    SCOPED_TRACE(steps);
    EXPECT_EQ(Race(kind, PTRACE_EVENT_FORK, steps), reasons) << outcome_;
    EXPECT_EQ(outcome_.out, "done\n");
    EXPECT_EQ(Recovered(), 15);
    EXPECT_EQ(Lines("log", R"("event":"fork")"), kind == std::string("fork") ? 2 : 3);
  }
}

TEST_F(RacesTest, TheMappedCountsOfAProcessThatEndsUnseenAreKept) {
  pattern_ = "%p%c.profraw";
  EXPECT_EQ(Race("fork", kAtCue, "ksp"), kGone) << outcome_;
  EXPECT_EQ(Recovered(), 10);
}

TEST_F(RacesTest, AThreadWaitsFiveSecondsForAFork) {
  EXPECT_EQ(Race("fork-beside-thread", PTRACE_EVENT_FORK, "Pttttr"), "") << outcome_;
  EXPECT_EQ(Race("fork-beside-thread", PTRACE_EVENT_FORK, "PtttttPr"),
            "a fork, reset or write took too long to wait for\n");
  EXPECT_EQ(outcome_.out, "done\n");
  EXPECT_EQ(Recovered(), 15);
}

TEST_F(RacesTest, AnAuditThatGivesUpLetsGoOfThoseThatItHolds) {
  for (const char* kind : {"fork", "fork-beside-thread"}) {
    Race(kind, PTRACE_EVENT_FORK, "Pnr");
    EXPECT_EQ(outcome_.status, 2) << outcome_;
    EXPECT_EQ(outcome_.out, "done\n");
    EXPECT_THAT(outcome_.err, testing::HasSubstr("the run was not audited: Too many open files"));
  }
}

TEST_F(RacesTest, CountsThatAnExecMayHaveHiddenAreInDoubt) {
  EXPECT_EQ(Race("exec-beside-thread /bin/true", PTRACE_EVENT_SECCOMP, "rP"), "") << outcome_;
  const int looks = Lines("log", R"("event":"snapshot")");
  EXPECT_EQ(Race("exec-beside-thread /bin/true", PTRACE_EVENT_SECCOMP, "rS"),
            "an exec ended its threads before their counts could be read\n");
  EXPECT_EQ(Lines("log", R"("event":"snapshot")"), looks) << "an earlier look stands in";
  EXPECT_EQ(Recovered(), 15);

  // Its memory is a new one, which must not be taken for the old.
  EXPECT_EQ(Race("exec /bin/true", PTRACE_EVENT_EXEC, "kpp"), "") << outcome_;
  EXPECT_EQ(Recovered(), 10);

  // The child counts after its parent's last look, and is in its exec when the parent is gone.
  EXPECT_EQ(Race("vfork /bin/true", kAtCue, "KPrpP"), "") << outcome_;
  EXPECT_EQ(Recovered(), 15);
  EXPECT_EQ(Race("vfork ./missing", kAtCue, "KPrpP"),
            "it ran in the memory of a parent that had ended\n");
}

TEST_F(RacesTest, ADaemonIsAnnouncedOnceAndLookedAtWhenTheWaitIsCutShort) {
  Race("daemon", PTRACE_EVENT_EXIT, "rpttttqtt");
  workspace_.Write("err", outcome_.err);
  EXPECT_EQ(Lines("err", "waiting for pid [0-9]* (Ctrl-C"), 1) << outcome_;
  EXPECT_THAT(outcome_.err, testing::HasSubstr("the audit ended before the process did"));
  EXPECT_EQ(Recovered(), 15);
}

}  // namespace
}  // namespace profvet::audit

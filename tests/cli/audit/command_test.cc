// The command behaves under the audit as it does without.

#include <gmock/gmock.h>

#include "tests/support/workspace.h"

namespace profvet::audit {
namespace {

using testing::HasSubstr;
using testing::Not;

class AuditCommandTest : public testing::Test {
 protected:
  // Gives scripts `await CONDITION`.
  Outcome Run(const std::string& script) const {
    return workspace_.Run(R"(
      await() { for _ in {1..3000}; do eval "$1" && return; sleep 0.02; done; return 1; }
      state() { awk '/^State:/ { print $2 }' "/proc/$1/status"; }
    )" + script);
  }

  // Runs `steps` while the audit, $audit, is a job of its own and its command, $(<pid), waits.
  void ExpectAJobToSurvive(const std::string& steps) const {
    const Outcome outcome = Run(R"(
      mkfifo gate
      set -m
      profvet audit -- sh -c 'echo $$ >pid; read line <gate; exit 3' &
      audit=$!
      set +m
      await '[[ -s pid ]]'
    )" + steps + R"(
      echo >gate
      wait -f $audit)");
    EXPECT_EQ(outcome.status, 3) << outcome;
  }

  Workspace workspace_;
};

TEST_F(AuditCommandTest, StreamsAndExitStatusAreTheCommands) {
  const Outcome outcome = Run("echo in | profvet audit -- sh -c 'cat; echo err >&2; exit 7'");
  EXPECT_EQ(outcome.status, 7);
  EXPECT_EQ(outcome.out, "in\n");
  EXPECT_THAT(outcome.err, testing::StartsWith("err\n"));
  EXPECT_EQ(Run("profvet audit -- sh -c 'kill -USR1 $$'").status, 128 + SIGUSR1);
}

TEST_F(AuditCommandTest, WordsAfterTheDashesAreLeftAlone) {
  EXPECT_EQ(Run("echo x >file; profvet audit -- echo @file --json '' --help").out,
            "@file --json  --help\n");
}

TEST_F(AuditCommandTest, TheCommandInheritsNothingFromTheAudit) {
  const Outcome outcome = Run(R"(
    trap '' CHLD HUP
    look() { "$@" grep -E '^Sig(Blk|Ign)' /proc/self/status; "$@" ls /proc/self/fd; }
    look >plain
    look profvet audit --log log --report report --recover recovered -- >audited
    diff plain audited)");
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST_F(AuditCommandTest, NoInstrumentedCodeIsNotClean) {
  const Outcome outcome = Run("profvet audit -- true");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("verdict: not audited"));
}

TEST_F(AuditCommandTest, ASignalToTheAuditReachesTheCommand) {
  const Outcome outcome = Run(R"(
    profvet audit -- sh -c 'trap "exit 5" TERM; : >ready; while :; do sleep 0.05; done' &
    await '[[ -e ready ]]'
    kill -TERM $!
    wait $!)");
  EXPECT_EQ(outcome.status, 5) << outcome;
}

TEST_F(AuditCommandTest, JobControlStopsAndResumesBoth) {
  ExpectAJobToSurvive(R"(
    kill -TSTP -- -$audit
    await '[[ $(state $audit) == T && $(state $(<pid)) == [tT] ]]'
    kill -CONT -- -$audit)");
}

TEST_F(AuditCommandTest, AStopSignalToTheAuditAloneStopsBothEachTime) {
  ExpectAJobToSurvive(R"(
    for signal in TSTP TSTP TTIN TTOU; do
      kill -$signal $audit
      await '[[ $(state $audit) == T && $(state $(<pid)) == [tT] ]]'
      kill -CONT $audit
      await '[[ $(state $(<pid)) == S ]]'
    done)");
}

TEST_F(AuditCommandTest, TheCommandKeepsItsTerminal) {
  const Outcome outcome = Run(
      R"(script -qec "profvet audit -- sh -c 'test -t 0 -a -t 1 && stty -echo && exit 4'" /dev/null)");
  EXPECT_EQ(outcome.status, 4) << outcome;
}

TEST_F(AuditCommandTest, WaitsForDaemonsAndSaysSo) {
  const Outcome outcome = Run(R"(
    mkfifo gate
    profvet audit -- sh -c '(read line <gate; : >done) &' 2>err &
    await 'grep -q "waiting for pid" err'
    echo >gate
    wait $!
    test -e done)");
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST_F(AuditCommandTest, ASignalEndsTheWaitForDaemons) {
  const Outcome outcome = Run(R"(
    profvet audit -- sh -c 'sleep 200 & exit 6' 2>err &
    await 'grep -q "waiting for pid" err'
    kill -TERM $!
    wait $!)");
  EXPECT_EQ(outcome.status, 6) << outcome;
  EXPECT_THAT(workspace_.Read("err"), HasSubstr("verdict:"));
}

TEST_F(AuditCommandTest, TheLogSurvivesTheAuditsDeath) {
  const Outcome outcome = Run(R"(
    profvet audit --log log -- sh -c 'env true; : >ready; exec sleep 200' &
    await '[[ -e ready ]]'
    kill -KILL $!
    profvet audit --from-log log --json)");
  EXPECT_THAT(outcome.out,
              HasSubstr(R"("command":"true","parent_death_signal":null,"ending":"exit 0")"));
  EXPECT_THAT(outcome.out, HasSubstr(R"("verdict": "not-audited")"));
}

TEST_F(AuditCommandTest, SaysHowToAllowTracing) {
  // The outer audit already traces every child of the inner one.
  const Outcome outcome = Run("profvet audit -- profvet audit -- touch ran");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("[cannot-trace]"));
  EXPECT_THAT(outcome.err, HasSubstr("--cap-add=SYS_PTRACE"));
  EXPECT_FALSE(workspace_.Exists("ran"));
}

TEST_F(AuditCommandTest, BadCommandLinesRunNothing) {
  for (const auto& [words, complaint] : {
           std::pair{"", "needs either a command"},
           {"touch ran", "needs either a command"},
           {"--from-log log -- touch ran", "needs either a command"},
           {"--allow nonsense -- touch ran", "there is no rule"},
           {"--recover no/such/folder -- touch ran", "no/such/folder"},
           {"--log no/such/folder -- touch ran", "no/such/folder"},
           {"--from-log missing", "missing: cannot open"},
           {"-- ./missing", "./missing: cannot run: No such file"},
       }) {
    const Outcome outcome = Run(std::string("profvet audit ") + words);
    EXPECT_EQ(outcome.status, 2) << words;
    EXPECT_THAT(outcome.err, HasSubstr(complaint));
    EXPECT_THAT(outcome.err, Not(HasSubstr("verdict")));
  }
  EXPECT_FALSE(workspace_.Exists("ran"));
}

TEST_F(AuditCommandTest, NoOutputReplacesTheLogOrAnotherOutput) {
  workspace_.Must("profvet audit --log log -- true; cp log copy; ln -s log link");
  for (const std::string words :
       {"--from-log log --recover log", "--from-log log --report link",
        "--log new --report ./new -- touch ran", "--report new --recover new -- touch ran"}) {
    const Outcome outcome = Run("profvet audit " + words);
    EXPECT_EQ(outcome.status, 2) << words;
    EXPECT_THAT(outcome.err, HasSubstr("need different files"));
  }
  EXPECT_EQ(workspace_.Read("log"), workspace_.Read("copy"));
  EXPECT_FALSE(workspace_.Exists("ran"));
  workspace_.Must("profvet audit --log /dev/null --report /dev/null -- true");
}

// One real program, so that the sanitizer builds see the whole path.
TEST_F(AuditCommandTest, ListsAllowsAndRecovers) {
  const Outcome outcome = Run(R"(
    CC=clang-22 $SOURCE/corpus/scenarios/run build fork_no_reset
    export LLVM_PROFILE_FILE=p-%m.profraw
    profvet audit --function work --allow doubled-by-fork --log log --recover out -- ./fork_no_reset
    offset=$(jq 'select(.event == "counter") | .offset' log | tail -1)
    od -An -td8 -j "$offset" -N8 p-*.profraw | tr -d ' '
    profvet show --function=work out | grep 'Function count')");
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "211\n    Function count: 111\n");
  EXPECT_THAT(outcome.err,
              testing::ContainsRegex(R"(work\[0\]: 101 at 0x[0-9a-f]+, 110 -> 211 at byte)"));
  EXPECT_THAT(outcome.err, HasSubstr("inherited 202, earned 22"));

  const Outcome again = Run("profvet audit --from-log log --recover again || cmp out again");
  EXPECT_EQ(again.status, 0) << again;
  EXPECT_THAT(again.out, HasSubstr("doubled 100 calls of work"));
  EXPECT_THAT(again.out, HasSubstr("110 -> 211 at byte"));
}

}  // namespace
}  // namespace profvet::audit

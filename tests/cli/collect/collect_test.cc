#include <gmock/gmock.h>

#include "absl/strings/match.h"
#include "collect/receipts.h"
#include "collect/state.h"
#include "tests/cli/collect/fixture.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::collect {
namespace {

using ::testing::HasSubstr;

TEST_F(Collect, GivesWhatLlvmGivesForTheSameRuns) {
  // Counters alone are summed inside a raw file; value data and one-byte counters cannot be.
  for (const std::string flags : {"-fprofile-instr-generate", "-fprofile-generate",
                                  "-fprofile-generate -mllvm -pgo-block-coverage",
                                  "-fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc"}) {
    Do("build " + flags + R"sh(
      rm -rf raw
      for n in 1 2 3 4 5 6; do LLVM_PROFILE_FILE=raw/$n ./worker $n fork; done | cat
      llvm-profdata-22 merge raw -o expected
      for hold in 0 64; do
        profvet collect -o out --hold=$hold -- bash -ec '
          for n in 1 2 3 4 5 6; do ./worker $n fork | cat; ((n % 3)) || await "counted $n"; done'
        diff <(llvm-profdata-22 merge --text out) <(llvm-profdata-22 merge --text expected)
        test ! -e out.collect
      done)sh");
  }
}

TEST_F(Collect, DeletesFilesWhileTheCommandRuns) {
  EXPECT_EQ(Do(R"sh(
    profvet collect -o out -- bash -ec '
      for n in {1..20}; do ./worker 1; done
      await "counted 20 && ((\$(find out.collect/{held,incoming} -type f | wc -l) == 1))"'
    calls)sh"),
            "20\n");
}

TEST_F(Collect, KeepsAForkedChildThatWritesAfterItsParentsFileIsGone) {
  EXPECT_EQ(Do(R"sh(
    profvet collect -o out -- bash -eo pipefail -c 'await "counted 1" | ./worker 7 fork | cat'
    calls)sh"),
            "107\n");
}

TEST_F(Collect, LeavesAFileAloneWhileItIsOpenForWriting) {
  EXPECT_EQ(Do(R"sh(
    LLVM_PROFILE_FILE=whole ./worker 5
    profvet collect -o out --max-loss=0 -- bash -ec '
      exec 3>>out.collect/incoming/slow
      head -c 100 whole >&3
      ./worker 1
      await "counted 1"
      tail -c +101 whole >&3'
    calls)sh"),
            "6\n");
}

TEST_F(Collect, WaitsForOrphans) {
  EXPECT_EQ(Do(R"sh(
    profvet collect -o out --wait=100 -- bash -c '(exec 100<&-; sleep 0.2; ./worker 3) &'
    calls)sh"),
            "3\n");
}

TEST_F(Collect, AnIgnoredHangupDoesNotEndTheWait) {
  EXPECT_EQ(Do(R"sh(
    nohup profvet collect -o out --wait=100 -- bash -c '
      (await "! test -e /proc/$$"; kill -HUP $PPID; sleep 0.2; ./worker 3) &'
    calls)sh"),
            "3\n");
}

TEST_F(Collect, SaysWhenItStopsWaiting) {
  const Outcome outcome = Try(R"sh(
    profvet collect -o out --wait=0 -- bash -c './worker 3; sleep 100 & echo $! >pid'
    kill "$(<pid)"
    calls)sh");
  EXPECT_EQ(outcome.out, "3\n") << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("[still-running]"));
}

TEST_F(Collect, SalvagesACutFileWithTheNamesOfADeletedOne) {
  const Outcome outcome = Try(R"sh(
    LLVM_PROFILE_FILE=whole ./worker 5
    profvet collect -o out --hold=0 --max-loss=0 --report=report -- bash -ec '
      ./worker 1; await "counted 1"; head -c -20 whole >out.collect/incoming/cut'
    calls
    jq -c '[.ok, .loss.percent, [.inputs[].state]]' report
    cmp out.damaged/*cut <(head -c -20 whole))sh");
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out,
              ::testing::MatchesRegex("6\n.true,0(\\.0)?,.\"intact\",\"repaired\"..\n"));
  EXPECT_THAT(outcome.err, HasSubstr("collected 2 profiles in out; 1 damaged or empty"));
  EXPECT_THAT(outcome.err, HasSubstr("kept in out.damaged"));
}

TEST_F(Collect, TooMuchLossKeepsTheCountsForAnotherTry) {
  const Outcome outcome = Try(R"sh(
    profvet collect -o out --max-loss=30 -- bash -c '
      for n in 1 2 3 4; do ./worker 2; done; ./worker 2 vanish')sh");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("[too-much-loss]"));
  EXPECT_FALSE(Exists("out"));
  // One process in five.
  EXPECT_EQ(Try("profvet collect -o out --resume --max-loss=19 --unknown-loss=estimate").status, 1);
  EXPECT_EQ(Do("profvet collect -o out --resume --max-loss=21 --unknown-loss=estimate; calls"),
            "8\n");
}

TEST_F(Collect, TakesCorrelatedProfilesOnceTheirProgramIsNamed) {
  Do("mv worker plain; build -fprofile-instr-generate -mllvm -profile-correlate=binary");
  for (const std::string hold : {"0", "64"}) {
    const std::string collect = "rm -f out report; profvet collect -o out --hold=" + hold;
    const std::string command = R"sh( -- bash -ec '
        ./worker 1; await "counted 1"; ./plain 2; ./plain 4; ./worker 8')sh";
    const Outcome outcome = Try(collect + " --report=report" + command);
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("Resume with --binary"));
    // With --hold=0 the refusal first comes while the command runs.
    EXPECT_EQ(absl::StrContains(outcome.err, "keeping every file"), hold == "0");
    EXPECT_FALSE(Exists("out"));
    EXPECT_EQ(Do("jq -c '[.ok, .findings[].rule]' report"), "[false,\"needs-correlation\"]\n");
    EXPECT_EQ(Do(collect + " --resume --binary=worker; calls"), "15\n");
    EXPECT_EQ(Do(collect + " --binary-file=worker" + command + "; calls"), "15\n");
  }
}

TEST_F(Collect, PassesOnTheExitStatusAndStillWrites) {
  EXPECT_EQ(Try("profvet collect -o out -- sh -c './worker 2; exit 42'").status, 42);
  EXPECT_EQ(Do("calls"), "2\n");
  EXPECT_EQ(Try("profvet collect -o out -- sh -c './worker 3; kill -9 $$'").status, 137);
  EXPECT_EQ(Do("calls"), "3\n");
}

TEST_F(Collect, PassesOnSignals) {
  EXPECT_EQ(Do(R"sh(
    profvet collect -o out -- bash -c 'trap "./worker 4; exit 7" TERM; touch ready; await false' &
    await 'test -e ready'
    kill -TERM $!
    wait $! || echo $?
    calls)sh"),
            "7\n4\n");
}

// strace kills the collector at its first call of one kind, then at its second, and so on.
TEST_F(Collect, ResumingAfterAKillAtAnyStepNeitherLosesNorDoubles) {
  EXPECT_THAT(Do(R"sh(
    export ASAN_OPTIONS=detect_leaks=0
    for n in 1 2 4; do LLVM_PROFILE_FILE=raw/run$n ./worker $n; done
    head -c -20 raw/run4 >raw/run4-cut
    profvet merge --salvage raw -o expected
    profvet collect -o start --max-loss=0 -- touch start.collect/incoming/empty || true
    rm start.collect/damaged/*
    cp raw/* start.collect/incoming
    kills=0
    for call in rename linkat unlink; do
      for ((nth = 1; ; ++nth)); do
        rm -rf out*
        cp -r start.collect out.collect
        strace -o /dev/null -e inject=$call:signal=KILL:when=$nth \
          profvet collect -o out --resume && break
        kills=$((kills + 1))
        profvet collect -o out --resume
        cmp out expected
        test ! -e out.collect
      done
    done
    echo $kills)sh"),
              ::testing::MatchesRegex("[1-9][0-9]\n"));
}

TEST_F(Collect, ResumingWaitsForTheCommandOfTheKilledRun) {
  EXPECT_EQ(Do(R"sh(
    profvet collect -o out -- bash -c './worker 1; await "test -e go"; ./worker 2' &
    await 'counted 1'
    kill -KILL $!
    wait $! || true
    profvet collect -o out --resume --wait=0 2>&1 | grep -c 'still running' || true
    touch go
    profvet collect -o out --resume --wait=100 -- ./worker 4
    calls)sh"),
            "1\n7\n");
}

TEST_F(Collect, TouchesNothingThatIsNotItsOwn) {
  Write("theirs/file", "precious");
  const Outcome outcome = Try("profvet collect -o out --folder=theirs -- ./worker 1");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("is not profvet's"));
  Do(R"sh(profvet collect -o out -- sh -c './worker 1; ln -s "$PWD"/theirs "$PWD"/theirs/file out.collect/incoming')sh");
  EXPECT_EQ(Read("theirs/file"), "precious");
}

TEST_F(Collect, RefusesWhatCannotWorkBeforeItRunsAnything) {
  Do("profvet collect -o stale --max-loss=0 -- ./worker 1 vanish || true");
  for (const auto& [options, complaint] :
       std::vector<std::pair<std::string, std::string>>{{"", "needs -o"},
                                                        {"-o missing/out", "cannot write"},
                                                        {"-o out --folder=50%", "would expand"},
                                                        {"-o out --folder=.", "outside --folder"},
                                                        {"-o out --pattern=%m", "starts with %p"},
                                                        {"-o out --resume", "no run to resume"},
                                                        {"-o stale", "--resume to keep"}}) {
    const Outcome outcome = Try("profvet collect " + options + " -- touch ran");
    EXPECT_EQ(outcome.status, 2) << options;
    EXPECT_THAT(outcome.err, HasSubstr(complaint));
    EXPECT_FALSE(Exists("ran"));
  }
  EXPECT_THAT(Try("profvet collect -o out -- ./absent").err, HasSubstr("cannot run"));
  EXPECT_THAT(Try("profvet collect -o out -- profvet collect -o out -- true").err,
              HasSubstr("is using this folder"));
  const Outcome none = Try("profvet collect -o out -- true");
  EXPECT_EQ(none.status, 1);
  EXPECT_THAT(none.err, HasSubstr("[no-profiles]"));
  EXPECT_FALSE(Exists("out.collect"));
}

TEST(CollectState, AStoredFolderOfVersion1StillResumes) {
  // It has a part, a spent file, a sum that was never committed, and two files not yet counted.
  EXPECT_THAT(Workspace().Must(R"sh(
    cp -r "$SOURCE/corpus/collect/version-1" out.collect
    profvet collect -o out --resume
    profvet show --function=Work out)sh"),
              HasSubstr("Function count: 15\n"));
}

TEST(CollectState, StoredReceiptsOfVersion1StillOpen) {
  const Workspace space;
  space.Must(R"sh(
    cp -r "$SOURCE/corpus/collect/version-1" out.collect
    install -D "$SOURCE/corpus/collect/receipts-version-1" out.collect/notes/receipts)sh");
  EXPECT_EQ(Must(ReadReceipts(Must(Folder::Resume(space.Path("out.collect"))))),
            CountsByName({{"4000000002.profraw", 7 + 15}, {"a b\n.profraw", 1}}));
}

TEST(CollectState, KeepsAnyName) {
  const State state{
      .parts = {"1-a b \n#\xff "}, .spent = {"2.sum"}, .next_number = 3, .counts = 1e30};
  EXPECT_EQ(Must(DecodeState(EncodeState(state))), state);
}

TEST(CollectState, RefusesOtherVersionsCutFilesAndPaths) {
  EXPECT_THAT(Complaint(DecodeState("profvet-collect 2\nend\n")), HasSubstr("profvet-collect 2"));
  EXPECT_THAT(Complaint(DecodeState("profvet-collect 1\nnext 2\n")), HasSubstr("[truncated]"));
  EXPECT_THAT(Complaint(DecodeState("profvet-collect 1\nspent 1/../../x\nend\n")),
              HasSubstr("cannot understand"));
}

}  // namespace
}  // namespace profvet::collect

#include "audit/ledger/ledger.h"

#include <gmock/gmock.h>

#include <cerrno>
#include <csignal>

#include "audit/ledger/held_counts.h"
#include "audit/ledger/rules.h"
#include "fuzz/audit/reports.h"
#include "fuzz/audit/simulation.h"

namespace profvet::audit {
namespace {

TEST(LedgerProperty, TellsTheTruthAboutSimulatedProcessTrees) {
  int with_loss = 0;
  int with_doubling = 0;
  int healthy = 0;
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    fuzz::Random random(seed);
    const fuzz::SimulatedRun run = fuzz::SimulateRun(random);
    ASSERT_EQ(fuzz::LedgerMistake(run), "") << "seed " << seed;
    with_loss += run.lost.empty() ? 0 : 1;
    with_doubling += run.doubled.empty() ? 0 : 1;
    healthy += run.lost.empty() && run.doubled.empty() && !run.earned.empty() ? 1 : 0;
  }
  EXPECT_GT(with_loss, 100);
  EXPECT_GT(with_doubling, 100);
  EXPECT_GT(healthy, 50);
}

TEST(LedgerProperty, TheOracleNoticesAMissingWrite) {
  fuzz::SimulatedRun run;
  for (uint64_t seed = 0; run.on_file.empty(); ++seed) {
    fuzz::Random random(seed);
    run = fuzz::SimulateRun(random);
  }
  std::erase_if(run.events, [](const Event& event) { return event.kind() == EventKind::kWrite; });
  EXPECT_NE(fuzz::LedgerMistake(run), "");
}

// The stock runtime can write to a name that another thread has just freed.
TEST(LedgerProperty, TextAndJsonAgreeOnAFileNameThatIsNotText) {
  int escaped = 0;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    fuzz::Random random(seed);
    fuzz::SimulatedRun run = fuzz::SimulateRun(random);
    for (Event& event : run.events) {
      if (auto* write = std::get_if<events::Write>(&event.payload))
        write->path += "\xbc\x1b\xe2\x80";
    }
    const Result<fuzz::AuditReports> reports = fuzz::ReportOn(run.events, {.show_healthy = true});
    ASSERT_TRUE(reports.ok());
    EXPECT_EQ(fuzz::ReportMistake(reports->json, reports->text, /*all=*/true), "") << reports->text;
    escaped += reports->text.find(R"(\xbc\x1b\xe2\x80)") != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(escaped, 10);
}

TEST(LedgerProperty, SitesAddUpToATotalThatHasSaturated) {
  std::vector<Event> run;
  for (const Pid pid : {1, 2, 3}) {
    run.push_back({events::Start(), pid});
    run.push_back({events::Load{.path = "/program"}, pid, 1});
    const Look look{Counts{{0, UINT64_MAX - 1}}};
    run.push_back({events::Snapshot{look}, pid, 1});
    if (pid == 1) run.push_back({events::Reset{look}, pid, 1});
    run.push_back({events::End(), pid});
  }
  const Result<fuzz::AuditReports> reports = fuzz::ReportOn(run, {.show_healthy = true});
  ASSERT_TRUE(reports.ok());
  EXPECT_EQ(reports->json["sites"].size(), 2);
  EXPECT_EQ(reports->json["binaries"][0]["lost"], UINT64_MAX);
  EXPECT_EQ(fuzz::ReportMistake(reports->json, reports->text, /*all=*/true), "") << reports->text;
}

// A program with one counter.
class LedgerTest : public testing::Test {
 protected:
  static Counts Value(uint64_t value) { return value == 0 ? Counts() : Counts{{0, value}}; }

  events::Load Program(Pid parent = 0) const {
    return {.parent = parent, .path = "/program", .flags = flags_ >> 32, .stripped = stripped_};
  }
  void Load(Pid pid) { ledger_.Add({Program(), pid, 1}); }
  void Inherit(Pid pid, uint64_t memory, Pid parent) {
    ledger_.Add({events::Inherit{Program(parent), {Value(memory)}}, pid, 1});
  }
  void Open(Pid pid, uint64_t memory) { ledger_.Add({events::Open{"", {Value(memory)}}, pid, 1}); }
  void Snapshot(Pid pid, uint64_t memory) {
    ledger_.Add({events::Snapshot{{Value(memory)}}, pid, 1});
  }
  void Start(Pid pid) {
    ledger_.Add({events::Start(), pid});
    Load(pid);
  }
  void Fork(Pid parent, Pid child, uint64_t memory) {
    ledger_.Add({events::Fork{parent}, child});
    Inherit(child, memory, parent);
  }
  void Write(Pid pid, uint64_t memory, uint64_t before, uint64_t after,
             const std::string& path = "/pool") {
    Open(pid, memory);
    ledger_.Add(
        {events::Write{.path = path, .before = Value(before), .after = Value(after)}, pid, 1});
  }
  void End(Pid pid, uint64_t memory) {
    Snapshot(pid, memory);
    ledger_.Add({events::End(), pid});
  }
  // A whole process with several counters, which writes a new file that is named after it.
  void RunAndWrite(Pid pid, const Counts& memory) {
    Start(pid);
    const std::string path = "/" + std::to_string(pid);
    ledger_.Add({events::Open{path, {memory}}, pid, 1});
    ledger_.Add({events::Write{.path = path, .before = Counts(), .after = memory}, pid, 1});
    ledger_.Add({events::End(), pid});
  }
  // "rule:pid ..."
  std::string Finish() {
    totals_ = ledger_.Finish();
    return found_;
  }

  uint64_t flags_ = 0;
  bool stripped_ = false;
  std::string found_;
  std::string messages_;
  ProcessAccount last_account_;
  std::vector<ModuleTotals> totals_;
  Ledger ledger_{{.find_counter_map = [](const auto&) { return nullptr; },
                  .report =
                      [this](const Finding& finding) {
                        found_ += (found_.empty() ? "" : " ") + std::string(finding.rule->name) +
                                  ":" + std::to_string(finding.pid.value_or(0));
                        messages_ += finding.message + "\n";
                      },
                  .process_ended = [this](ProcessAccount it) { last_account_ = std::move(it); }}};
};

TEST_F(LedgerTest, AChildMayWriteWhatItsParentEarned) {
  Start(1);
  Fork(1, 2, 100);
  End(1, 100);
  Write(2, 110, 0, 110);
  End(2, 110);
  EXPECT_EQ(Finish(), "");
}

TEST_F(LedgerTest, TheChildIsBlamedWhoeverWritesFirst) {
  Start(1);
  Fork(1, 2, 100);
  Fork(1, 3, 100);
  Write(2, 100, 0, 100);
  Write(1, 100, 100, 200);
  Write(3, 100, 200, 300);
  for (const Pid pid : {1, 2, 3}) End(pid, 100);
  EXPECT_EQ(Finish(), "doubled-by-fork:2 doubled-by-fork:3");
}

TEST_F(LedgerTest, WhatAMergeAddedToMemoryIsInheritedToo) {
  Start(1);
  Open(1, 5);
  ledger_.Add(
      {events::Write{.effect = WriteEffect::kMerged, .before = Value(10), .after = Value(15)}, 1,
       1});
  Fork(1, 2, 15);
  messages_.clear();
  Write(2, 15, 0, 15);
  EXPECT_EQ(
      messages_,
      "pid 2 doubled 15 counts in 1 counter: inherited from pid 1 at fork, and written twice\n");
  for (const Pid pid : {1, 2}) End(pid, 15);
  ledger_.Add({events::Truncate{"/pool"}, 9});
  EXPECT_THAT(messages_, testing::HasSubstr("\npid 1 lost 15 counts"));
}

TEST_F(LedgerTest, AFileThatGainsTooLittleIsAMismatch) {
  Start(1);
  Write(1, 100, 0, 60);
  End(1, 100);
  EXPECT_EQ(Finish(), "write-mismatch:1 write-mismatch:1");
}

TEST_F(LedgerTest, AFallingCounterIsAFaultUnlessAResetCouldGoUnseen) {
  Start(1);
  Snapshot(1, 100);
  Write(1, 90, 0, 90);
  End(1, 90);
  stripped_ = true;
  Start(2);
  Snapshot(2, 100);
  Write(2, 5, 90, 95);
  End(2, 5);
  EXPECT_EQ(Finish(), "counter-decreased:1 not-audited:2 lost-to-reset:2");
}

TEST_F(LedgerTest, AParentDeathSignalInsideAWriteIsNamed) {
  Start(1);
  Open(1, 7);
  ledger_.Add({events::Write{.outcome = WriteOutcome::kInterrupted, .signal = SIGTERM}, 1, 1});
  ledger_.Add({events::End{.signal = SIGTERM, .parent_death = true}, 1});
  EXPECT_EQ(Finish(), "lost-to-signal:1");
  EXPECT_EQ(messages_,
            "pid 1 lost 7 counts in 1 counter: SIGTERM on parent death, inside the write\n");
}

TEST_F(LedgerTest, ATornWriteSaysWhyItStopped) {
  Start(1);
  for (auto [write, why] : std::vector<std::pair<events::Write, std::string>>{
           {{.outcome = WriteOutcome::kInterleaved}, "another process changed it meanwhile"},
           {{.outcome = WriteOutcome::kInterrupted}, "it ended, inside the write"},
           {{.outcome = WriteOutcome::kInterrupted, .signal = SIGHUP}, "SIGHUP, inside the write"},
           {{.outcome = WriteOutcome::kFailed, .error = EPERM}, "Operation not permitted"},
           {{}, "the profile is incomplete"},
           {{.effect = WriteEffect::kMapped},
            "continuous mode writes no value data; compile with -mllvm -disable-vp"}}) {
    write.path = "/p";
    write.damaged = true;
    ledger_.Add({write, 1, 1});
    ledger_.Add({events::HandOver{"/p"}});
    EXPECT_EQ(std::exchange(messages_, ""), "pid 1 left p unreadable at 0 bytes: " + why + "\n");
  }
}

TEST_F(LedgerTest, WhatAWriterFindsInAMappedFileIsEarnedOnce) {
  for (const Pid pid : {1, 2}) {
    Start(pid);
    const Counts found = Value(7 * (pid - 1));
    ledger_.Add(
        {events::Write{.effect = WriteEffect::kMapped, .before = found, .after = found}, pid, 1});
  }
  ledger_.Add({events::MappedCounts{Value(9)}, 1, 1});
  for (const Pid pid : {1, 2}) End(pid, 0);
  EXPECT_EQ(Finish(), "");
  EXPECT_EQ(totals_.at(0).earned, Value(9));
}

TEST_F(LedgerTest, WhatIsAppendedToATornFileIsLost) {
  for (const Pid pid : {1, 2}) {
    Start(pid);
    Open(pid, 5 * pid);
    ledger_.Add({events::Write{.path = "/p",

                               .appended = true,
                               .damaged = pid == 1,
                               .offset = 100 * pid,
                               .size = 150 * pid},
                 pid, 1});
    End(pid, 5 * pid);
  }
  Finish();
  EXPECT_THAT(messages_, testing::EndsWith("pid 2 lost 10 counts in 1 counter: pid 1 tore p\n"));
  EXPECT_EQ(totals_.at(0).lost, Value(15));
}

TEST_F(LedgerTest, CountsInAMappedFileThatWasRemovedEarlierAreLostToo) {
  Start(1);
  ledger_.Add(
      {events::Write{.effect = WriteEffect::kMapped, .before = Counts(), .after = Counts()}, 1, 1});
  for (const uint64_t now : {3, 10}) ledger_.Add({events::MappedCounts{Value(now), true}, 1, 1});
  End(1, 0);
  EXPECT_EQ(Finish(), "file-removed:1 file-removed:1");
  EXPECT_EQ(totals_.at(0).lost, Value(10));
}

TEST_F(LedgerTest, CoverageThatAnotherProcessWritesIsNotLost) {
  flags_ = format::kOneByteCounters;
  Start(1);
  End(1, 1);
  Start(2);
  Write(2, 1, 0, 1);
  Write(2, 1, 1, 1);
  End(2, 1);
  EXPECT_EQ(Finish(), "");
}

TEST_F(LedgerTest, CoverageIsLostWithItsOnlyFileWhileItsWriterLives) {
  flags_ = format::kOneByteCounters;
  Start(1);
  Write(1, 1, 0, 1);
  ledger_.Add({events::Truncate{"/pool"}, 9});
  End(1, 1);
  EXPECT_EQ(Finish(), "clobbered:9");
}

TEST_F(LedgerTest, CoverageIsNotLostWithOneOfTwoFiles) {
  flags_ = format::kOneByteCounters;
  for (const Pid pid : {1, 2, 3}) {
    Start(pid);
    Write(pid, 1, pid == 3 ? 1 : 0, 1, pid == 1 ? "/other" : "/pool");
    End(pid, 1);
  }
  ledger_.Add({events::Truncate{"/pool"}, 9});
  EXPECT_EQ(Finish(), "");
}

TEST_F(LedgerTest, CoverageThatTwoProcessesWroteIsLostOnce) {
  flags_ = format::kOneByteCounters;
  for (const Pid pid : {1, 2}) {
    Start(pid);
    Write(pid, 1, pid - 1, 1);
    End(pid, 1);
  }
  ledger_.Add({events::Truncate{"/pool"}, 9});
  EXPECT_EQ(Finish(), "clobbered:9");
  EXPECT_EQ(totals_.at(0).lost, Value(1));
}

TEST_F(LedgerTest, CoverageThatANewcomerFindsInAMappedFileIsOnFile) {
  flags_ = format::kOneByteCounters;
  Start(3);
  End(3, 1);
  for (const Pid pid : {1, 2}) {
    Start(pid);
    const Counts found = Value(pid - 1);
    ledger_.Add(
        {events::Write{
             .path = "/pool", .effect = WriteEffect::kMapped, .before = found, .after = found},
         pid, 1});
  }
  for (const Pid pid : {1, 2}) End(pid, 0);
  EXPECT_EQ(Finish(), "");
  EXPECT_EQ(totals_.at(0).earned, Value(1));
}

// Only the first process reaches counter 1, and only counter 0 is remembered of its file.
class AbridgedCoverageTest : public LedgerTest {
 protected:
  void SetUp() override {
    flags_ = format::kOneByteCounters;
    RunAndWrite(1, {{0, 1}, {1, 1}});
    for (Pid pid = 2; pid <= 18; ++pid) RunAndWrite(pid, Value(1));
  }
  void Remove(Pid pid) {
    ledger_.Add({events::File{.path = "/" + std::to_string(pid), .removed = true}});
  }
};

TEST_F(AbridgedCoverageTest, MakesUpForALossWhileItsFileIsThere) {
  Start(19);
  ledger_.Add({events::Snapshot{{Counts{{1, 1}}}}, 19, 1});
  ledger_.Add({events::End(), 19});
  Remove(18);
  EXPECT_EQ(Finish(), "");
}

TEST_F(AbridgedCoverageTest, IsInDoubtIfAnotherFileHasTheCounterThatIsRemembered) {
  Remove(1);
  EXPECT_EQ(Finish(), "not-audited:1");
  EXPECT_EQ(messages_,
            "coverage of program may be lost: 1 was removed, and the audit no longer knew all that "
            "this older file held\n");
  EXPECT_TRUE(totals_.at(0).lost_more);
}

TEST_F(AbridgedCoverageTest, IsInDoubtOnceIfAnEarlierLossHasThatCounter) {
  for (const Pid pid : {18, 1, 2}) Remove(pid);
  EXPECT_EQ(Finish(), "not-audited:1");
}

TEST(FileContent, CountsOnceForEachCounterHoweverOftenItIsAbridged) {
  const LedgerOptions options{.find_counter_map = [](const auto&) { return nullptr; }};
  ModuleBook module({.flags = format::kOneByteCounters >> 32}, options);
  const Counts both = {{0, 1}, {1, 1}};
  FileContent content;
  for (int write = 0; write < 2; ++write) {
    content.Reach(module, both);
    content.Keep(module, {both});
    EXPECT_EQ(module.files_reaching, both);
    content.Abridge();
    EXPECT_EQ(module.files_reaching, (Counts{{0, 1}}));
    EXPECT_EQ(module.presumed_on_file, (Counts{{1, 1}}));
  }
}

TEST_F(LedgerTest, ALogThatStopsIsNotClean) {
  Start(1);
  Snapshot(1, 100);
  EXPECT_EQ(Finish(), "not-audited:1");
}

TEST_F(LedgerTest, InTheRuntimesLogAModuleThatNeverWroteIsLost) {
  Load(1);
  Inherit(2, 0, 1);
  Load(3);
  Open(3, 7);
  EXPECT_EQ(Finish(), "lost-to-exit:1 not-audited:2 lost-to-signal:3");
}

TEST_F(LedgerTest, AChangeIsFoundInAFileThatIsKeptOnlyAsADigest) {
  for (Pid pid = 1; pid <= 100; ++pid) {
    Start(pid);
    Write(pid, 5, 0, 5, "/pool-" + std::to_string(pid));
    End(pid, 5);
  }
  ledger_.Add({events::File{.path = "/pool-1", .after = Value(5)}});
  ledger_.Add({events::File{.path = "/pool-2", .after = Value(6)}});
  ledger_.Add({events::File{.path = "/pool-3", .removed = true}});
  EXPECT_EQ(Finish(), "changed-on-file:2 file-removed:3");
}

TEST_F(LedgerTest, RemembersNothingOfFinishedChildrenEvenIfOneIsAlwaysAlive) {
  Start(1);
  Fork(1, 2, 2);
  for (Pid pid = 3; pid < 3000; ++pid) {
    Fork(1, pid, pid);
    End(pid - 1, pid - 1);
    ASSERT_LT(ledger_.Footprint(), 16);
  }
}

TEST_F(LedgerTest, ForgetsWhichChildWroteWhatOnceTheyAreMany) {
  Start(1);
  size_t largest = 0;
  for (Pid pid = 2; pid < 400; ++pid) {
    Fork(1, pid, pid);
    Write(pid, pid, 0, pid, "/p");
    End(pid, pid);
    ledger_.Add({events::HandOver{"/p"}});
    largest = std::max(largest, ledger_.Footprint());
  }
  EXPECT_EQ(largest, 1 + 129);  // The parent, and its batches.
}

TEST_F(LedgerTest, CountsTheStepsThatItLeavesOut) {
  Start(1);
  for (size_t step = 0; step < kMostStepsKept + 3; ++step) {
    ledger_.Add({events::Dump(), 1, 1});
    ledger_.Add({events::Counter(), 1, 1});
  }
  End(1, 0);
  const ModuleAccount& account = last_account_.modules.at(0);
  ASSERT_EQ(account.steps.size(), kMostStepsKept);
  EXPECT_EQ(account.steps_left_out, 3);
  EXPECT_EQ(account.steps.back().counters.size(), 1);
}

TEST_F(LedgerTest, ForgetsTheFileThatWasWrittenLongestAgo) {
  for (Pid pid = 1; pid <= kMostFilesFollowed + 3; ++pid) {
    Start(pid);
    const uint64_t before = pid == 4 ? 1 : 0;
    Write(pid, 1, before, before + 1, "/p-" + std::to_string(pid == 4 ? 1 : pid));
    End(pid, 1);
  }
  EXPECT_EQ(ledger_.Footprint(), kMostFilesFollowed + 1);
  for (const Pid pid : {1, 2, 3}) ledger_.Add({events::Truncate{"/p-" + std::to_string(pid)}, pid});
  EXPECT_EQ(Finish(), "clobbered:1 clobbered:3");
}

}  // namespace
}  // namespace profvet::audit

#include "collect/collector.h"

#include <filesystem>

#include "collect/files.h"
#include "collect/restore.h"
#include "collect/rules.h"
#include "fuzz/runtime/made_module.h"
#include "instr/io/read.h"
#include "instr/merge/rules.h"
#include "tests/unit/collect/fixture.h"

namespace profvet::collect {
namespace {

using ::testing::HasSubstr;

constexpr uint64_t kRaw10 = 10 | format::kIrLevel;

// Each function has `count` in its first counter, and `bits` in each byte of its bitmap.
std::string RawFile(const fuzz::ModuleShape& shape, uint64_t count = 1, char bits = 0) {
  fuzz::MadeModule made(shape, 0, 0);
  for (size_t function = 0; function < shape.functions.size(); ++function) {
    made.Count(function, 0, count);
  }
  std::ranges::fill(made.module().bitmap, bits);
  return made.Write();
}

TEST(RawSum, AddsTheCountersAndJoinsTheBitmapsOfEachModule) {
  const auto file = [](uint64_t count, char bits) {
    return RawFile({kRaw10, {{2, 3}, {1, 1}}}, count, bits) +
           RawFile({kRaw10, {{1, 8}}}, 2 * count, bits);
  };
  RawSum sum = RawSum::Start(file(1, 0b011), 4).value();
  EXPECT_TRUE(sum.Add(file(255, 0b110), 1020));
  const auto records = [](Bytes bytes) { return Must(instr::ReadProfile(bytes)).records; };
  EXPECT_EQ(records(sum.bytes()), records(file(256, 0b111)));
}

TEST(RawSum, AddsNothingThatLiesElsewhereOrMightOverflow) {
  const std::string file = RawFile({kRaw10, {{1}}});
  RawSum sum = RawSum::Start(file, 0x1p53).value();
  EXPECT_FALSE(sum.Add(RawFile({kRaw10, {{1}}, 0, "build ID"}), 1));
  EXPECT_FALSE(sum.Add(file, 0x1p55));
  EXPECT_EQ(sum.bytes(), file);
  EXPECT_TRUE(sum.Add(file, 0x1p53));
  EXPECT_TRUE(sum.Add(file, 0x1p54));
  EXPECT_FALSE(sum.Add(file, 0x1p10));
}

TEST(RawSum, CannotHoldValuesTimestampsOrOneByteCounters) {
  EXPECT_FALSE(RawSum::Start(RawFile({kRaw10, {{1, 0, {0, 1, 0}}}}), 1));
  EXPECT_FALSE(RawSum::Start(RawFile({kRaw10 | format::kTemporal, {{1}}}), 1));
  EXPECT_FALSE(RawSum::Start(RawFile({kRaw10 | format::kOneByteCounters, {{8}}}), 1));
  EXPECT_FALSE(RawSum::Start("f\n1\n1\n1\n", 1));
}

TEST(PatternHas, SeesOnlySpecifiers) {
  for (const char* pattern : {"%m", "%p%m", "%p-%12m.profraw"}) {
    EXPECT_TRUE(PatternHas(pattern, 'm')) << pattern;
  }
  for (const char* pattern : {"", "m", "%", "%4", "%pm", "%%m", "%p-m%c"}) {
    EXPECT_FALSE(PatternHas(pattern, 'm')) << pattern;
  }
}

struct CollectedRun : RunFolder {
  explicit CollectedRun(uint64_t hold = 1 << 20) {
    Must(folder->CloseInbox(true));
    collector.emplace(*folder, CollectorOptions{.most_held_bytes = hold});
    Must(StartReceipts(*folder));
  }

  void Put(const std::string& name, const std::string& file) {
    Append(folder->Incoming() + "/" + name, file);
    Must(collector->Step());
  }

  Collected Finish(const AuditedRun& audit, double most_loss = 100,
                   const ops::OutputShape& output = {}) {
    return Must(FinishAudited(*collector, *folder, audit, {.salvage = true, .most_loss = most_loss},
                              output, true));
  }

  std::optional<Collector> collector;
};

class Collecting : public testing::Test {
 protected:
  void SetUp() override {
    const Workspace space;
    if (ProbeLeases(space.Path("probe")) == LeasesSee::kNothing) GTEST_SKIP() << "no leases";
  }

  // Without and with a merge on the way, and without and with an audit that saw nothing.
  static std::vector<ops::MergeResult> InEachWay(const std::vector<std::string>& files,
                                                 const ops::OutputShape& output = {}) {
    std::vector<ops::MergeResult> results;
    for (const int way : {0, 1, 2, 3}) {
      CollectedRun run(way % 2 == 0 ? 1 << 20 : 0);
      for (size_t i = 0; i < files.size(); ++i) {
        Append(absl::StrCat(run.folder->Incoming(), "/file", i), files[i]);
      }
      Must(run.collector->Step());
      AuditedRun audit{.earned = Must(instr::ReadProfile(":ir\nother\n1\n1\n0\n"))};
      audit.earned.origin = Must(instr::ReadProfile(files[0])).origin;
      results.push_back(way < 2 ? Must(run.collector->Finish({.salvage = true}, output)).merged
                                : run.Finish(audit, 100, output).merged);
    }
    return results;
  }
};

TEST_F(Collecting, MergesOncePartsExceedTheHoldAndFourTimesTheLastMerge) {
  const std::string file = ":ir\nf\n1\n1\n1\n#" + std::string(100, '-');
  CollectedRun run(2 * file.size());
  uint64_t held = 0, most = 2 * file.size(), parts = 0;
  for (int merges = 0; merges < 2;) {
    run.Put("file", file);
    held += file.size();
    parts = held > most ? 1 : parts + 1;
    ASSERT_EQ(run.folder->state().parts.size(), parts);
    if (held <= most) continue;
    held = std::filesystem::file_size(run.folder->Held(*run.folder->state().parts.begin()));
    most = 4 * held;
    ++merges;
  }
}

TEST_F(Collecting, KeepsOneSiblingOfEachProgramUntilTheyExceedTheHold) {
  const auto file = [](size_t functions) {
    return RawFile({kRaw10, std::vector<fuzz::FunctionShape>(functions)});
  };
  CollectedRun run(file(1).size() + file(2).size());
  for (const auto& [functions, siblings] :
       {std::pair(1, 1U), {1, 1}, {2, 2}, {1, 2}, {3, 3}, {4, 3}}) {
    run.Put("file", file(functions));
    EXPECT_EQ(Must(NamesIn(run.folder->Siblings())).size(), siblings) << functions;
  }
}

TEST_F(Collecting, TellsOnceWhatAnyMergeFinds) {
  for (const auto& merged : InEachWay({":ir\nf\n1\n1\n5\n", ":ir\nf\n1\n2\n5\n7\n"})) {
    EXPECT_EQ(merged.findings.Count(merge::kCounterMismatch), 1U);
  }
}

TEST_F(Collecting, WarnsOfBitmapsOfTwoMeanings) {
  const std::string old = RawFile({9 | format::kIrLevel, {{1, 1}}});
  for (const auto& merged : InEachWay({RawFile({kRaw10, {{1, 1}}}), old})) {
    EXPECT_EQ(merged.findings.Count(Severity::kWarning), 1U);
  }
}

TEST_F(Collecting, KeepsVtableNamesAndBuildIdsThatTheOutputCanHold) {
  for (const auto& merged : InEachWay({RawFile({kRaw10, {{1}}, 2})}, {.keep_vtable_names = true})) {
    EXPECT_EQ(Must(instr::ReadProfile(merged.file.value())).vtable_names.size(), 2U);
  }
  // Unless it is asked for another, LLVM 14 gets an indexed version without build IDs.
  const std::string file = RawFile({8 | format::kIrLevel, {{1}}, 0, "an\nID"});
  for (const auto& merged : InEachWay({file}, {.format = {.indexed_version = 9}})) {
    EXPECT_THAT(Must(instr::ReadProfile(merged.file.value())).binary_ids,
                testing::ElementsAre("an\nID"));
    EXPECT_EQ(merged.findings.Count(merge::kLeftOut), 0U);
  }
  for (const auto& merged : InEachWay({file}))
    EXPECT_EQ(merged.findings.Count(merge::kLeftOut), 1U);
}

TEST_F(Collecting, KeepsTheBuildIdsOfEveryMergeAlsoAfterResuming) {
  CollectedRun run(0);
  for (const char* id : {"b", "c", "a"}) {
    run.Put("file", RawFile({8 | format::kIrLevel, {{1}}, 0, id}));
    run.collector.reset();
    run.Resume();
    run.collector.emplace(*run.folder, CollectorOptions{.most_held_bytes = 0});
  }
  const Collected collected = Must(run.collector->Finish({}, {.format = {.indexed_version = 9}}));
  EXPECT_THAT(collected.merged.profile.binary_ids, testing::ElementsAre("a", "b", "c"));
  for (const std::string bad : {"abc", "xy"}) {
    const std::string path = run.space.Write("run/notes/build-ids", bad);
    EXPECT_EQ(Complaint(run.collector->Finish()),
              path + ": line 1: expected a build ID, not '" + bad + "' [bad-text]");
  }
}

TEST_F(Collecting, ExplainsEachLossThatLeftNoFile) {
  const std::pair<NotedLoss, std::string> cases[] = {
      {{&kInboxUnreachable, "42"}, "cannot write to the inbox, so its counts are lost"},
      {{&kSharedPid, "1.profraw"}, "several processes may have used the name '1.profraw'"},
      {{&kInboxDisturbed, kWholeInbox}, "the inbox is gone, with whatever waited in it"}};
  for (const auto& [loss, message] : cases) {
    CollectedRun run;
    run.Put("file", "f\n1\n1\n1\n");
    Must(run.folder->Note(loss));
    EXPECT_TRUE(Must(run.collector->Finish()).merged.file);
    const ops::MergeResult merged =
        Must(
            run.collector->Finish({.salvage = true, .most_loss = 99.5, .guess_unknown_loss = true}))
            .merged;
    const Finding& warning = merged.examined.findings.list().at(0);
    EXPECT_EQ(warning.message, message);
    EXPECT_EQ(warning.pid.value_or(0), loss.rule == &kInboxUnreachable ? 42 : 0);
    EXPECT_FALSE(merged.file);
    ASSERT_THAT(Complaint(merged.failure), HasSubstr("the loss is unknown"));
    EXPECT_EQ(merged.failure.finding().cause, loss.rule->meaning);
    EXPECT_EQ(merged.failure.finding().remedy, loss.rule->remedy);
  }
}

// The audit saw 60 counts earned, of which 10 were written. An outsider wrote 30 to the same
// counter.
TEST_F(Collecting, ChargesTheCountsThatMayHideBehindAnOutsider) {
  CollectedRun run;
  run.Put("ours", "f\n1\n1\n10\n");
  run.Put("theirs", "f\n1\n1\n30\n");
  const AuditedRun audit{Must(instr::ReadProfile("f\n1\n1\n60\n")), 60, {{"ours", 10}}, true};
  const Collected collected = run.Finish(audit, 34);
  const ops::MergeResult& merged = collected.merged;
  EXPECT_EQ(Must(instr::ReadProfile(merged.file.value())).records.at(0).counters[0], 60U);
  EXPECT_DOUBLE_EQ(collected.added_percent, 100.0 * 20 / 60);
  EXPECT_EQ(std::tuple(merged.loss.kept, merged.loss.lost, merged.loss.estimated),
            std::tuple(60.0, 30.0, 30.0));
  EXPECT_EQ(merged.examined.summary, merged.loss.Describe());
  EXPECT_EQ(merged.inputs.at(0).path, run.folder->path());
  const Finding& warning = merged.examined.findings.list().at(0);
  EXPECT_THAT(warning.cause, HasSubstr("the command did not start"));
  EXPECT_THAT(warning.remedy, HasSubstr("Its counts are kept"));

  const ops::MergeResult refused = run.Finish(audit, 33).merged;
  EXPECT_FALSE(refused.file);
  ASSERT_THAT(Complaint(refused.failure), HasSubstr("[too-much-loss]"));
  EXPECT_THAT(refused.failure.finding().cause, HasSubstr("an outsider counted too"));
  EXPECT_THAT(refused.failure.finding().remedy, HasSubstr("a higher --max-loss"));
}

TEST_F(Collecting, ChargesNothingForAOneByteCounterThatAnOutsiderSetToo) {
  const std::string file = RawFile({kRaw10 | format::kOneByteCounters, {{8}}});
  CollectedRun run;
  run.Put("theirs", file);
  const ops::MergeResult merged =
      run.Finish({Must(instr::ReadProfile(file)), 1, {}, true}, 0).merged;
  EXPECT_TRUE(merged.file);
  EXPECT_EQ(merged.loss.lost, 0);
}

TEST_F(Collecting, TakesNoRoundingErrorForAnOutsider) {
  CollectedRun run;
  run.Put("ours", "f\n1\n1\n1000\n");
  AuditedRun audit{Must(instr::ReadProfile("f\n1\n1\n5\n")), 5, {{"ours", 1000 - 1e-10}}, true};
  EXPECT_TRUE(run.Finish(audit).measured);
  audit.written["ours"] = 1000 - 1e-6;
  EXPECT_FALSE(run.Finish(audit).measured);
}

TEST_F(Collecting, WritesTheAuditsCountsIfNoProcessWroteAny) {
  CollectedRun run;
  run.Put("ours", "");
  AuditedRun audit{Must(instr::ReadProfile("f\n1\n1\n5\n")), 5, {{"ours", 0}}};
  EXPECT_FALSE(run.Finish(audit, 99.5).merged.file);
  EXPECT_TRUE(run.Finish(audit, 100).merged.file);
  audit.observed = true;
  EXPECT_TRUE(run.Finish(audit, 0).merged.file);
}

}  // namespace
}  // namespace profvet::collect

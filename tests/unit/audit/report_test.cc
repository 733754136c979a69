#include "audit/report/report.h"

#include <gmock/gmock.h>

#include "audit/ledger/rules.h"
#include "audit/report/recover.h"
#include "instr/io/read.h"
#include "instr/io/sections.h"
#include "instr/merge/rules.h"
#include "tests/support/results.h"

namespace profvet::audit {
namespace {

using testing::ElementsAre;

class RecoverTest : public testing::Test {
 protected:
  // Each function has that many counters and bitmap bytes, and the hash 1.
  ModuleTotals& AddModule(const std::vector<instr::Name>& names, uint32_t counters,
                          uint32_t bitmap_bytes, Counts earned, uint32_t version = 10) {
    std::vector<program::FunctionRecord> records;
    records.reserve(names.size());
    for (uint64_t i = 0; i < names.size(); ++i) {
      records.push_back(
          {names[i].ref(), 1, 8 * i * counters, i * bitmap_bytes, counters, bitmap_bytes});
    }
    const program::Module module{.version_word = version,
                                 .name_bytes = Must(instr::EncodeNames(names, false))};
    result_.modules.push_back({.path = "/program",
                               .counter_map = std::make_shared<CounterMap>(module, records),
                               .earned = std::move(earned)});
    return result_.modules.back();
  }
  std::vector<instr::Record> Recover() {
    instr::Profile profile = Must(instr::ReadProfile(Must(RecoverProfile(result_))));
    instr::Canonicalize(profile);
    return profile.records;
  }

  const instr::Name f_{"f"}, g_{"g"};
  AuditResult result_;
};

TEST_F(RecoverTest, EachFunctionGetsItsOwnCountersAndBitmap) {
  AddModule({f_, g_}, 2, 3, {{1, 7}, {2, 9}}).bitmap = {{0, 1}, {2, 2}, {4, 4}, {5, 8}};
  EXPECT_THAT(Recover(), ElementsAre(instr::Record{f_, 1, {0, 7}, {1, 0, 2}},
                                     instr::Record{g_, 1, {9, 0}, {0, 4, 8}}));
  EXPECT_EQ(result_.verdict, Verdict::kClean);
}

TEST_F(RecoverTest, LeavesOutAFunctionWithACountThatLlvmRefuses) {
  constexpr uint64_t kLargest = uint64_t{1} << 56;
  AddModule({f_, g_}, 1, 0, {{0, kLargest}, {1, kLargest + 1}});
  EXPECT_THAT(Recover(), ElementsAre(instr::Record{f_, 1, {kLargest}}));
  EXPECT_EQ(result_.findings.list().at(0).message,
            "the recovered profile leaves out g: its counters were overwritten");
  EXPECT_EQ(result_.verdict, Verdict::kNotAudited);
}

TEST_F(RecoverTest, LeavesOutOneOfTwoFunctionsThatShareOnlyTheirHash) {
  for (const auto& [counters, bitmap_bytes] : {std::pair{2, 1}, {1, 2}}) {
    result_ = AuditResult();
    AddModule({f_}, 1, 1, {{0, 5}});
    AddModule({f_}, counters, bitmap_bytes, {{0, 5}});
    EXPECT_EQ(Recover().size(), 1);
    ASSERT_EQ(result_.findings.list().size(), 1);
    EXPECT_EQ(result_.findings.list()[0].message,
              "the recovered profile leaves out one module's f: another has the same hash but "
              "other counters");
    EXPECT_EQ(result_.verdict, Verdict::kNotAudited);
  }
}

TEST_F(RecoverTest, PassesOnWhatTheMergeFinds) {
  for (int i = 0; i < 256; ++i) AddModule({f_}, 1, 0, {{0, uint64_t{1} << 56}});
  Recover();
  EXPECT_EQ(result_.findings.Count(merge::kCounterOverflow), 1);
}

Site SiteThatLost(coverage::LineSet lines) {
  return {.example = Finding(kLostToExit, ""), .module = "a", .lines = std::move(lines)};
}

TEST(ReportText, TheLinesOfASiteAreCutPastAHundredBytes) {
  for (const auto& [length, end] :
       {std::pair{94, ":1,3,5\n"}, {95, ":1,3,...\n"}, {96, ":1,3,...\n"}, {97, ":1,...\n"}}) {
    const std::string file(length, 'x');
    AuditResult result;
    result.sites.push_back(SiteThatLost({{"/src/" + file, {1, 3, 5}}}));
    EXPECT_THAT(CostOfLosses(result, false), testing::EndsWith("  " + file + end));
  }
}

TEST(ReportText, ListsTenErrorsAndTenOtherSitesUnlessAllAreWanted) {
  AuditResult result;
  for (int i = 0; i < 23; ++i) {
    result.sites.push_back(SiteThatLost({}));
    if (i < 11) result.sites.back().example.severity = Severity::kWarning;
  }
  const std::string text = CostOfLosses(result, false);
  EXPECT_EQ(std::ranges::count(text, '\n'), 2 * 20 + 1);
  EXPECT_THAT(text, testing::EndsWith("\nand 3 more sites; --all lists them\n"));
  EXPECT_EQ(std::ranges::count(CostOfLosses(result, true), '\n'), 2 * 23);
  result.sites.erase(result.sites.begin() + 21, result.sites.end());
  EXPECT_THAT(CostOfLosses(result, false),
              testing::EndsWith("\nand 1 more site; --all lists them\n"));
}

TEST(ReportText, StepsThatAreNotShownIncludeThoseThatWereNotKept) {
  AuditResult result;
  result.instrumented_processes = 1;
  result.shown = {{.pid = 1, .modules = {{.steps = std::vector<Step>(9), .steps_left_out = 2}}}};
  EXPECT_THAT(ProcessTree(result), testing::EndsWith("\n    and 5 more steps\n"));
}

TEST(Audit, ByDefaultShowsNoHealthyProcessAndMakesNoIndex) {
  Audit audit({});
  const Counts counts = {{0, 1}};
  audit.Add({events::Load{.path = "/no/such/program"}, 1, 1});
  audit.Add({events::Open{"/p", {counts}}, 1, 1});
  audit.Add({events::Write{.path = "/p", .before = Counts(), .after = counts}, 1, 1});
  audit.Add({events::End(), 1});
  const AuditResult result = audit.Finish();
  EXPECT_EQ(result.instrumented_processes, 1);
  EXPECT_EQ(ProcessTree(result), "");
  EXPECT_EQ(result.index.Encode(), coverage::TestIndexWriter().Encode());
}

}  // namespace
}  // namespace profvet::audit

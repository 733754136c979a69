#include "ops/supplement.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "tests/support/results.h"

namespace profvet::ops {
namespace {

// The samples are warm from 10 and hot from 100. The counts are cold up to 10 and hot from 1000000.
instr::Record Supplemented(instr::Record record, const std::string& sampled, uint64_t heat) {
  Findings findings;
  Supplement supplement{
      Must(sample::Read(absl::StrCat(sampled, ":1:0\n 1: ", heat, "\n"), findings)), 2, 0.5F, 10};
  supplement.samples.stored_summary =
      sample::Summary{.cutoffs = {{sample::kHotCutoff, 100}, {sample::kColdCutoff, 10}}};
  instr::Profile profile{.records = {std::move(record), {instr::Name("hot"), 1, {1'000'000}}}};
  ApplySupplement(supplement, profile, findings);
  return profile.records[0];
}

TEST(SupplementTest, RaisesWhatIsColdLargeEnoughAndSampled) {
  using Counters = std::vector<uint64_t>;
  const std::tuple<Counters, uint64_t, Counters> cases[] = {
      {{10, 5}, 9, {10, 5}},         {{10, 5}, 10, {30, 15}},
      {{10, 5}, 99, {30, 15}},       {{10, 5}, 100, {3'000'000, 1'500'000}},
      {{5, 11}, 100, {5, 11}},       {{10}, 100, {10}},
      {{0, 1}, 10, {0, 30}},         {{0, 0, 1}, 10, {UINT64_MAX - 1, 0, 1}},
      {{0, 0}, 100, {UINT64_MAX, 0}}};
  for (const auto& [before, heat, after] : cases) {
    EXPECT_EQ(Supplemented({instr::Name("f"), 1, before}, "f", heat).counters, after) << heat;
  }
}

TEST(SupplementTest, TheEntriesOfInlinedCopiesAddUp) {
  const std::string inlined = "g:6:0\n 1: f:6\n  1: 6\n";
  EXPECT_EQ(Supplemented({instr::Name("f"), 1, {10, 5}}, inlined + "f", 3).counters[0], 10U);
  EXPECT_EQ(Supplemented({instr::Name("f"), 1, {10, 5}}, inlined + "f", 4).counters[0], 30U);
}

TEST(SupplementTest, ScalesValuesAndUniformCountsAlikeAndNeverUpToAPseudoCount) {
  instr::Record record{.name = instr::Name("f"), .counters = {10, 5}, .uniform_counters = {9, 1}};
  record.sites[format::kMemopSize] = {{{8, 2}, {16, UINT64_MAX / 2}}};
  record = Supplemented(record, "f", 10);
  EXPECT_THAT(record.uniform_counters, testing::ElementsAre(27, 3));
  EXPECT_EQ(record.sites[format::kMemopSize][0],
            (instr::ValueSite{{8, 6}, {16, instr::kLargestCount}}));
}

TEST(SupplementTest, ByDefaultARecordNeedsTenCountersAndTheSumDecidesWhatIsCold) {
  Findings findings;
  Supplement supplement;
  supplement.samples = Must(sample::Read("f:1:0\n 1: 1\n", findings));
  const auto first_after = [&](size_t counters, size_t zeros) {
    instr::Profile profile{.records = {{instr::Name("f"), 1, std::vector<uint64_t>(counters, 5)},
                                       {instr::Name("hot"), 1, {1'000'000}}}};
    std::fill_n(profile.records[0].counters.rbegin(), zeros, 0);
    ApplySupplement(supplement, profile, findings);
    return profile.records[0].counters[0];
  };
  EXPECT_EQ(first_after(9, 0), 5U);
  EXPECT_EQ(first_after(10, 7), 3'000'000U);
  EXPECT_EQ(first_after(10, 8), UINT64_MAX);
  EXPECT_TRUE(findings.empty());
}

TEST(SupplementTest, SaysWhatItCouldNotMatch) {
  Findings findings;
  const Supplement supplement{Must(sample::Read("f:1:0\n 1: 1\n", findings))};
  instr::Profile profile{
      .records = {{instr::Name("a.c;f"), 1, {1}}, {instr::Name("b.c;f"), 1, {1}}}};
  ApplySupplement(supplement, profile, findings);
  profile.records = {{instr::Name("g"), 1, {1}}};
  ApplySupplement(supplement, profile, findings);
  ASSERT_EQ(findings.list().size(), 2U);
  EXPECT_EQ(Describe(findings.list()[0]),
            "f: several files have a static function of this name [not-supplemented]");
  const Finding& none = findings.list()[1];
  EXPECT_EQ(none.message, "no sampled function is in the inputs");
  EXPECT_THAT(none.cause, testing::HasSubstr("another program"));
  EXPECT_THAT(none.remedy, testing::HasSubstr("Compare the names"));
}

TEST(SupplementTest, FindsAStaticFunctionWithOrWithoutAUniqueSuffix) {
  const std::string unique = "f.__uniq.189702194130118823156495581805298510048";  // MD5 of "a.c".
  const std::tuple<std::string, std::string, bool> cases[] = {
      {"a.c;f", "f", true},
      {"A.CPP;f", "f", true},
      {"a.cc;f", "f", true},
      {"a.hpp;f", "f", true},
      {"a.h;f", "f", true},
      {"a.rs;f", "f", false},
      {"a.c;f", unique, true},
      {"b.c;f", unique, false},
      {"a.c;f.__uniq.7", "f", true},
      {"a.c;f.__uniq.7", "f.__uniq.7", true},
      {"a.c;f.__uniq.7", unique, false}};
  for (const auto& [name, sampled, found] : cases) {
    EXPECT_EQ(Supplemented({instr::Name(name), 1, {10, 5}}, sampled, 10).counters[0],
              found ? 30U : 10U)
        << name << " " << sampled;
  }
}

}  // namespace
}  // namespace profvet::ops

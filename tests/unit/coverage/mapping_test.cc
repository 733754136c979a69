#include "coverage/mapping.h"

#include <gmock/gmock.h>

#include "base/md5.h"
#include "coverage/counts.h"
#include "coverage/evaluate.h"
#include "coverage/mcdc.h"
#include "coverage/report.h"
#include "tests/support/results.h"

namespace profvet::coverage {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr uint64_t Counter(uint64_t index) { return index << 2 | 1; }
constexpr uint64_t Minus(uint64_t index) { return index << 2 | 2; }
constexpr uint64_t Plus(uint64_t index) { return index << 2 | 3; }

// One function in /src/a.c, whose mapping after the list of files is `numbers`.
Result<CoverageMap> ParseNumbers(const std::vector<uint64_t>& numbers, uint32_t version = 7) {
  const Bytes names("\2\11\0\4/src\3a.c", 12);
  ByteWriter covmap;
  for (const uint32_t field : {0U, 12U, 0U, version - 1}) covmap.U32(field);
  covmap.Append(names);
  ByteWriter mapping;
  mapping.Append("\1\1");
  for (const uint64_t number : numbers) mapping.Uleb(number);
  ByteWriter covfun;
  covfun.U64(Md5Hash("f"));
  covfun.U32(mapping.size());
  covfun.U64(7);
  covfun.U64(Md5Hash(names));
  covfun.Append(mapping.bytes());
  return ParseCoverageMap(covmap.bytes(), covfun.bytes(), std::endian::little);
}

auto HasCount(int64_t count) { return ::testing::Field(&RegionCount::count, count); }

TEST(CoverageMapTest, EvaluatesExpressionsThatReferForward) {
  const CoverageMap map = Must(ParseNumbers({2, Counter(0), Plus(1), Counter(1), Counter(2),  //
                                             2, Counter(0), 10, 1, 5, 2, Minus(0), 2, 3, 0, 9}));
  const MappedFunction& function = map.functions.at(0);
  EXPECT_EQ(function.counters_needed, 3U);
  EXPECT_THAT(CountRegions(function, {10, 4, 7}), ElementsAre(HasCount(10), HasCount(-1)));
  const MappedRegion& region = function.regions.at(1);
  EXPECT_EQ(map.files.at(function.files.at(region.view)), "/src/a.c");
  EXPECT_EQ(region.start.line, 12U);
  EXPECT_EQ(Formula(function, region.count), "#0 - (#1 + #2)");
}

TEST(CoverageMapTest, SurvivesDeepNesting) {
  constexpr uint64_t kDepth = 100000;
  std::vector<uint64_t> numbers = {kDepth};
  for (uint64_t i = 1; i <= kDepth; ++i) {
    numbers.insert(numbers.end(), {i < kDepth ? Plus(i) : 0, Counter(0)});
  }
  numbers.insert(numbers.end(), {1, Plus(0), 1, 1, 0, 2});
  EXPECT_THAT(CountRegions(Must(ParseNumbers(numbers)).functions.at(0), {2}),
              ElementsAre(HasCount(2 * kDepth)));
}

TEST(CoverageMapTest, RefusesWhatCannotBeEvaluated) {
  EXPECT_THAT(Complaint(ParseNumbers({1, Plus(0), 0, 1, Plus(0), 1, 1, 0, 2})),
              HasSubstr("contains itself"));
  EXPECT_THAT(Complaint(ParseNumbers({0, 1, Plus(0), 1, 1, 0, 2})), HasSubstr("out of range"));
  EXPECT_THAT(Complaint(ParseNumbers({0, 1, 7 << 3, 1, 1, 0, 2})), HasSubstr("kind of region"));
  EXPECT_THAT(Complaint(ParseNumbers({uint64_t{1} << 40})), HasSubstr("[bad-coverage-map]"));
  EXPECT_THAT(Complaint(ParseNumbers({0, 0}, 8)), HasSubstr("version 8"));
  EXPECT_THAT(Complaint(ParseNumbers({0, 1, 4, 1, 1, 0, 2})), HasSubstr("expansion contains"));
  EXPECT_THAT(Complaint(ParseNumbers({0, 2, 4, 1, 1, 0, 2, 4, 1, 1, 0, 2})),
              HasSubstr("two regions expand"));
  EXPECT_THAT(Complaint(ParseNumbers({0, 1, 0, 2, 1, kHighestLine - 1, 2})),
              HasSubstr("number of lines"));
}

constexpr uint64_t kDecision = 5 << 3;
constexpr uint64_t kCondition = 6 << 3;

std::vector<Decision> DecisionsOf(const std::vector<uint64_t>& numbers, const Bitmap& bitmap,
                                  std::string& complaints) {
  return FindDecisions(
      Must(ParseNumbers(numbers)).functions.at(0), bitmap,
      [&](const MappedRegion&, absl::string_view problem) { complaints += std::string(problem); });
}

// f(a && b) || c
TEST(McdcTest, TheInnermostDecisionTakesACondition) {
  std::string complaints;
  const std::vector<Decision> decisions =
      DecisionsOf({0,          6,                                               //
                   kDecision,  3,          2,          1, 1, 0, 15,             //
                   kCondition, Counter(0), Counter(1), 1, 0, 2, 0,  1,  0, 10,  //
                   kDecision,  6,          2,          0, 3, 0, 9,              //
                   kCondition, Counter(0), Counter(1), 1, 2, 0, 0,  3,  0, 4,   //
                   kCondition, Counter(0), Counter(1), 2, 0, 0, 0,  8,  0, 9,   //
                   kCondition, Counter(0), Counter(1), 2, 0, 0, 0,  14, 0, 15},
                  {"\x38"}, complaints);
  EXPECT_EQ(complaints, "");
  ASSERT_EQ(decisions.size(), 2U);
  EXPECT_EQ(decisions[0].conditions.at(1).start.column, 8U);
  EXPECT_EQ(decisions[0].vectors.size(), 3U);
  EXPECT_EQ(decisions[1].conditions.at(1).start.column, 14U);
  EXPECT_EQ(decisions[1].vectors.size(), 0U);
}

TEST(McdcTest, SaysWhatItCannotWorkOut) {
  const auto complaint = [](uint64_t conditions, uint64_t next, Bytes bitmap) {
    std::string complaints;
    DecisionsOf({0, 2, kDecision, 2, conditions, 1, 1, 0, 9,  //
                 kCondition, Counter(0), Counter(1), 1, next, 0, 0, 1, 0, 2},
                {bitmap}, complaints);
    return complaints;
  };
  EXPECT_EQ(complaint(1, 0, "\3"), "");
  EXPECT_THAT(complaint(1, 0, ""), HasSubstr("has no bits"));
  EXPECT_THAT(complaint(2, 0, "\3"), HasSubstr("lacks conditions"));
  EXPECT_THAT(complaint(1, 1, "\3"), HasSubstr("do not form a decision"));
  EXPECT_THAT(complaint(1, 9, "\3"), HasSubstr("do not form a decision"));
}

TEST(ProfileCountsTest, AddsUpRecordsOfOneFunction) {
  const instr::Name f("f");
  const instr::Profile profile{
      .records = {{f, 1, {2, 3}, {1}}, {f, 2, {9}}, {f, 1, {UINT64_MAX, 4}, {4}}}};
  const ProfileCounts counts = ProfileCounts::FromProfile(profile);
  const ProfileCounts::Record* sum = counts.Find(f.ref(), 1);
  ASSERT_NE(sum, nullptr);
  EXPECT_EQ(Load<uint64_t>(&sum->counters[0]), UINT64_MAX);
  EXPECT_EQ(Load<uint64_t>(&sum->counters[8]), 7U);
  EXPECT_EQ(sum->bitmap, "\5");
  EXPECT_EQ(counts.Find(f.ref(), 2)->counters.size(), 8U);
  EXPECT_EQ(counts.Find(f.ref(), 3), nullptr);
}

TEST(ReportTest, PagesStayBelowTheOutputFolder) {
  EXPECT_EQ(PagePath("/src/x/../a.c", ".txt"), "coverage/src/a.c.txt");
  EXPECT_EQ(PagePath("../../a.c", ".txt"), "coverage/^/^/a.c.txt");
}

}  // namespace
}  // namespace profvet::coverage

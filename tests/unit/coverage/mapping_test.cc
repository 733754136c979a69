#include "coverage/mapping.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "coverage/counts.h"
#include "coverage/evaluate.h"
#include "coverage/load.h"
#include "coverage/mcdc.h"
#include "coverage/report.h"
#include "fuzz/objects/elf_writer.h"
#include "tests/support/results.h"

namespace profvet::coverage {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr uint64_t Counter(uint64_t index) { return index << 2 | 1; }
constexpr uint64_t Minus(uint64_t index) { return index << 2 | 2; }
constexpr uint64_t Plus(uint64_t index) { return index << 2 | 3; }

constexpr uint64_t kDecision = 5 << 3;
constexpr uint64_t kCondition = 6 << 3;
constexpr Bytes kFileNames("\2\11\0\4/src\3a.c", 12);

using Numbers = std::vector<uint64_t>;

std::string Unit(Bytes names = kFileNames, uint32_t version = 7) {
  ByteWriter covmap;
  for (const size_t field : {size_t{0}, names.size(), size_t{0}, size_t{version} - 1}) {
    covmap.U32(field);
  }
  covmap.Append(names);
  return covmap.Take();
}

// A function of the unit with kFileNames. Its numbers start at byte 28.
std::string FunctionRecord(const Numbers& numbers) {
  ByteWriter mapping;
  for (const uint64_t number : numbers) mapping.Uleb(number);
  ByteWriter covfun;
  covfun.U64(Md5Hash("f"));
  covfun.U32(mapping.size());
  covfun.U64(7);
  covfun.U64(Md5Hash(kFileNames));
  covfun.Append(mapping.bytes());
  return covfun.Take();
}

Result<CoverageMap> ParseSections(Bytes covmap, Bytes covfun = "") {
  return ParseCoverageMap(covmap, covfun, std::endian::little);
}

// One function in /src/a.c, whose mapping after the list of files is `numbers`.
Result<CoverageMap> ParseNumbers(Numbers numbers, uint32_t version = 7) {
  numbers.insert(numbers.begin(), {1, 1});
  return ParseSections(Unit(kFileNames, version), FunctionRecord(numbers));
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

TEST(CoverageMapTest, TakesEachNumberUpToItsLimit) {
  for (const uint64_t over : {0, 1}) {
    const uint64_t word = UINT32_MAX + over;
    const uint64_t lines = kHighestLine - 5 + over;
    const uint64_t most = 32767 + over;
    const std::pair<std::string, Numbers> cases[] = {
        {"a file number", {1, 1 + over, 0, 0}},
        {"a counter number", {1, 1, 0, 1, Counter((1 << 30) - 1 + over), 1, 1, 0, 2}},
        {"an expression number", {1, 1, 1, 0, 0, 1, Plus(over), 1, 1, 0, 2}},
        {"an expanded file's number", {2, 1, 1, 0, 1, (1 + over) << 3 | 4, 1, 1, 0, 2, 0}},
        {"a line number", {1, 1, 0, 2, 0, 5, 1, 0, 2, 0, lines, 1, 0, 2}},
        {"a number of lines", {1, 1, 0, 1, 0, 5, 1, lines, 2}},
        {"a column", {1, 1, 0, 1, 0, 1, word, 0, 2}},
        {"a column", {1, 1, 0, 1, 0, 1, 1, 0, word}},
        {"a bitmap index", {1, 1, 0, 1, kDecision, word, 1, 1, 1, 0, 2}},
        {"a number of conditions", {1, 1, 0, 1, kDecision, 0, most, 1, 1, 0, 2}},
        {"a number of conditions", {1, 1, 0, 1, kDecision, 0, 1 - over, 1, 1, 0, 2}},
        {"a condition's number", {1, 1, 0, 1, kCondition, 0, 0, most, 0, 0, 1, 1, 0, 2}},
        {"a condition's number", {1, 1, 0, 1, kCondition, 0, 0, 1 - over, 0, 0, 1, 1, 0, 2}}};
    for (const auto& [what, numbers] : cases) {
      EXPECT_THAT(Complaint(ParseSections(Unit(), FunctionRecord(numbers))),
                  testing::ContainsRegex(over == 0 ? "^ok$" : what + " is out of range: "));
    }
  }
}

TEST(CoverageMapTest, TakesMacrosAThousandDeep) {
  for (const uint64_t depth : {1000, 1001}) {
    Numbers numbers(depth + 2, 1);
    numbers[0] = depth + 1;
    numbers.push_back(0);
    for (uint64_t view = 1; view <= depth; ++view) {
      numbers.insert(numbers.end(), {1, view << 3 | 4, 1, 1, 0, 2});
    }
    numbers.insert(numbers.end(), {1, Counter(3), 1, 1, 0, 2});
    const Result<CoverageMap> map = ParseSections(Unit(), FunctionRecord(numbers));
    if (depth == 1000) {
      ASSERT_EQ(Complaint(map), "ok");
      EXPECT_EQ(Formula(map->functions.at(0), map->functions[0].regions.at(0).count), "#3");
    } else {
      EXPECT_THAT(Complaint(map), HasSubstr("the depth of macros is out of range: 1001"));
    }
  }
}

TEST(CoverageMapTest, NamesTheSectionAndTheByteOfDamage) {
  const auto expect = [](const Result<CoverageMap>& map, const std::string& text) {
    EXPECT_EQ(Complaint(map), "__llvm_cov" + text + " [bad-coverage-map]");
  };
  for (const uint64_t kind : {1, 3, 7}) {
    expect(ParseNumbers({0, 1, kind << 3, 1, 1, 0, 2}),
           "fun, near byte 32: unknown kind of region " + std::to_string(kind));
  }
  expect(ParseNumbers({0, 1, kDecision, 0, 0, 1, 1, 0, 2}),
         "fun, near byte 35: a number of conditions is out of range: 0");
  expect(ParseNumbers({0, 1, kCondition, 0, 0, 0, 0, 0, 1, 1, 0, 2}),
         "fun, near byte 38: a condition's number is out of range: 0");
  const std::string record = FunctionRecord({1, 1, 0, 0});
  expect(ParseSections("", record),
         "fun, near byte 0: a function refers to a list of files that is absent");
  expect(ParseSections(Unit(), record + "x"),
         "fun, near byte 33: ends at byte 33, inside __llvm_covfun");
  for (const size_t size : {15, 27}) {
    expect(
        ParseSections(Unit().substr(0, size), record),
        absl::StrCat("map, near byte ", size, ": ends at byte ", size, ", inside __llvm_covmap"));
  }
  EXPECT_THAT(Complaint(ParseSections(Unit(Bytes("\2\2\0\1a", 5)))),
              HasSubstr("inside a list of source files"));
  EXPECT_EQ(Complaint(ParseNumbers({0, 0}, 3)),
            "the coverage mapping has version 3; profvet reads 4 to 7 [unsupported]");
}

TEST(CoverageMapTest, OnlyTwoZeroColumnsMeanWholeLines) {
  const CoverageMap map = Must(ParseNumbers({0, 3, 0, 1, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1, 1, 0}));
  Numbers columns;
  for (const MappedRegion& it : map.functions.at(0).regions) {
    columns.insert(columns.end(), {it.start.column, it.end.column});
  }
  EXPECT_THAT(columns, ElementsAre(1, UINT32_MAX, 0, 1, 1, 0));
}

TEST(CoverageMapTest, NamesComeFromEitherSection) {
  const auto name = [](const std::string& usual, const std::string& correlated) {
    const auto file = fuzz::ElfImage::Of({{"__llvm_covmap", Unit()},
                                          {"__llvm_covfun", FunctionRecord({1, 1, 0, 0})},
                                          {"__llvm_prf_names", usual},
                                          {"__llvm_covnames", correlated}})
                          .Opened();
    const Result<CoverageMap> map = LoadMap(*file);
    return map.ok() ? std::string(map->functions.at(0).name) : Complaint(map);
  };
  const std::string f("\1\0f", 3), g("\1\0g", 3);
  EXPECT_EQ(name(f, g), "f");
  EXPECT_EQ(name(g, '\0' + f), "f");
  EXPECT_EQ(name(g, ""), "");
  EXPECT_THAT(name(f, "\5"), testing::ContainsRegex("__llvm_covnames: .*bad-coverage-map"));
}

TEST(CoverageMapTest, PathsLoseTheirDots) {
  const std::pair<const char*, const char*> cases[] = {
      {"", ""},     {".", ""},        {"/", "/"},       {"a/", "a"},        {"./a", "a"},
      {"a/..", ""}, {"a//b/", "a/b"}, {"../a", "../a"}, {"/a/./b/..", "/a"}};
  for (const auto& [path, normal] : cases) EXPECT_EQ(WithoutDots(path), normal) << path;
}

TEST(EvaluateTest, HugeSumsSaturateAndLongFormulasAreCut) {
  constexpr uint64_t kDoublings = 200;
  Numbers numbers = {kDoublings + 1, 0, Plus(1)};
  for (uint64_t i = 2; i <= kDoublings; ++i) numbers.insert(numbers.end(), {Plus(i), Plus(i)});
  numbers.insert(numbers.end(), {Counter(0), 0, 1, 4 << 3, Plus(1), Minus(0), 1, 1, 0, 2});
  const CoverageMap map = Must(ParseNumbers(numbers));
  const MappedFunction& function = map.functions.at(0);
  const std::vector<RegionCount> counts = CountRegions(function, {1});
  ASSERT_THAT(counts, ElementsAre(HasCount(INT64_MAX), HasCount(INT64_MIN)));
  EXPECT_STREQ(counts[0].what, "true branch");
  EXPECT_STREQ(counts[1].what, "false branch");
  EXPECT_EQ(Formula(function, counts[1].term),
            "0 - (((... + ...) + (... + ...)) + ((... + ...) + (... + ...)))");
}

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

TEST(ProfileCountsTest, DoesNotAddUpRecordsOfOtherSizes) {
  const instr::Name f("f");
  const instr::Profile profile{.records = {{f, 1, {2}, {1}}, {f, 1, {3, 3}, {2}}, {f, 1, {4}}}};
  const ProfileCounts counts = ProfileCounts::FromProfile(profile);
  EXPECT_EQ(counts.Find(f.ref(), 1)->counters, Bytes("\2\0\0\0\0\0\0\0", 8));
  EXPECT_EQ(counts.Find(f.ref(), 1)->bitmap, "\1");
}

TEST(ReportTest, PagesStayBelowTheOutputFolder) {
  EXPECT_EQ(PagePath("/src/x/../a.c", ".txt"), "coverage/src/a.c.txt");
  EXPECT_EQ(PagePath("../../a.c", ".txt"), "coverage/^/^/a.c.txt");
}

}  // namespace
}  // namespace profvet::coverage

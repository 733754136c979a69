// Summaries, `show`, `overlap`, `diff` and `blame`, at their smallest cases and their limits.

#include <gmock/gmock.h>

#include "sample/check/overlap.h"
#include "sample/io/fields.h"
#include "sample/io/show.h"
#include "tests/unit/sample/profiles.h"

namespace profvet::sample {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

TEST(SampleSummary, OfNoSamplesIsAllZero) {
  Summary expected{0, 0, 0, 0, 0};
  EXPECT_EQ(Summary(), expected);
  for (const uint64_t cutoff : kDefaultCutoffs) expected.cutoffs.push_back({cutoff, 0, 0});
  EXPECT_EQ(Summarize({}), expected);
  expected.counts = expected.functions = 1;
  const Profile idle = ProfileOf("f:0:0\n 1: 0\n");
  EXPECT_EQ(Summarize(idle), expected);
  const LineStatistics lines = StatisticsOf(idle.records[0].samples, 1);
  EXPECT_EQ(lines.sum + lines.largest + lines.hot, 0U);
}

TEST(SampleSummary, AThresholdComesFromTheFirstCutoffThatReachesIt) {
  const Summary summary{.cutoffs = {{10, 7, 1}, {20, 3, 2}}};
  EXPECT_EQ(summary.Threshold(10), 7U);
  EXPECT_EQ(summary.Threshold(11), 3U);
  EXPECT_EQ(summary.Threshold(21), 0U);
}

TEST(SampleShow, AnEmptyProfileDividesNothingByZero) {
  EXPECT_EQ(ShowAsJson({}), "[]\n");
  EXPECT_THAT(
      ShowHotFunctions({}, {}, 0),
      testing::StartsWith("0 out of 0 functions with profile (0.00%) are considered hot "
                          "functions (max sample >= 0).\n0 out of 0 profile counts (0.00%)"));
  EXPECT_EQ(ShowSections({}, 18), "Header Size: 18\nTotal Sections Size: 0\nFile Size: 18\n");
}

TEST(SampleShow, NamesSectionsThatNoWriterMakes) {
  using namespace format::sample;
  EXPECT_THAT(ShowSections({{kNames, kNamesMd5, 9, 1}, {77, kNamesMd5 | kFlat, 10, 2}}, 12),
              testing::StartsWith("NameTableSection - Offset: 9, Size: 1, Flags: {md5}\n"
                                  "UnknownSection - Offset: 10, Size: 2, Flags: {flat}\n"));
}

TEST(SampleShow, AWideCellPushesTheNextOneSpaceOn) {
  EXPECT_EQ(TableRow({0, 3, 7}, {"abc", "d", "e"}), "abc d  e\n");
}

constexpr char kFirstRun[] =
    "f:60:3\n 1: 30\n 2: 10\n 3: i:20\n  1: 10\n  2: 10\ng:30:0\n 1: 9\n 2: 9\n 3: 9\n 4: 3\n"
    "h:10:0\n 1: 10\n";

TEST(SampleShow, CountsAllHotFunctionsButListsOnlyTheFirst) {
  EXPECT_EQ(
      ShowHotFunctions(ProfileOf(kFirstRun), {.cutoffs = {{kHotCutoff, 10, 5}}}, 1),
      R"(2 out of 3 functions with profile (66.67%) are considered hot functions (max sample >= 10).
70 out of 100 profile counts (70.00%) are from hot functions.
 Total sample (%)       Max sample        Entry sample    Function name
 60 (60.00%)            30                30              f
)");
}

// The report is that of llvm-profdata 22 with --profile-summary-hot-count=10 --value-cutoff=15.
TEST(SampleOverlap, MeasuresSharedAndUniqueLinesInlineesAndFunctions) {
  const Profile second = ProfileOf(
      "f:100:0\n 1: 50\n 2: 5\n 4: 45\ng:80:0\n 1: 20\n 2: 9\n 3: 1\n 5: j:50\n  1: 25\n  2: 25\n"
      "k:15:0\n 1: 15\nl:5:0\n 1: 5\n");
  EXPECT_EQ(
      Must(ShowOverlap({"a", ProfileOf(kFirstRun), 10}, {"b", second, 10}, {.count_at_least = 15})),
      R"(Profile overlap information for base_profile: a and test_profile: b
Program level:
  Whole program profile similarity: 39.038%
  Whole program sample overlap: 21.951%
    percentage of samples unique in base profile: 33.000%
    percentage of samples unique in test profile: 57.500%
    total samples in base profile: 100
    total samples in test profile: 200
  Function overlap: 40.000%
    overlap functions: 2
    functions unique in base profile: 1
    functions unique in test profile: 2
  Hot-function overlap: 25.000%
    overlap hot functions: 1
    hot functions unique in base profile: 1
    hot functions unique in test profile: 2
  Hot-block overlap: 10.000%
    overlap hot blocks: 1
    hot blocks unique in base profile: 4
    hot blocks unique in test profile: 5
Function-level details:
Base weight    Test weight    Similarity   Overlap   Base unique   Test unique   Base samples   Test samples   Function name
60.00%         50.00%         49.50%       28.00%    33.33%        45.00%        60             100            f
30.00%         40.00%         33.75%       20.88%    10.00%        62.50%        30             80             g
0.00%          7.50%          0.00%        0.00%     0.00%         100.00%       0              15             k
)");
}

TEST(SampleOverlap, ListsTheFunctionsThatReachALimit) {
  const Profile base = ProfileOf("f:8:0\n 1: 4\n 2: 4\n");
  const Profile test = ProfileOf(FileOf(ProfileOf("f:8:0\n 1: 8\n"), {.md5 = true}));
  const auto listed = [&](const Profile& first, const OverlapDetails& details) {
    return Must(ShowOverlap({"a", first, 1}, {"b", test, 1}, details)).find("Function name") !=
           std::string::npos;
  };
  EXPECT_TRUE(listed(base, {.count_at_least = 8}));
  EXPECT_FALSE(listed(base, {.count_at_least = 9}));
  EXPECT_TRUE(listed(base, {.similarity_below = 0.51}));
  EXPECT_FALSE(listed(base, {.similarity_below = 0.5}));
  EXPECT_TRUE(listed(test, {.name_contains = "f"}));  // Known only by its GUID.
  EXPECT_FALSE(listed(test, {.name_contains = "g"}));
  EXPECT_FALSE(listed(ProfileOf("f:8:0\n 2: 8\n"), {}));
  EXPECT_THAT(Must(ShowOverlap({"a", test, 1}, {"b", base, 1}, {"f"})), EndsWith(" f\n"));
}

TEST(SampleOverlap, ADifferenceBelowTheLastDecimalIsRoundedAway) {
  const auto report = [](const char* base, const char* test) {
    return Must(ShowOverlap({"a", ProfileOf(base), 1}, {"b", ProfileOf(test), 1}, {}));
  };
  EXPECT_THAT(report("f:1:0\n 1: 1\n", "f:1:0\n 1: 99999\n 2: 1\n"),
              HasSubstr("similarity: 99.999%"));
  EXPECT_THAT(report("f:1:0\n 1: 1\n", "f:1:0\n 1: 1\n 2: 99999\n"),
              HasSubstr("similarity: 0.001%"));
  EXPECT_EQ(report("f:1:0\n", "f:1:0\n 1: 0\n"),
            "Sum of sample counts for profile a is 0.\nSum of sample counts for profile b is 0.\n");
}

TEST(SampleFields, AFunctionWithoutANameTakesThatOfTheOtherSideOrOfTheQuery) {
  const Profile hashed = ProfileOf(FileOf(ProfileOf("f:1:0\n"), {.md5 = true}));
  std::string differing;
  Diff(hashed, ProfileOf("f:2:0\n"), [&](const Difference& it) { differing += it.function; });
  EXPECT_EQ(differing, "f");
  EXPECT_EQ(SharesOf(hashed, FunctionQuery("f")).at(0).function, "f");
}

}  // namespace
}  // namespace profvet::sample

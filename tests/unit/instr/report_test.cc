// `show` and `overlap` on the smallest profiles.

#include "instr/io/report.h"

#include <gmock/gmock.h>

#include "instr/io/overlap.h"
#include "instr/io/read.h"
#include "tests/support/results.h"

namespace profvet::instr {
namespace {

using ::testing::HasSubstr;

TEST(Reports, ACountOfOneReachesACutoffOfOne) {
  const Profile profile = Must(
      ReadProfile(":ir\nf\n1\n2\n98\n1\n1\n1\n3\n1\n8:1\n0\n1\n4:0\ng\n2\n1\n1\nidle\n3\n1\n0\n"));
  EXPECT_EQ(Report(profile, {.covered = true}), "f\ng\n");
  const std::string report = Report(profile, {.all_functions = true,
                                              .values = {false, true, false},
                                              .top = 1,
                                              .hot_functions = true,
                                              .value_cutoff = 1});
  for (const char* part :
       {"\t[  0,    8,          1 ] (100.00%)\n\t[  2,    4,          0 ] (0.00%)\n",
        "Functions shown: 2\n", "count (< 1): 1\n", "count (>= 1): 2\n",
        "counts: \n  f, max count = 98\n# Hot count threshold: 1\nf\ng\n",
        "sites: 3\n  Total number of sites with values: 2\n", "SiteCount\n\t1, 2\n"}) {
    EXPECT_THAT(report, HasSubstr(part));
  }
}

TEST(Reports, ATotalOfOneOverlapsAndATotalOfZeroIsNamed) {
  const auto overlap = [](const char* base, const char* test) {
    return OverlapReport(Must(ReadProfile(base)), Must(ReadProfile(test)), {"base", "test"});
  };
  const char* one = "f\n1\n2\n1\n0\n1\n1\n1\n1\n8:1\n";
  const char* zero = "f\n1\n1\n0\n";
  EXPECT_THAT(overlap(one, one), testing::AllOf(HasSubstr("Edge profile overlap: 100.000%"),
                                                HasSubstr("MemOP profile overlap: 100.000%")));
  EXPECT_THAT(overlap(one, "f\n2\n1\n1\n"), HasSubstr("count percentage (Edge): 100.000%"));
  EXPECT_THAT(overlap(one, "g\n1\n1\n1\n"), HasSubstr("Edge profile only in test_profile: 100.0"));
  EXPECT_EQ(overlap(one, zero), "Sum of edge counts for profile test is 0.\n");
  EXPECT_EQ(overlap(zero, one), "Sum of edge counts for profile base is 0.\n");
}

TEST(Reports, ListTracesByNumberAndBuildIdsWhereTheEncodingHasThem) {
  Profile profile = Must(ReadProfile(":temporal_prof_traces\n2\n5\n3\nf,f\n4\nf\nf\n1\n1\n1\n"));
  EXPECT_THAT(Report(profile, {.binary_ids = true, .version = true, .traces = true}),
              testing::EndsWith("Total count: 1\nProfile version: 0\n"
                                "Temporal Profile Traces (samples=2 seen=5):\n"
                                "  Temporal Profile Trace 0 (weight=3 count=2):\n    f\n    f\n"
                                "  Temporal Profile Trace 1 (weight=4 count=1):\n    f\n"));
  const auto ending = [&](Encoding encoding) {
    profile.origin.encoding = encoding;
    return Report(profile, {.binary_ids = true}).substr(Report(profile, {}).size());
  };
  EXPECT_EQ(ending(Encoding::kRaw), "");
  EXPECT_EQ(ending(Encoding::kIndexed), "Binary IDs: \n");
  profile.binary_ids = {"\1\xab"};
  EXPECT_EQ(ending(Encoding::kRaw), "Binary IDs: \n01ab\n");
  EXPECT_EQ(ending(Encoding::kText), "");
}

}  // namespace
}  // namespace profvet::instr

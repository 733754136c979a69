// `show` and `overlap` on the smallest counts.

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

}  // namespace
}  // namespace profvet::instr

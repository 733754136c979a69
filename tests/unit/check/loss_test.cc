#include "instr/salvage/loss.h"

#include "tests/unit/check/specimen.h"

namespace profvet::check {
namespace {

TEST(LossTest, IsNeverRoundedToNoneOrAll) {
  const std::tuple<double, double, std::string> cases[] = {
      {100'000, 1, "under 0.001%"}, {99'999, 1, "0.001%"}, {99, 1, "1%"}, {1, 999, "99.9%"},
      {1, 1000, "over 99.9%"},      {0, 1, "100%"}};
  for (const auto& [kept, lost, share] : cases) {
    EXPECT_EQ((salvage::Loss{kept, lost}.Describe()), share + " of the counts are lost");
  }
  EXPECT_EQ((salvage::Loss{.kept = 3, .lost = 1, .estimated = 1, .unknown_in = {"a"}}.Describe()),
            "the loss is unknown: 1 file held counts that cannot be read; of the other counts, an "
            "estimated 25% are lost");
}

TEST(LossTest, AnUnknownLossIsEstimatedUnlessTheFileIsNamedLikeOneOfAPool) {
  const std::pair<std::string, bool> cases[] = {
      {"123456789012_0", true},  {"d/a-123456789012_0.profraw", true},
      {"12345678901_0", false},  {"a12345678901_0", false},
      {"123456789012_", false},  {"123456789012_a", false},
      {"123456789012-0", false}, {"123456789012_0/a", false},
      {"123456a789012_0", false}};
  for (const auto& [path, pool] : cases) {
    salvage::Loss loss;
    loss.Add("whole", {.counts_kept = 1}, 6);
    loss.Add(path, {.counts_unknown = true}, 2);
    EXPECT_EQ(loss.Within(25, true).ok(), !pool) << path;
    EXPECT_THAT(Complaint(loss.Within(24.5, true)),
                HasSubstr(pool ? "is unknown, so --max-loss=24.5" : "by estimate, 25% of"));
    EXPECT_FALSE(loss.Within(99.5, false).ok());
    EXPECT_TRUE(loss.Within(100, false).ok());
  }
}

TEST(LossTest, TheFirstEightDetailsAreKeptOnceEach) {
  Retention retention;
  for (const char detail : std::string("abacdefghi")) retention.Mention({detail});
  EXPECT_THAT(retention.details, ElementsAre("a", "b", "c", "d", "e", "f", "g", "h"));
}

}  // namespace
}  // namespace profvet::check

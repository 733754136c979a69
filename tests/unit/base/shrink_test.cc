#include "base/shrink.h"

#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "base/rules.h"

namespace profvet::reduce {
namespace {

TEST(DropRuns, OffersAlignedRunsThatHalve) {
  std::string offers;
  const auto refuse = [&](size_t begin, size_t end) {
    absl::StrAppend(&offers, begin, end, " ");
    return false;
  };
  EXPECT_FALSE(DropRuns(5, refuse, NeverGiveUp));
  EXPECT_EQ(offers, "05 04 45 02 24 45 01 12 23 34 45 ");
}

TEST(ShrinkBytes, DropsALineThatCannotGoInAlignedPieces) {
  const auto fails = [](Bytes text) { return text == "ab\ncdef\ngh" || text == "ab\ngh"; };
  EXPECT_EQ(ShrinkBytes("ab\ncdef\ngh", fails, NeverGiveUp), "ab\ngh");
}

TEST(ShrinkBytes, GoesOnWhileOneRemovalAllowsAnother) {
  const auto is_step = [](Bytes it) {
    return it == "abcd" || it == "abc" || it == "ac" || it == "c";
  };
  EXPECT_EQ(ShrinkBytes("abcd", is_step, NeverGiveUp), "c");
}

TEST(Shrinker, TakesOnlyACandidateThatIsMadeInTimeAndStillFails) {
  Result<std::string> model = Finding(kMalformed, "cannot be written");
  bool late = false;
  const auto fails = [](Bytes file) { return file != "passes"; };
  const auto give_up = [&] { return late; };
  Shrinker shrinker("original", [&] { return model; }, fails, give_up);
  EXPECT_FALSE(shrinker.Try());
  model = "passes";
  EXPECT_FALSE(shrinker.Try());
  model = "smaller";
  EXPECT_TRUE(shrinker.Try());
  model = "least";
  late = true;
  EXPECT_FALSE(shrinker.Try());
  EXPECT_EQ(shrinker.file(), "smaller");
}

}  // namespace
}  // namespace profvet::reduce

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fuzz/harness/random.h"
#include "sample/profgen/counters.h"
#include "sample/profgen/recursion.h"
#include "sample/profgen/symbolizer.h"
#include "sample/profgen/tail_calls.h"
#include "sample/profgen/unsymbolized.h"
#include "tests/support/results.h"

namespace profvet::sample::profgen {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::string PlainlyCompressed(std::string frames, size_t longest) {
  for (size_t length = 1; length <= std::min(longest, frames.size() / 2); ++length) {
    for (size_t i = 0; i + 2 * length <= frames.size();) {
      if (frames.substr(i, length) == frames.substr(i + length, length)) {
        frames.erase(i, length);
      } else {
        ++i;
      }
    }
  }
  return frames;
}

TEST(Recursion, IsCompressedAsByThePlainRule) {
  EXPECT_EQ(PlainlyCompressed("abbcbc", 9), "abc");
  fuzz::Random random(1);
  for (int i = 0; i < 3000; ++i) {
    const std::string text = random.String(random.Below(30), "abc");
    const size_t longest = random.Below(12);
    std::vector<char> frames(text.begin(), text.end());
    CompressRecursion(frames, longest);
    ASSERT_EQ(std::string(frames.begin(), frames.end()), PlainlyCompressed(text, longest)) << text;
  }
}

TEST(TailCallSearch, FindsAWayOnlyIfItIsTheOnlyOne) {
  const auto between = [](size_t longest, uint32_t goal) {
    TailCalls calls(longest);
    calls.AddCall(100, 1);
    for (const auto& [from, to] : {std::pair(1, 2), {2, 1}, {2, 3}, {3, 4}, {1, 4}}) {
      calls.AddJump(from, 10 * from + to, to);
    }
    return calls.Between(100, goal);
  };
  EXPECT_THAT(between(9, 3), ElementsAre(12, 23));  // The cycle through 2 is no second way.
  EXPECT_THAT(between(9, 1), IsEmpty());
  EXPECT_THAT(between(9, 4), IsEmpty());
  EXPECT_THAT(between(2, 4), ElementsAre(14));
  EXPECT_THAT(between(1, 3), IsEmpty());
}

TEST(Ranges, AddUpAndSaturate) {
  EXPECT_THAT(RunsOf({{1, 4, 5}, {4, 6, UINT64_MAX}, {9, 9, 0}}),
              ElementsAre(profgen::Run{1, 4, 5}, profgen::Run{4, 5, UINT64_MAX},
                          profgen::Run{5, 7, UINT64_MAX}, profgen::Run{9, 10, 0}));
}

TEST(UnsymbolizedCounts, AreSortedAndSummedWhenRead) {
  Names names;
  const Counters counters =
      Must(ReadUnsymbolized("[g]\n0\n0\n [f:1 @ g] \n3\n5-5:0\n1-3:2\n1-2:1\n2\n2->1:0\n3->1:1\n"
                            "[f:1 @ g]\n1\n1-3:4\n1\n3->1:1\n[]\n0\n0\n",
                            16, false, names));
  EXPECT_EQ(WriteUnsymbolized(counters, 0, names),
            "[]\n  0\n  0\n[f:1 @ g]\n  3\n  11-12:1\n  11-13:6\n  15-15:0\n  1\n  13->11:2\n[g]\n "
            " 0\n  0\n");
}

TEST(UnsymbolizedCounts, EachHaveJustTwoAddressesAndANumber) {
  Names names;
  for (const std::string line : {"z->1:1", "1->z:1", "1->1:a", "1->1:1:1", "1->1->1:1", "1-1:1"}) {
    EXPECT_EQ(Complaint(ReadUnsymbolized("0\n1\n" + line + "\n", 0, false, names)),
              "line 3: '" + line + "' is not FROM->TO:COUNT [bad-text]");
  }
}

TEST(Discriminators, AreTakenApart) {
  EXPECT_EQ(BaseDiscriminator(6 | 8 << 7), 3U);
  EXPECT_EQ(DuplicationFactor(6 | 8 << 7), 4U);
  EXPECT_EQ(BaseDiscriminator(0xc2), 33U);
  EXPECT_EQ(DuplicationFactor(1 | 0xc0 << 1), 32U);
  EXPECT_EQ(BaseDiscriminator(9 << 3 | 7), 9U);
  EXPECT_EQ(BaseDiscriminator(1 << 28 | 2 << 16 | 9 << 3 | 7), 2U);
}

}  // namespace
}  // namespace profvet::sample::profgen

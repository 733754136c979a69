#include "instr/check/plausibility.h"

#include <gmock/gmock.h>

namespace profvet::check {
namespace {

std::string RuleFor(uint64_t value, std::vector<uint64_t> others = {1, 1000}) {
  others.push_back(value);
  const std::vector<Suspicion> suspicions = FindImplausibleCounters(others);
  return suspicions.empty() ? "" : std::string(suspicions.back().rule->name);
}

TEST(PlausibilityTest, NamesWhatACounterLooksLike) {
  EXPECT_EQ(RuleFor(0x55e58fa4fd3d), "counter-pointer");
  EXPECT_EQ(RuleFor(0x7ffd12345678), "counter-pointer");
  EXPECT_EQ(RuleFor(0xffff8a2b1000), "counter-pointer");
  EXPECT_EQ(RuleFor(0x6f77206f6c6c6568), "counter-text");
  EXPECT_EQ(RuleFor(0x737265646165), "counter-text");
  EXPECT_EQ(RuleFor(0xdeadbeef + 3), "counter-poison");
  EXPECT_EQ(RuleFor(0xbebebebebebebebe + 100), "counter-poison");
  EXPECT_EQ(RuleFor(UINT64_MAX - 5), "counter-near-overflow");
  EXPECT_EQ(RuleFor((uint64_t{1} << 40) + 1010), "counter-unreachable");
  EXPECT_EQ(RuleFor(0x000c'8181'9293'94f5), "counter-unreachable");
}

TEST(PlausibilityTest, BelievesLongRuns) {
  EXPECT_EQ(RuleFor(uint64_t{1} << 32), "");
  EXPECT_EQ(RuleFor(UINT32_MAX), "");
  EXPECT_EQ(RuleFor(5'000'000'000'000), "");
  // A fleet's profile reaches the range of addresses step by step.
  EXPECT_EQ(RuleFor(0x55e58fa4fd3d, {9'000'000'000'000, 20'000'000'000'000}), "");
}

TEST(PlausibilityTest, EachSuspicionHasItsBoundsAndItsEvidence) {
  constexpr uint64_t kHour = 3600 * 5'000'000'000, kBit40 = uint64_t{1} << 40;
  const std::string alone = " of counting, and no other counter comes near it";
  const std::pair<uint64_t, std::string> cases[] = {
      {0xdeadbeef - 1, ""},
      {0xdeadbeef + 255, "holds the fill pattern 0xdeadbeef"},
      {0xdeadbeef + 256, ""},
      {0x1'dead'beef, ""},
      {0x1111'1111'1100'0000, "repeats the byte 0x11"},
      {0x1111'1111'1000'0000, "would take 8 years" + alone},
      {0xffff'0000'0000'0000, "is 281474976710656 short of 2^64"},
      {0xfffe'ffff'ffff'ffff, "would take 117 years" + alone},
      {kBit40 / 2, ""},
      {kBit40 + 0xfffff, "is 1048575 with bit 40 flipped"},
      {kBit40 + 0x100000, ""},
      {16 * kBit40 - 1, ""},
      {16 * kBit40, "would take 1.0 hours" + alone},
      {48 * kHour - 1000, "would take 48.0 hours" + alone},
      {48 * kHour, "would take 2 days" + alone},
      {17519 * kHour, "would take 730 days" + alone},
      {17520 * kHour, "would take 2 years" + alone},
      {0x210a'0943'4201, "reads as the text \".BC..!\""},
      {0x6161'6161'6141, "reads as the text \"Aaaaaa\""},
      {0x6161'6161'4161, "lies where x86-64 Linux maps programs and their heaps"}};
  for (const auto& [value, evidence] : cases) {
    const std::vector<Suspicion> found = FindImplausibleCounters({value});
    EXPECT_EQ(found.empty() ? "" : found[0].evidence, evidence) << std::hex << value;
  }
}

TEST(PlausibilityTest, AnAddressLiesWithinARegionThatLinuxMaps) {
  for (const auto& [first, end] : {std::pair<uint64_t, uint64_t>(0x5000, 0x6600),
                                   {0x7000, 0x8000},
                                   {0xaaaa, 0xc100},
                                   {0xe000, 0x10000}}) {
    EXPECT_EQ(RuleFor((first << 32) - 1), "counter-unreachable") << first;
    EXPECT_EQ(RuleFor(first << 32), "counter-pointer") << first;
    EXPECT_EQ(RuleFor((end << 32) - 1), "counter-pointer") << first;
    EXPECT_EQ(RuleFor(end << 32), "counter-unreachable") << first;
  }
}

TEST(PlausibilityTest, BeliefRisesSixteenfoldAtEachStepUpToTheLargestRawCount) {
  constexpr uint64_t kFirst = 3'000'000'000'000;
  EXPECT_EQ(RuleFor(16 * kFirst, {kFirst}), "");
  EXPECT_NE(RuleFor(16 * (kFirst + 1), {kFirst}), "");
  const std::vector<uint64_t> steps = {kFirst, kFirst << 4, kFirst << 8, kFirst << 12};
  EXPECT_EQ(RuleFor(format::kLargestRawCount, steps), "");
  EXPECT_NE(RuleFor(format::kLargestRawCount + 1, steps), "");
}

TEST(PlausibilityTest, SuspectsDoNotVouchForEachOther) {
  EXPECT_EQ(FindImplausibleCounters({0x55e58fa4fd30, 0x55e58fa4fd40, 7}).size(), 2U);
}

}  // namespace
}  // namespace profvet::check

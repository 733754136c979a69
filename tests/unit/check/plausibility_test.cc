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

TEST(PlausibilityTest, SuspectsDoNotVouchForEachOther) {
  EXPECT_EQ(FindImplausibleCounters({0x55e58fa4fd30, 0x55e58fa4fd40, 7}).size(), 2U);
}

}  // namespace
}  // namespace profvet::check

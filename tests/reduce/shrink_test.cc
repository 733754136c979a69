#include "reduce/shrink.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/match.h"
#include "reduce/symptom.h"

namespace profvet::reduce {
namespace {

TEST(DropItems, FindsOneItemAmongManyInLogarithmicallyFewCalls) {
  std::vector<int> items(100000);
  std::iota(items.begin(), items.end(), 0);
  int calls = 0;
  DropItems(items, [&] { return ++calls, std::ranges::binary_search(items, 77777); });
  EXPECT_THAT(items, testing::ElementsAre(77777));
  EXPECT_LE(calls, 36);
}

TEST(DropItems, KeepsItemsThatAreNeededTogetherInOrder) {
  std::vector<std::string> items = {"a", "x", "b", "y", "c", "z"};
  DropItems(items,
            [&] { return std::ranges::count_if(items, [](auto& s) { return s < "d"; }) == 3; });
  EXPECT_THAT(items, testing::ElementsAre("a", "b", "c"));
}

TEST(ShrinkBytes, LeavesOnlyWhatTheTestNeeds) {
  const auto holds_needle = [](Bytes file) { return absl::StrContains(file, "needle"); };
  const auto never = [] { return false; };
  EXPECT_EQ(ShrinkBytes("hay\nmore needle hay\nhay\n", holds_needle, never), "needle");
  EXPECT_EQ(ShrinkBytes(std::string(999, '\0') + "needle\1", holds_needle, never), "needle");
  EXPECT_EQ(ShrinkBytes("a needle\n", holds_needle, [] { return true; }), "a needle\n");
}

// Such as libFuzzer's alarm clock.
TEST(RunProgram, KeepsWaitingAfterASignalThatAsksForNoStop) {
  const auto before = std::signal(SIGUSR1, [](int) {});
  const Result<Ending> ending = RunProgram(
      {"sh", "-c", "sleep 0.1; kill -USR1 $PPID; sleep 0.1; echo done"}, std::chrono::minutes(1));
  std::signal(SIGUSR1, before);
  ASSERT_TRUE(ending.ok());
  EXPECT_TRUE(ending->succeeded());
  EXPECT_EQ(ending->out, "done\n");
}

TEST(Symptom, IgnoresNumbersButNotWordsOrTheStatus) {
  const auto ending = [](int code, const char* err) { return Ending{.code = code, .err = err}; };
  const Symptom symptom(ending(1, "reading\nerror: f2: byte 512 is 0x7f\n"), std::nullopt);
  EXPECT_EQ(symptom.Describe(), "exit status 1 and 'error: f2: byte N is N'");
  EXPECT_TRUE(symptom.Matches(ending(1, "error: f2: byte 8 is 0xa0\n")));
  EXPECT_FALSE(symptom.Matches(ending(2, "error: f2: byte 8 is 0xa0\n")));
  EXPECT_FALSE(symptom.Matches(ending(1, "error: f3: byte 8 is 0xa0\n")));
  EXPECT_FALSE(symptom.Matches(ending(1, "error: f2: truncated at byte 8\n")));
}

}  // namespace
}  // namespace profvet::reduce

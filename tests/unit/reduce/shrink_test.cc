#include "base/shrink.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/match.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_writer.h"
#include "instr/reduce/instr_profile.h"
#include "ops/symptom.h"
#include "tests/support/results.h"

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

// Each candidate costs a write of the whole file, so asking on would take quadratic time.
TEST(Shrinker, MakesNoCandidateOnceItHasGivenUp) {
  std::vector<int> items(1000);
  int made = 0;
  const auto encode = [&] { return std::to_string(++made); };
  const auto never_fails = [](Bytes) { return false; };
  const auto give_up = [&] { return made >= 3; };
  Shrinker shrinker("original", encode, never_fails, give_up);
  int removals = 0;
  shrinker.Drop(items, [&] { return ++removals > 0; });
  EXPECT_FALSE(shrinker.Try());
  EXPECT_EQ(made, 3);
  EXPECT_EQ(removals, 3);
  EXPECT_EQ(shrinker.file(), "original");
}

TEST(ShrinkInstrProfile, StopsWhenToldTo) {
  instr::Profile profile;
  for (int i = 0; i < 50; ++i) profile.records.push_back({instr::Name(std::to_string(i)), 1, {2}});
  for (const std::string& file :
       {Must(instr::WriteRaw(profile)), Must(instr::WriteIndexed(profile, 12))}) {
    int runs = 0;
    const auto needs_it_all = [&](Bytes candidate) {
      ++runs;
      return candidate.size() >= file.size();
    };
    ShrinkInstrProfile(file, needs_it_all, [&] { return runs >= 4; });
    EXPECT_EQ(runs, 4);
  }
}

// Such as libFuzzer's alarm clock.
TEST(RunProgram, KeepsWaitingAfterASignalThatAsksForNoStop) {
  const auto before = std::signal(SIGUSR1, [](int) {});
  const Result<Ending> ending =
      RunProgram({"sh", "-c", "sleep 0.1; kill -USR1 $PPID; sleep 0.1; echo done"});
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

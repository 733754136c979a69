#include "base/cutoffs.h"

#include <gtest/gtest.h>

namespace profvet {
namespace {

CutoffEntry EntryAt(uint64_t cutoff, const std::vector<uint64_t>& counts) {
  CountHistogram histogram;
  for (const uint64_t count : counts) histogram.Add(count);
  return histogram.Entries({cutoff}).at(0);
}

TEST(CountHistogram, ACutoffThatIsMetExactlyTakesNoMore) {
  EXPECT_EQ(EntryAt(500000, {2048, 4096, 2048}), (CutoffEntry{500000, 4096, 1}));
  EXPECT_EQ(EntryAt(500000, {2, 4, 2}), (CutoffEntry{500000, 4, 1}));
  EXPECT_EQ(EntryAt(kCutoffScale, {1024, 0, 1023, 1}), (CutoffEntry{kCutoffScale, 1, 3}));
}

TEST(CountHistogram, ACutoffPastTheWholeStopsAtTheLastCount) {
  EXPECT_EQ(EntryAt(2 * kCutoffScale, {5000, 2000}), (CutoffEntry{2 * kCutoffScale, 2000, 2}));
  EXPECT_EQ(EntryAt(2 * kCutoffScale, {5000, 0, 7}), (CutoffEntry{2 * kCutoffScale, 0, 3}));
}

}  // namespace
}  // namespace profvet

#include <gmock/gmock.h>

#include <new>
#include <stdexcept>

#include "base/allocation.h"
#include "base/arena.h"
#include "base/bins.h"

namespace profvet {
namespace {

TEST(Allocated, FailsAsNewDoes) {
  const std::new_handler usual = std::set_new_handler([] { throw std::length_error("handler"); });
  EXPECT_THROW(Allocated<char>(nullptr), std::length_error);
  std::set_new_handler(nullptr);
  EXPECT_THROW(Allocated<char>(nullptr), std::bad_alloc);
  std::set_new_handler(usual);
}

TEST(Arena, LaysObjectsSideBySideAtMultiplesOf8) {
  Arena arena;
  const char* next = arena.New('a') + 8;
  for (const auto& [size, room] : {std::pair(7, 8), {8, 8}, {9, 16}, {0, 0}, {1, 8}}) {
    const absl::Span<char> made = arena.New<char>(size);
    EXPECT_EQ(made.data() - next, 0) << size;
    EXPECT_THAT(made, testing::Each(0));
    next += room;
  }
}

TEST(Arena, CountsWhatItHoldsAndWastesLittle) {
  Arena arena;
  EXPECT_EQ(arena.size(), 0U);
  for (size_t used = 64; used <= 1 << 20; used += 64) {
    arena.New<uint64_t>(8);
    ASSERT_TRUE(arena.size() >= used && arena.size() <= used + used / 3 + 1024) << used;
  }
}

TEST(Bins, AreAsManyAsAskedForAndKeepTheOrderOfTheirItems) {
  EXPECT_EQ(Bins<int>().size(), 0U);
  EXPECT_TRUE(Bins<int>().all().empty());
  const std::vector<int> items = {21, 2, 20, 1};
  const Bins<int> bins(3, absl::MakeConstSpan(items), [](int item) { return item / 10; });
  EXPECT_EQ(bins.size(), 3U);
  EXPECT_TRUE(bins[1].empty());
  EXPECT_THAT(bins.all(), testing::ElementsAre(2, 1, 21, 20));
}

}  // namespace
}  // namespace profvet

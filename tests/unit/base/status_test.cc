#include "base/status.h"

#include <gtest/gtest.h>

#include <optional>

namespace profvet {
namespace {

TEST(Result, HoldsAnEmptyOptionalAsAValue) {
  const Result<std::optional<int>> nothing = std::nullopt;
  ASSERT_TRUE(nothing.ok());
  EXPECT_EQ(*nothing, std::nullopt);
}

}  // namespace
}  // namespace profvet

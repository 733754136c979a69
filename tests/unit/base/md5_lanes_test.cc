#include "base/md5_lanes.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>

#include "base/md5.h"
#include "base/threshold.h"

namespace profvet {
namespace {

TEST(Md5Hashes, AgreesWithLibmdAtEveryLengthAndForAnyNumberOfTexts) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::string bytes(40000, '\0');
  std::ranges::generate(bytes, std::ref(random));
  std::vector<Bytes> texts = {Bytes(), bytes, Bytes(bytes).substr(0, 16 << 10)};
  for (size_t size = 0; size < 300; ++size) texts.push_back(Bytes(bytes).substr(size, size));
  for (const size_t count : {0, 1, 3, 4, 31, 32, 33, 65, 303}) {
    std::ranges::shuffle(texts, random);
    std::vector<uint64_t> expected(count);
    for (size_t i = 0; i < count; ++i) expected[i] = Md5Hash(texts[i]);
    for (const size_t cap : {size_t{1}, size_t{16}, SIZE_MAX}) {
      threshold_cap = cap;
      EXPECT_EQ(Md5Hashes({texts.data(), count}), expected) << count << " texts, cap " << cap;
    }
  }
}

}  // namespace
}  // namespace profvet

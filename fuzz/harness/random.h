// The source of every choice that a generator or mutator makes.

#ifndef PROFVET_FUZZ_HARNESS_RANDOM_H_
#define PROFVET_FUZZ_HARNESS_RANDOM_H_

#include <initializer_list>
#include <iterator>
#include <string>
#include <utility>

#include "base/bytes.h"

namespace profvet::fuzz {

// The same seed or bytes give the same choices, with any compiler and standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}
  // Takes its choices from a fuzzer's input, so that the engine steers a generator. Once the bytes
  // are used up, Below gives 0 and OneIn gives false: let those be the plainest choices.
  static Random Replaying(Bytes input);

  bool exhausted() const { return replaying_ && input_.empty(); }

  // 0 if `limit` is 0.
  uint64_t Below(uint64_t limit);
  uint64_t Between(uint64_t least, uint64_t most) { return least + Below(most - least + 1); }
  bool OneIn(uint64_t n) { return Below(n) == n - 1; }
  uint64_t U64() { return Draw(8); }
  // Mostly small; otherwise near a power of two, near 2^64, or anything.
  uint64_t Interesting();
  std::string String(size_t size);
  std::string String(size_t size, Bytes alphabet);

  template <typename T>
  T Pick(std::initializer_list<T> items) {
    return items.begin()[Below(items.size())];
  }
  // `items` must not be empty.
  template <typename Container>
  auto& Pick(Container& items) {
    return *std::next(std::begin(items), Below(std::size(items)));
  }
  template <typename Container>
  void Shuffle(Container& items) {
    for (size_t i = 0; i < items.size(); ++i) {
      if (const size_t ahead = Below(items.size() - i)) std::swap(items[i], items[i + ahead]);
    }
  }

 private:
  uint64_t Draw(int bytes);

  uint64_t state_;
  bool replaying_ = false;
  Bytes input_;
};

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_HARNESS_RANDOM_H_

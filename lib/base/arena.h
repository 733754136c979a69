// Memory for many small objects that all die together.

#ifndef PROFVET_BASE_ARENA_H_
#define PROFVET_BASE_ARENA_H_

#include <algorithm>
#include <memory>
#include <type_traits>
#include <vector>

#include "absl/types/span.h"
#include "base/bytes.h"
#include "base/threshold.h"

namespace profvet {

// Objects lie side by side in the order of their making. They never move, even if the arena does,
// and no destructor runs.
class Arena {
 public:
  template <typename T>
  absl::Span<T> New(size_t count) {
    T* items = Allocate<T>(count);
    std::uninitialized_value_construct_n(items, count);
    return {items, count};
  }

  template <typename T>
  T* New(const T& value) {
    return std::construct_at(Allocate<T>(1), value);
  }

  template <typename T>
  absl::Span<T> Copy(absl::Span<const T> from) {
    T* items = Allocate<T>(from.size());
    std::uninitialized_copy(from.begin(), from.end(), items);
    return {items, from.size()};
  }

  Bytes Copy(Bytes from) { return {Copy<char>(from).data(), from.size()}; }

  // In bytes.
  size_t size() const { return size_; }

 private:
  template <typename T>
  T* Allocate(size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= 8);
    const size_t bytes = (count * sizeof(T) + 7) / 8 * 8;
    if (bytes > left_) {
      left_ = std::max(bytes, Threshold(std::clamp<size_t>(size_ / 4, 1 << 10, 256 << 10)));
      size_ += left_;
      next_ = blocks_.emplace_back(std::make_unique_for_overwrite<char[]>(left_)).get();
    }
    left_ -= bytes;
    next_ += bytes;
    return reinterpret_cast<T*>(next_ - bytes);
  }

  std::vector<std::unique_ptr<char[]>> blocks_;
  char* next_ = nullptr;
  size_t left_ = 0;
  size_t size_ = 0;
};

}  // namespace profvet

#endif  // PROFVET_BASE_ARENA_H_

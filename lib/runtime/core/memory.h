// Byte ranges and scratch memory. Profiles are written at exit and from signal handlers, where the
// program's allocator may be broken, locked or itself instrumented, so nothing here calls malloc.

#ifndef PROFVET_RUNTIME_CORE_MEMORY_H_
#define PROFVET_RUNTIME_CORE_MEMORY_H_

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <span>

namespace profvet::runtime {

using View = std::span<const char>;
using Region = std::span<char>;
// Two counters, which every 64-bit processor handles at once.
using Lane = uint64_t __attribute__((vector_size(16)));

template <typename T>
T Load(const void* place) {
  T value;
  memcpy(&value, place, sizeof value);
  return value;
}

template <typename T>
void Store(void* place, T value) {
  memcpy(place, &value, sizeof value);
}

inline void Copy(char* to, View from) {
  if (!from.empty()) memcpy(to, from.data(), from.size());
}

inline bool Equal(const char* a, View b) { return b.empty() || memcmp(a, b.data(), b.size()) == 0; }

inline bool IsAll(View bytes, char byte) {
  return bytes.empty() || (bytes[0] == byte && Equal(bytes.data(), bytes.subspan(1)));
}

inline uint64_t AddressOf(const void* place) { return reinterpret_cast<uintptr_t>(place); }
inline uint64_t PageSize() { return getpagesize(); }
constexpr uint64_t RoundDown(uint64_t size, uint64_t unit) { return size - size % unit; }
constexpr uint64_t RoundUp(uint64_t size, uint64_t unit) {
  return RoundDown(size + unit - 1, unit);
}

// Zeros, which cost memory only once they are touched. Empty on failure.
inline Region MapZeros(size_t size, int sharing = MAP_PRIVATE) {
  void* pages =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages == MAP_FAILED ? Region() : Region(static_cast<char*>(pages), size);
}

// Takes the page faults of writing to a mapped range now. False with errno if it could not.
inline bool Populate(char* start, size_t size) {
  constexpr int kPopulateForWriting = 23;  // MADV_POPULATE_WRITE, of Linux 5.14.
  const size_t lead = AddressOf(start) % PageSize();
  return madvise(start - lead, lead + size, kPopulateForWriting) == 0;
}

inline void Unmap(Region& pages) {
  if (!pages.empty()) munmap(pages.data(), pages.size());
  pages = {};
}

// Zeros for the length of a scope.
class Scratch {
 public:
  explicit Scratch(size_t size)
      : size_(size), pages_(size > sizeof small_ ? MapZeros(size) : Region()) {
    if (size <= sizeof small_) memset(small_, 0, size);
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() { Unmap(pages_); }

  bool ok() const { return size_ <= sizeof small_ || !pages_.empty(); }
  char* data() { return size_ <= sizeof small_ ? small_ : pages_.data(); }
  Region region() { return {data(), size_}; }
  template <typename T>
  T* As() {
    return reinterpret_cast<T*>(data());
  }

 private:
  size_t size_;
  Region pages_;
  alignas(8) char small_[512];
};

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_MEMORY_H_

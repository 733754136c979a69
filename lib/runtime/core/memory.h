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
  memcpy(static_cast<void*>(&value), place, sizeof value);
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
bool Populate(char* start, size_t size);

// Empties `pages` first, so that a signal handler or a forked child never sees a stale range.
inline void Unmap(Region& pages) {
  const Region old = pages;
  pages = {};
  if (!old.empty()) munmap(old.data(), old.size());
}

// Zeros for the length of a scope. They are never on the stack, which may be a signal handler's.
class Scratch {
 public:
  explicit Scratch(size_t size);
  Scratch(const Scratch&) = delete;
  ~Scratch();

  bool ok() const { return data_ != nullptr; }
  char* data() { return data_; }
  Region region() { return {data_, size_}; }
  template <typename T>
  T* As() {
    return reinterpret_cast<T*>(data_);
  }

 private:
  char* data_;
  size_t size_;
  uint64_t units_ = 0;  // One bit for each unit of static memory that it has claimed.
};

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_MEMORY_H_

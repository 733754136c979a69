// Asking for memory before it is needed.

#ifndef PROFVET_BASE_PREFETCH_H_
#define PROFVET_BASE_PREFETCH_H_

namespace profvet {

// g++ takes a function that only prefetches for one without effect, and drops the calls to it.
inline void KeepPrefetches() { asm volatile(""); }

inline void Prefetch(const void* place) {
  __builtin_prefetch(place);
  KeepPrefetches();
}

// For the place of `key` in one of Abseil's hash tables.
template <typename Table, typename Key>
[[gnu::flatten]] void Prefetch(const Table& table, const Key& key) {
  table.prefetch(key);
  KeepPrefetches();
}

}  // namespace profvet

#endif  // PROFVET_BASE_PREFETCH_H_

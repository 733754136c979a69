// Value profiles in memory. The compiler gives each site one pointer. As in the stock runtime, it
// leads to a list of nodes, which some programs read and clear themselves. Here the nodes come in
// groups of two, so that a search follows half as many pointers, and a new value claims its node
// with one exchange.
//
// Nothing takes a lock. As with the compiler's own counters, two threads that count the same
// value in the same instant may count it once.

#ifndef PROFVET_RUNTIME_CORE_VALUE_SITES_H_
#define PROFVET_RUNTIME_CORE_VALUE_SITES_H_

#include "runtime/core/module.h"

namespace profvet::runtime {

template <typename T>
T Relaxed(const T& place) {
  return __atomic_load_n(&place, __ATOMIC_RELAXED);
}
template <typename T>
T Acquire(const T& place) {
  return __atomic_load_n(&place, __ATOMIC_ACQUIRE);
}
inline void SetRelaxed(uint64_t& place, uint64_t value) {
  __atomic_store_n(&place, value, __ATOMIC_RELAXED);
}

struct ValueGroup;

// LLVM's ValueProfNode.
struct ValueNode {
  uint64_t value;
  uint64_t count;
  // The second node of the group once that has a value; from there, the next group.
  ValueGroup* next;
};

struct ValueGroup {
  static constexpr uint32_t kSlots = 2;
  // Neither an address nor a size.
  static constexpr uint64_t kVacant = 0xf1e2d3c4b5a69788;

  ValueGroup*& next() { return nodes[kSlots - 1].next; }

  ValueNode nodes[kSlots];
  uint64_t taken[kSlots];  // The part of each count that has been passed on.
  ValueGroup* older;       // Links all groups of the module.
};

// Memory for the sites of one module: first the section that the compiler set aside, then as much
// as is needed.
class ValueStore {
 public:
  static constexpr uint32_t kDefaultLimit = 24;

  constexpr ValueStore() = default;
  void Provide(Region section);
  // The most values that a site holds. Without a call, the stock runtime's defaults apply.
  void SetLimit(uint32_t limit);
  uint32_t limit() const;
  // Never less than the number of values in all sites.
  uint64_t slots() const { return Relaxed(slots_); }

  // The record's site pointers, made now if the compiler made none. Null without memory.
  ValueGroup** SitesOf(const Module& module, char* record);
  // Adds `count` to `value` at a site. A full site gives way as the stock runtime's does.
  void Add(ValueGroup*& site, uint64_t value, uint64_t count);
  // The same, for a value that a search has not found.
  void AddNew(ValueGroup*& site, uint64_t value, uint64_t count);
  // Whether any count is above the part of it that has been taken.
  bool HasNewCounts() const;
  void ResetCounts();

  // Only once no site is in use.
  void Release();

 private:
  struct Arena;
  char* Allocate(size_t size);
  // Returns the group at `link`, which may be another thread's. Null without memory.
  ValueGroup* AddGroup(ValueGroup*& link);

  char* section_ = nullptr;
  size_t section_size_ = 0;
  size_t section_used_ = 0;
  Arena* arena_ = nullptr;
  ValueGroup* newest_group_ = nullptr;
  uint64_t slots_ = 0;
  uint32_t limit_ = 0;
  bool sites_made_here_ = false;
};

// The counter of `value` at a site, or null.
inline uint64_t* FindValue(ValueGroup* const& site, uint64_t value) {
  for (ValueGroup* group = Acquire(site); group != nullptr; group = Acquire(group->next())) {
#pragma GCC unroll 2
    for (auto& node : group->nodes) {
      if (Relaxed(node.value) == value) return &node.count;
    }
  }
  return nullptr;
}

inline void CountValue(ValueStore& store, ValueGroup*& site, uint64_t value) {
  if (uint64_t* count = FindValue(site, value)) [[likely]] {
    SetRelaxed(*count, Relaxed(*count) + 1);
  } else {
    store.AddNew(site, value, 1);
  }
}

// The size that stands for `size` at a memory operation: small sizes and powers of two are exact,
// and the others share one value for each range between them.
inline uint64_t MemopBucket(uint64_t size) {
  if (size <= 8) return size;
  if (size > 512) return 513;
  const uint64_t power = uint64_t{1} << (63 - __builtin_clzll(size));
  return power + (power != size ? 1 : 0);
}

// What a module's records say about its sites.
struct SiteCensus {
  uint64_t sites = 0;
  uint64_t empty_size = 0;  // Of the value data, if no site has a value.
};

SiteCensus CountSites(const Module& module);

enum class Reading {
  kEverything,
  kTakeNew,  // Only what has not been taken yet, which then has been.
};

struct ValueData {
  View bytes;
  bool has_values = false;
};

// Writes the module's value data. `out` needs the census's empty size, and 16 bytes for each value.
ValueData ReadSites(const Module& module, const SiteCensus& census, Reading reading, Region out);
}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_VALUE_SITES_H_

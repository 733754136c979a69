// Counts on their way to a file or buffer, and how they are added to others.

#ifndef PROFVET_RUNTIME_CORE_COUNTS_H_
#define PROFVET_RUNTIME_CORE_COUNTS_H_

#include "runtime/core/value_sites.h"

namespace profvet::runtime {

// Most of a large program never runs, so counters are handled in chunks that can be skipped.
inline constexpr uint64_t kChunkSize = 4096;

// The two values above this mark a function as hot or warm, so llvm-profdata stops here too.
inline constexpr uint64_t kLargestCount = UINT64_MAX - 2;

struct Counts {
  char* counters = nullptr;  // Laid out like the module's.
  // One flag for each chunk. A chunk without it was not reached, whatever its bytes. Null: all set.
  char* used = nullptr;
  const char* bitmap = nullptr;
  ValueData values;
  // Set if other processes will write whatever stays here. Each part is then removed as soon as
  // it is stored, so that they do not repeat it should this process be killed.
  uint64_t* shared_value_size = nullptr;

  bool Uses(uint64_t chunk) const { return used == nullptr || used[chunk] != 0; }
  bool shared() const { return shared_value_size != nullptr; }
  void ValuesStored() const {
    if (shared()) *shared_value_size = 0;
  }
};

inline uint64_t NumChunks(const Module& module) {
  return RoundUp(module.counters.size(), kChunkSize) / kChunkSize;
}

inline Region ChunkOf(const Module& module, char* counters, uint64_t chunk) {
  const uint64_t left = module.counters.size() - chunk * kChunkSize;
  return {counters + chunk * kChunkSize, left < kChunkSize ? left : kChunkSize};
}

// A one-byte counter gives 0 or 1.
inline uint64_t CountAt(const Module& module, const Counts& counts, uint64_t index) {
  const uint64_t offset = index * module.counter_size();
  if (!counts.Uses(offset / kChunkSize)) return 0;
  if (module.one_byte()) return counts.counters[offset] == 0 ? 1 : 0;
  return Load<uint64_t>(counts.counters + offset);
}

// The bytes of a chunk that was not reached.
View UnreachedChunk(const Module& module);

inline uint64_t AddCounts(uint64_t stored, uint64_t added) {
  const uint64_t room = stored < kLargestCount ? kLargestCount - stored : 0;
  return stored + (added < room ? added : room);
}

// Adds the counters and the bitmap. With `in_use`, other processes may be counting in the target,
// which must then be aligned.
void AddCounters(const Module& module, const Counts& counts, char* counters, char* bitmap,
                 bool in_use);

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_COUNTS_H_

// Counts on their way to a file or buffer, and how they are added to others.

#ifndef PROFVET_RUNTIME_CORE_COUNTS_H_
#define PROFVET_RUNTIME_CORE_COUNTS_H_

#include "runtime/core/value_sites.h"

namespace profvet::runtime {

// Most of a large program never runs, so counters are handled in chunks that can be skipped.
inline constexpr uint64_t kChunkSize = 4096;

// What a write had stored when it failed, which the next one must leave out.
struct Progress {
  bool values = false;
  uint64_t chunks = 0;  // From the first.
};

struct Counts {
  char* counters = nullptr;  // Laid out like the module's.
  // One flag for each chunk. A chunk without it was not reached, whatever its bytes. Null: all set.
  char* used = nullptr;
  const char* bitmap = nullptr;
  ValueData values;
  // Set if other processes will write whatever stays here. Each part is then removed as soon as
  // it is stored, so that they do not repeat it should this process be killed.
  uint64_t* shared_value_size = nullptr;
  Progress* progress = nullptr;

  bool Uses(uint64_t chunk) const { return used == nullptr || used[chunk] != 0; }
  bool shared() const { return shared_value_size != nullptr; }
  void ValuesStored() const {
    if (shared()) *shared_value_size = 0;
    if (progress != nullptr) progress->values = true;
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
  const uint64_t room = stored < format::kLargestCount ? format::kLargestCount - stored : 0;
  return stored + (added < room ? added : room);
}

// Calls `visit(first, end)` for each run of chunks that `selects(chunk)`, of at most `longest`.
// Stops at the first result that is not 0, and returns that.
template <typename Selects, typename Visit>
int ForEachRun(const Module& module, uint64_t longest, const Selects& selects, const Visit& visit) {
  const uint64_t chunks = NumChunks(module);
  for (uint64_t first = 0, end = 0; first < chunks; first = end) {
    while (end < chunks && end - first < longest && selects(end)) ++end;
    if (end == first) {
      ++end;
    } else if (const int result = visit(first, end)) {
      return result;
    }
  }
  return 0;
}

// The offset of a chunk in the counters, or their size for the one past the last.
inline uint64_t ChunkOffset(const Module& module, uint64_t chunk) {
  return chunk < NumChunks(module) ? chunk * kChunkSize : module.counters.size();
}

// Writes the sums of 8-byte counters to `out`, which may be `stored`.
void SumWords(const char* stored, View added, char* out);
void AddBitmap(const Module& module, const Counts& counts, char* bitmap);

// Adds the counters and the bitmap. With `in_use`, other processes may be counting in the target,
// which must then be aligned.
void AddCounters(const Module& module, const Counts& counts, char* counters, char* bitmap,
                 bool in_use);

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_COUNTS_H_

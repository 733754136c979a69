#include "runtime/core/counts.h"

namespace profvet::runtime {
namespace {

struct FilledChunk {
  constexpr explicit FilledChunk(char fill) {
    for (char& byte : bytes) byte = fill;
  }
  char bytes[kChunkSize] = {};
};

// Word by word, so that a kill or another process can cut in anywhere.
void AddWordsAtomically(char* to, Region from, bool remove) {
  for (size_t at = 0; at < from.size(); at += 8) {
    const auto added = Load<uint64_t>(&from[at]);
    if (added == 0) continue;
    auto* word = reinterpret_cast<uint64_t*>(to + at);
    uint64_t stored = Relaxed(*word);
    while (!__atomic_compare_exchange_n(word, &stored, AddCounts(stored, added), true,
                                        __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
    }
    if (remove) Store<uint64_t>(&from[at], 0);
  }
}

}  // namespace

View UnreachedChunk(const Module& module) {
  static constexpr FilledChunk kZeros('\0');
  static constexpr FilledChunk kOnes('\xff');
  return module.one_byte() ? kOnes.bytes : kZeros.bytes;
}

void SumWords(const char* stored, View added, char* out) {
  size_t at = 0;
  // Two at a time, until a count is so large that the sum could pass the largest count.
  for (; at + sizeof(Lane) <= added.size(); at += sizeof(Lane)) {
    const auto a = Load<Lane>(stored + at);
    const auto b = Load<Lane>(&added[at]);
    if (const Lane bits = a | b; (bits[0] | bits[1]) >> 62 != 0) break;
    Store(out + at, a + b);
  }
  for (; at < added.size(); at += 8) {
    Store(out + at, AddCounts(Load<uint64_t>(stored + at), Load<uint64_t>(&added[at])));
  }
}

void AddCounters(const Module& module, const Counts& counts, char* counters, char* bitmap,
                 bool in_use) {
  for (uint64_t chunk = 0; chunk < NumChunks(module); ++chunk) {
    if (!counts.Uses(chunk)) continue;
    const Region from = ChunkOf(module, counts.counters, chunk);
    char* to = counters + chunk * kChunkSize;
    if (module.one_byte()) {
      for (size_t at = 0; at < from.size(); ++at) {
        if (from[at] != '\xff') to[at] &= from[at];
      }
    } else if (in_use || counts.shared()) {
      AddWordsAtomically(to, from, counts.shared());
    } else {
      SumWords(to, from, to);
    }
    if (counts.shared()) counts.used[chunk] = 0;
  }
  AddBitmap(module, counts, bitmap);
}

void AddBitmap(const Module& module, const Counts& counts, char* bitmap) {
  for (size_t at = 0; at < module.bitmap.size(); ++at) {
    if ((counts.bitmap[at] & ~bitmap[at]) == 0) continue;
    __atomic_fetch_or(&bitmap[at], counts.bitmap[at], __ATOMIC_RELAXED);
  }
}

}  // namespace profvet::runtime

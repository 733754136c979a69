// Constants of indexed instrumentation profiles (.profdata), which are always little-endian.

#ifndef PROFVET_FORMAT_INDEXED_H_
#define PROFVET_FORMAT_INDEXED_H_

#include <stdint.h>

namespace profvet::format {

inline constexpr uint64_t kIndexedMagic = 0x8169666f72706cff;
inline constexpr uint32_t kOldestWrittenIndexedVersion = 5;
inline constexpr uint32_t kNewestIndexedVersion = 14;

// The first version that has each feature.
inline constexpr uint32_t kIndexedCounterCount = 2;
inline constexpr uint32_t kIndexedValueData = 3;
inline constexpr uint32_t kIndexedSummary = 4;
inline constexpr uint32_t kIndexedMemProf = 8;
inline constexpr uint32_t kIndexedBinaryIds = 9;
inline constexpr uint32_t kIndexedTraces = 10;
inline constexpr uint32_t kIndexedBitmaps = 11;
inline constexpr uint32_t kIndexedVtables = 12;
inline constexpr uint32_t kIndexedNewBitmapMeaning = 12;
inline constexpr uint32_t kIndexedMaskedHashes = 13;
inline constexpr uint32_t kIndexedPackedBitmaps = 14;
inline constexpr uint32_t kIndexedUniformity = 14;

constexpr bool IsKnownIndexedVersion(uint32_t version) {
  return version > 0 && version <= kNewestIndexedVersion;
}
constexpr bool IndexedHasBinaryIds(uint32_t version) { return version >= kIndexedBinaryIds; }
constexpr bool IndexedHasUniformity(uint32_t version) { return version >= kIndexedUniformity; }
constexpr bool IndexedHasNewBitmapMeaning(uint32_t version) {
  return version >= kIndexedNewBitmapMeaning;
}

// Text names no release. This is the oldest version with today's front-end hashes and counters.
inline constexpr uint32_t kIndexedVersionForText = 7;

// The header of the newest version. A field that a file's version lacks is 0.
struct IndexedHeader {
  uint64_t magic = 0;
  uint64_t version = 0;  // The number in the low half, flags in the high half.
  uint64_t unused = 0;
  uint64_t hash_type = 0;
  uint64_t directory_offset = 0;
  uint64_t memprof_offset = 0;
  uint64_t binary_ids_offset = 0;
  uint64_t traces_offset = 0;
  uint64_t vtable_names_offset = 0;
};

struct IndexedHeaderField {
  const char* name;  // As LLVM calls it.
  uint32_t since;
  uint64_t IndexedHeader::* member;

  constexpr bool IsIn(uint32_t version) const { return since <= version; }
};

// In file order, 8 bytes each.
inline constexpr IndexedHeaderField kIndexedHeaderFields[] = {
    {"Magic", 1, &IndexedHeader::magic},
    {"Version", 1, &IndexedHeader::version},
    {"Unused", 1, &IndexedHeader::unused},
    {"HashType", 1, &IndexedHeader::hash_type},
    {"HashOffset", 1, &IndexedHeader::directory_offset},
    {"MemProfOffset", kIndexedMemProf, &IndexedHeader::memprof_offset},
    {"BinaryIdOffset", kIndexedBinaryIds, &IndexedHeader::binary_ids_offset},
    {"TemporalProfTracesOffset", kIndexedTraces, &IndexedHeader::traces_offset},
    {"VTableNamesOffset", kIndexedVtables, &IndexedHeader::vtable_names_offset},
};

}  // namespace profvet::format

#endif  // PROFVET_FORMAT_INDEXED_H_

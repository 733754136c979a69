// The fields of raw instrumentation profiles (.profraw), for every version and pointer width.
// Code outside lib/format asks the predicates here, and never compares a version with a number.
// The runtime includes this file, so it uses nothing but compiler-provided headers.

#ifndef PROFVET_FORMAT_RAW_H_
#define PROFVET_FORMAT_RAW_H_

#include <stdint.h>

namespace profvet::format {

inline constexpr uint64_t kRawMagic64 = 0xff6c70726f667281;
inline constexpr uint64_t kRawMagic32 = 0xff6c70726f665281;
inline constexpr uint32_t kNewestRawVersion = 11;

// The versions that profvet reads. Where a binary does not state its own, they are tried in this
// order. Version 6 belongs to no release.
inline constexpr uint32_t kRawVersionsLikeliestFirst[] = {10, 9, 8, 11, 7, 5, 4};
inline constexpr uint32_t kOldestRawVersion = 4;

constexpr bool IsKnownRawVersion(uint32_t version) {
  for (const uint32_t known : kRawVersionsLikeliestFirst) {
    if (version == known) return true;
  }
  return false;
}

constexpr bool RawHasBinaryIds(uint32_t version) { return version >= 7; }
// LLVM 13 neither writes nor expects padding after a binary ID, so all that follows may be
// unaligned.
constexpr bool RawPadsBinaryIds(uint32_t version) { return version >= 8; }
// Whether a record's pointers are distances from the record, and not addresses.
constexpr bool RawHasRelativePointers(uint32_t version) { return version >= 8; }
// Whether the number that %m expands to includes the magic.
constexpr bool RawSignatureHasMagic(uint32_t version) { return version >= 8; }
// Whether every release with this version pads one-byte counters to a multiple of 8 bytes.
constexpr bool RawAlwaysPadsCounters(uint32_t version) { return version >= 9; }
constexpr bool RawHasBitmaps(uint32_t version) { return version >= 9; }
// Whether the releases with this version refuse a file with a counter above kLargestRawCount.
constexpr bool RawRefusesHugeCounters(uint32_t version) { return version >= 9; }
constexpr bool RawHasVtables(uint32_t version) { return version >= 10; }
constexpr bool RawHasUniformCounters(uint32_t version) { return version >= 11; }

// The high half of the version word, in raw and indexed files alike.
inline constexpr uint64_t kLoopEntries = uint64_t{1} << 55;
inline constexpr uint64_t kIrLevel = uint64_t{1} << 56;
inline constexpr uint64_t kContextSensitive = uint64_t{1} << 57;
inline constexpr uint64_t kEntryFirst = uint64_t{1} << 58;
inline constexpr uint64_t kDebugInfoCorrelated = uint64_t{1} << 59;
inline constexpr uint64_t kOneByteCounters = uint64_t{1} << 60;
inline constexpr uint64_t kFunctionEntryOnly = uint64_t{1} << 61;
inline constexpr uint64_t kMemProf = uint64_t{1} << 62;
inline constexpr uint64_t kTemporal = uint64_t{1} << 63;
inline constexpr uint64_t kKnownFlags = ~uint64_t{0} << 55;

// The flags that mean something in a raw file of this version.
constexpr uint64_t RawFlagsOf(uint32_t version) {
  return version >= 8 ? kKnownFlags : kIrLevel | kContextSensitive | kEntryFirst;
}

constexpr uint32_t CounterSize(uint64_t flags) { return (flags & kOneByteCounters) != 0 ? 1 : 8; }
// How many of each function's counters its timestamp takes.
constexpr uint32_t TimestampCounters(uint64_t flags) {
  return (flags & kTemporal) != 0 ? 8 / CounterSize(flags) : 0;
}

// On Windows the counter section starts just after a one-byte marker, 7 bytes before an aligned
// word.
inline constexpr uint32_t kWindowsCounterSkew = 7;

// Set in the function hash of a context-sensitive record.
inline constexpr uint64_t kContextSensitiveHash = uint64_t{1} << 60;

// Sums stop here. The two values above it, as a first counter, mark a function as warm or hot.
inline constexpr uint64_t kLargestCount = UINT64_MAX - 2;
// The largest count that one run can reach, by LLVM's reckoning.
inline constexpr uint64_t kLargestRawCount = uint64_t{1} << 56;

enum ValueKind : uint32_t { kCallTarget = 0, kMemopSize = 1, kVtableTarget = 2 };
inline constexpr uint32_t kValueKinds = 3;
inline constexpr uint32_t kMaxValuesPerSite = 255;

constexpr uint32_t RawValueKinds(uint32_t version) { return RawHasVtables(version) ? 3 : 2; }
constexpr uint64_t PaddingTo8(uint64_t size) { return (8 - size % 8) % 8; }

// The header of the newest version. A field that a file's version lacks is 0.
struct RawHeader {
  uint64_t magic = 0;
  uint64_t version = 0;  // The number in the low half, flags in the high half.
  uint64_t binary_ids_size = 0;
  uint64_t num_records = 0;
  uint64_t padding_before_counters = 0;
  uint64_t num_counters = 0;
  uint64_t padding_after_counters = 0;
  uint64_t num_bitmap_bytes = 0;
  uint64_t padding_after_bitmap = 0;
  uint64_t num_uniform_counters = 0;
  uint64_t padding_after_uniform = 0;
  uint64_t uniform_delta = 0;
  uint64_t names_size = 0;
  uint64_t counters_delta = 0;
  uint64_t bitmap_delta = 0;
  uint64_t names_delta = 0;
  uint64_t num_vtables = 0;
  uint64_t vtable_names_size = 0;
  uint64_t last_value_kind = 0;
};

struct RawHeaderField {
  const char* name;  // As LLVM calls it.
  uint32_t since;
  uint64_t RawHeader::* member;

  constexpr bool IsIn(uint32_t version) const { return since <= version; }
};

// In file order. Each is 8 bytes, whatever the pointer width.
inline constexpr RawHeaderField kRawHeaderFields[] = {
    {"Magic", 4, &RawHeader::magic},
    {"Version", 4, &RawHeader::version},
    {"BinaryIdsSize", 7, &RawHeader::binary_ids_size},
    {"NumData", 4, &RawHeader::num_records},
    {"PaddingBytesBeforeCounters", 5, &RawHeader::padding_before_counters},
    {"NumCounters", 4, &RawHeader::num_counters},
    {"PaddingBytesAfterCounters", 5, &RawHeader::padding_after_counters},
    {"NumBitmapBytes", 9, &RawHeader::num_bitmap_bytes},
    {"PaddingBytesAfterBitmapBytes", 9, &RawHeader::padding_after_bitmap},
    {"NumUniformCounters", 11, &RawHeader::num_uniform_counters},
    {"PaddingBytesAfterUniformCounters", 11, &RawHeader::padding_after_uniform},
    {"UniformCountersDelta", 11, &RawHeader::uniform_delta},
    {"NamesSize", 4, &RawHeader::names_size},
    {"CountersDelta", 4, &RawHeader::counters_delta},
    {"BitmapDelta", 9, &RawHeader::bitmap_delta},
    {"NamesDelta", 4, &RawHeader::names_delta},
    {"NumVTables", 10, &RawHeader::num_vtables},
    {"VNamesSize", 10, &RawHeader::vtable_names_size},
    {"ValueKindLast", 4, &RawHeader::last_value_kind},
};

constexpr uint32_t RawHeaderSize(uint32_t version) {
  uint32_t size = 0;
  for (const RawHeaderField& field : kRawHeaderFields) size += field.IsIn(version) ? 8 : 0;
  return size;
}

// Byte offsets inside one function's data record, which starts with the u64 name hash and the u64
// function hash. An offset of 0 means that the version lacks the field.
struct RawRecordFields {
  uint32_t counter_ptr = 0;
  uint32_t uniform_ptr = 0;
  uint32_t bitmap_ptr = 0;
  uint32_t function_ptr = 0;
  uint32_t values_ptr = 0;
  uint32_t num_counters = 0;      // u32
  uint32_t num_value_sites = 0;   // u16 for each value kind
  uint32_t wave_size = 0;         // u16
  uint32_t num_bitmap_bytes = 0;  // u32
  uint32_t stride = 0;
};

constexpr RawRecordFields RecordFieldsOf(uint32_t version, uint32_t pointer_size) {
  uint32_t end = 16;
  auto place = [&end](uint32_t size, uint32_t count = 1) {
    const uint32_t start = (end + size - 1) / size * size;
    end = start + size * count;
    return start;
  };
  RawRecordFields fields;
  fields.counter_ptr = place(pointer_size);
  if (RawHasUniformCounters(version)) fields.uniform_ptr = place(pointer_size);
  if (RawHasBitmaps(version)) fields.bitmap_ptr = place(pointer_size);
  fields.function_ptr = place(pointer_size);
  fields.values_ptr = place(pointer_size);
  fields.num_counters = place(4);
  fields.num_value_sites = place(2, RawValueKinds(version));
  if (RawHasUniformCounters(version)) fields.wave_size = place(2);
  if (RawHasBitmaps(version)) fields.num_bitmap_bytes = place(4);
  fields.stride = place(8, 0);
  return fields;
}

// A vtable record is a u64 name hash, an address and a u32 size.
constexpr uint32_t VtableStride(uint32_t pointer_size) { return pointer_size == 8 ? 24 : 16; }

static_assert(RawHeaderSize(4) == 64 && RawHeaderSize(5) == 80 && RawHeaderSize(8) == 88);
static_assert(RawHeaderSize(9) == 112 && RawHeaderSize(10) == 128 && RawHeaderSize(11) == 152);
static_assert(RecordFieldsOf(8, 8).stride == 48 && RecordFieldsOf(8, 4).stride == 40);
static_assert(RecordFieldsOf(9, 8).stride == 64 && RecordFieldsOf(9, 4).stride == 48);
static_assert(RecordFieldsOf(10, 8).stride == 64 && RecordFieldsOf(10, 4).stride == 48);
static_assert(RecordFieldsOf(11, 8).stride == 72 && RecordFieldsOf(11, 4).stride == 56);
static_assert(RecordFieldsOf(9, 8).num_bitmap_bytes == 56);
static_assert(RecordFieldsOf(10, 8).num_bitmap_bytes == 60);
static_assert(RecordFieldsOf(11, 4).num_bitmap_bytes == 48);

}  // namespace profvet::format

#endif  // PROFVET_FORMAT_RAW_H_

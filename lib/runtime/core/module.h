// The profile sections of one executable or shared object. Everything in this folder works on a
// Module that it is given, and knows nothing of the module that it is linked into.

#ifndef PROFVET_RUNTIME_CORE_MODULE_H_
#define PROFVET_RUNTIME_CORE_MODULE_H_

#include "format/raw.h"
#include "runtime/core/memory.h"

namespace profvet::runtime {

static_assert(sizeof(void*) == 8, "The runtime supports 64-bit programs only");

inline constexpr uint32_t kVtableStride = format::VtableStride(8);

struct Module {
  uint64_t version = 0;  // The raw version, with its flags.
  format::RawRecordFields fields;
  Region records;
  Region counters;
  Region bitmap;
  View names;
  View vtables;
  View vtable_names;
  View binary_ids;  // As in the file.

  uint32_t raw_version() const { return static_cast<uint32_t>(version); }
  bool one_byte() const { return (version & format::kOneByteCounters) != 0; }
  bool temporal() const { return (version & format::kTemporal) != 0; }
  uint64_t counter_size() const { return format::CounterSize(version); }
  // Every byte of a counter that was never reached.
  char unreached() const { return one_byte() ? '\xff' : '\0'; }
  uint64_t num_counters() const { return counters.size() / counter_size(); }
  uint64_t num_records() const { return records.size() / fields.stride; }
  char* record(uint64_t index) const { return records.data() + index * fields.stride; }

  // These read any record of this version, in memory or in a file.
  static uint64_t NameHash(const char* record) { return Load<uint64_t>(record); }
  static uint64_t FunctionHash(const char* record) { return Load<uint64_t>(record + 8); }
  uint32_t NumCounters(const char* record) const {
    return Load<uint32_t>(record + fields.num_counters);
  }
  uint32_t NumBitmapBytes(const char* record) const {
    return fields.num_bitmap_bytes == 0 ? 0 : Load<uint32_t>(record + fields.num_bitmap_bytes);
  }
  uint32_t NumSites(const char* record, uint32_t kind) const {
    if (kind >= format::RawValueKinds(raw_version())) return 0;
    return Load<uint16_t>(record + fields.num_value_sites + 2 * kind);
  }
  uint32_t NumSites(const char* record) const {
    return NumSites(record, 0) + NumSites(record, 1) + NumSites(record, 2);
  }

  // Where the counters and bitmap of the record at `index` start within their sections.
  uint64_t CounterOffset(const char* record, uint64_t index, uint64_t delta) const {
    const bool relative = format::RawHasRelativePointers(raw_version());
    return Load<uint64_t>(record + fields.counter_ptr) - delta +
           (relative ? index * fields.stride : 0);
  }
  uint64_t BitmapOffset(const char* record, uint64_t index, uint64_t delta) const {
    return Load<uint64_t>(record + fields.bitmap_ptr) - delta + index * fields.stride;
  }
  uint64_t counters_delta() const {
    const bool relative = format::RawHasRelativePointers(raw_version());
    return AddressOf(counters.data()) - (relative ? AddressOf(records.data()) : 0);
  }
  uint64_t bitmap_delta() const { return AddressOf(bitmap.data()) - AddressOf(records.data()); }
};

// Calls `visit(record)` for each record that has value sites. Most have none.
template <typename Visit>
void ForEachRecordWithSites(const Module& module, const Visit& visit) {
  // The word at this offset ends with the last kind's number of sites.
  const uint32_t size = 2 * format::RawValueKinds(module.raw_version());
  const uint32_t word = module.fields.num_value_sites + size - 8;
  uint64_t mask = 0;
  memset(reinterpret_cast<char*>(&mask) + 8 - size, 0xff, size);
  const uint32_t stride = module.fields.stride;
  for (char *record = module.record(0), *end = module.record(module.num_records()); record != end;
       record += stride) {
    if ((Load<uint64_t>(record + word) & mask) != 0) visit(record);
  }
}

// Whether the records make sense in the module's version. Front-end objects do not state theirs.
bool RecordsFitVersion(const Module& module);

// The number that the stock runtime puts in place of %m. `value_node_bytes` is the size of
// __llvm_prf_vnds.
uint64_t PoolSignature(const Module& module, uint64_t value_node_bytes);

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_MODULE_H_

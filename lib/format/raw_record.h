// The one decoder and encoder of function records. A raw profile holds a copy of the program's own
// record section, so the same code reads a file, a binary and the memory of a process.

#ifndef PROFVET_FORMAT_RAW_RECORD_H_
#define PROFVET_FORMAT_RAW_RECORD_H_

#include <stdint.h>

#include <array>
#include <bit>

#include "format/raw.h"

namespace profvet::format {

using SiteCounts = std::array<uint32_t, kValueKinds>;

// One function's record, as stored. A field that the version lacks is 0.
struct RawRecord {
  uint64_t index = 0;  // Its position in the section, on which relative pointers depend.
  uint64_t name_ref = 0;
  uint64_t hash = 0;
  uint64_t counter_ptr = 0;
  uint64_t uniform_ptr = 0;
  uint64_t bitmap_ptr = 0;
  uint64_t function_ptr = 0;
  uint64_t values_ptr = 0;
  uint32_t num_counters = 0;  // Includes the timestamp of a temporal profile.
  uint32_t num_bitmap_bytes = 0;
  SiteCounts num_sites{};

  bool HasValueBlock() const { return num_sites != SiteCounts{}; }
};

class RawRecordCodec {
 public:
  constexpr RawRecordCodec(uint32_t version, uint32_t pointer_size, std::endian order)
      : fields_(RecordFieldsOf(version, pointer_size)),
        value_kinds_(RawValueKinds(version)),
        pointer_size_(pointer_size),
        order_(order),
        relative_(RawHasRelativePointers(version)) {}

  const RawRecordFields& fields() const { return fields_; }
  uint32_t stride() const { return fields_.stride; }
  uint32_t pointer_size() const { return pointer_size_; }
  std::endian order() const { return order_; }
  // Whether a record's pointers count from the record, and so are the same in every run.
  bool relative() const { return relative_; }

  // In a binary, the last record may lack its padding, so this rounds up.
  uint64_t CountIn(uint64_t section_size) const { return (section_size + stride() - 1) / stride(); }

  // `section` is any view of the record section with data() and size(). Nothing outside it is read:
  // a field that lies past its end is 0.
  template <typename View>
  RawRecord Decode(const View& section, uint64_t index) const {
    RawRecord record{.index = index};
    uint64_t start = 0;
    if (__builtin_mul_overflow(index, stride(), &start) || start >= section.size()) return record;
    const Reader reader{section.data() + start, section.size() - start, order_};
    record.name_ref = reader.Read<uint64_t>(0);
    record.hash = reader.Read<uint64_t>(8);
    const auto pointer = [&](uint32_t at) -> uint64_t {
      if (at == 0) return 0;
      return pointer_size_ == 8 ? reader.Read<uint64_t>(at) : reader.Read<uint32_t>(at);
    };
    record.counter_ptr = pointer(fields_.counter_ptr);
    record.uniform_ptr = pointer(fields_.uniform_ptr);
    record.bitmap_ptr = pointer(fields_.bitmap_ptr);
    record.function_ptr = pointer(fields_.function_ptr);
    record.values_ptr = pointer(fields_.values_ptr);
    record.num_counters = reader.Read<uint32_t>(fields_.num_counters);
    for (uint32_t kind = 0; kind < value_kinds_; ++kind) {
      record.num_sites[kind] = reader.Read<uint16_t>(fields_.num_value_sites + 2 * kind);
    }
    if (fields_.num_bitmap_bytes != 0) {
      record.num_bitmap_bytes = reader.Read<uint32_t>(fields_.num_bitmap_bytes);
    }
    return record;
  }

  // Overwrites the fields in the stride() bytes at `out`, and leaves the padding between them.
  void Encode(const RawRecord& record, char* out) const {
    const auto put = [&](uint32_t at, uint32_t size, uint64_t value) {
      for (uint32_t i = 0; i < size; ++i, value >>= 8) {
        out[at + (order_ == std::endian::little ? i : size - 1 - i)] = static_cast<char>(value);
      }
    };
    put(0, 8, record.name_ref);
    put(8, 8, record.hash);
    put(fields_.counter_ptr, pointer_size_, record.counter_ptr);
    if (fields_.uniform_ptr != 0) put(fields_.uniform_ptr, pointer_size_, record.uniform_ptr);
    if (fields_.bitmap_ptr != 0) put(fields_.bitmap_ptr, pointer_size_, record.bitmap_ptr);
    put(fields_.function_ptr, pointer_size_, record.function_ptr);
    put(fields_.values_ptr, pointer_size_, record.values_ptr);
    put(fields_.num_counters, 4, record.num_counters);
    for (uint32_t kind = 0; kind < value_kinds_; ++kind) {
      put(fields_.num_value_sites + 2 * kind, 2, record.num_sites[kind]);
    }
    if (fields_.num_bitmap_bytes != 0) put(fields_.num_bitmap_bytes, 4, record.num_bitmap_bytes);
  }

  // What a raw header stores, in CountersDelta and its like, for a section at this address.
  uint64_t DeltaOf(uint64_t section_address, uint64_t records_address) const {
    return Truncate(section_address - (relative_ ? records_address : 0));
  }

  // Where a pointer of record `index` leads, in bytes from the start of the section that has this
  // `delta`. The caller checks the range; a place before the section comes out as a huge number.
  uint64_t SectionOffset(uint64_t index, uint64_t pointer, uint64_t delta) const {
    const uint64_t offset = pointer - delta + (relative_ ? index * stride() : 0);
    return pointer_size_ == 8 ? offset : static_cast<int32_t>(offset);
  }

  // The inverse of SectionOffset.
  uint64_t PointerTo(uint64_t index, uint64_t offset, uint64_t delta) const {
    return Truncate(delta + offset - (relative_ ? index * stride() : 0));
  }

 private:
  struct Reader {
    template <typename T>
    T Read(uint32_t at) const {
      T value = 0;
      if (at + sizeof value > size) return 0;
      __builtin_memcpy(&value, static_cast<const char*>(bytes) + at, sizeof value);
      if (order == std::endian::native) return value;
      return static_cast<T>(__builtin_bswap64(value) >> (64 - 8 * sizeof value));
    }

    const void* bytes;
    uint64_t size;
    std::endian order;
  };

  uint64_t Truncate(uint64_t value) const {
    return pointer_size_ == 8 ? value : static_cast<uint32_t>(value);
  }

  RawRecordFields fields_;
  uint32_t value_kinds_;
  uint32_t pointer_size_;
  std::endian order_;
  bool relative_;
};

}  // namespace profvet::format

#endif  // PROFVET_FORMAT_RAW_RECORD_H_

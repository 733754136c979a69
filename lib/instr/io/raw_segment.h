// The structure of one profile in a raw file, which may hold several, one after another.
//
//   header | binary IDs | records | counters | bitmaps | uniform counters | names | vtables |
//   vtable names | value data
//
// Each step stands alone, so that a tool can go on where an earlier one failed.

#ifndef PROFVET_INSTR_IO_RAW_SEGMENT_H_
#define PROFVET_INSTR_IO_RAW_SEGMENT_H_

#include <array>
#include <optional>

#include "base/cursor.h"
#include "format/raw.h"

namespace profvet::instr {

// File offsets and sizes as the header states them, without padding.
struct RawSections {
  Extent header, binary_ids, records, counters, bitmaps, uniform_counters, names, vtables,
      vtable_names;
  uint64_t values_offset = 0;  // Only walking the value data finds its end.
};

struct RawSectionName {
  const char* name;
  Extent RawSections::* member;
};

inline constexpr RawSectionName kRawSectionNames[] = {
    {"the header", &RawSections::header},
    {"the binary IDs", &RawSections::binary_ids},
    {"the function records", &RawSections::records},
    {"the counters", &RawSections::counters},
    {"the bitmaps", &RawSections::bitmaps},
    {"the uniform counters", &RawSections::uniform_counters},
    {"the names", &RawSections::names},
    {"the vtable records", &RawSections::vtables},
    {"the vtable names", &RawSections::vtable_names},
};

using SiteCounts = std::array<uint32_t, format::kValueKinds>;

// One function's record, as stored.
struct RawRecord {
  uint64_t index = 0;
  uint64_t offset = 0;  // Of the record in the file.
  uint64_t name_ref = 0;
  uint64_t hash = 0;
  uint64_t counter_ptr = 0;
  uint64_t uniform_ptr = 0;
  uint64_t bitmap_ptr = 0;
  uint64_t function_ptr = 0;
  uint32_t num_counters = 0;  // Includes the timestamp of a temporal profile.
  uint32_t num_bitmap_bytes = 0;
  SiteCounts num_sites{};

  bool HasValueBlock() const { return num_sites != SiteCounts{}; }
};

struct RawVtable {
  uint64_t name_ref = 0;
  uint64_t address = 0;
  uint32_t size = 0;
};

// Views `file`, which must outlive it.
class RawSegment {
 public:
  // Parses the header at `start`. The sections that it describes may reach past the file's end.
  static Result<RawSegment> Open(Bytes file, uint64_t start = 0);

  // The profile after this one, which ends at `end`; nothing if only zeros follow.
  Result<std::optional<RawSegment>> Next(uint64_t end) const;

  // Fails, saying where the cut falls, unless the file reaches to the value data.
  Status CheckComplete() const;

  // Whether the records and names stayed in the binary.
  bool IsCorrelated() const;

  const format::RawHeader& header() const { return header_; }
  const RawSections& sections() const { return sections_; }
  const format::RawRecordLayout& record_layout() const { return layout_; }
  uint32_t version() const { return static_cast<uint32_t>(header_.version); }
  uint64_t flags() const { return flags_; }
  std::endian order() const { return order_; }
  uint32_t pointer_size() const { return pointer_size_; }
  uint32_t counter_size() const { return (flags_ & format::kOneByteCounters) != 0 ? 1 : 8; }
  // How many of a record's counters its timestamp takes.
  uint32_t timestamp_counters() const {
    return (flags_ & format::kTemporal) != 0 ? 8 / counter_size() : 0;
  }
  Bytes file() const { return file_; }

  // As much of `extent` as the file holds.
  Bytes BytesOf(Extent extent) const;
  // Fails at once if the file does not hold all of `extent`.
  Cursor CursorOver(Extent extent) const;

  // Fields that lie past the file's end read as 0.
  RawRecord RecordAt(uint64_t index) const;
  RawVtable VtableAt(uint64_t index) const;

  // Where a record's pointer leads, in bytes from the start of its section. Unchecked.
  uint64_t SectionOffset(const RawRecord& record, uint64_t pointer, uint64_t delta) const;

  // The place in the file of a record's data; fails if that is outside its section. The counters
  // include the timestamp. The other two are empty for most records.
  Result<Extent> CountersOf(const RawRecord& record) const;
  Result<Extent> BitmapOf(const RawRecord& record) const;
  Result<Extent> UniformCountersOf(const RawRecord& record) const;

 private:
  RawSegment() = default;
  Status PlaceSections(uint64_t start);

  Bytes file_;
  format::RawHeader header_;
  format::RawRecordLayout layout_;
  RawSections sections_;
  uint64_t flags_ = 0;
  std::endian order_ = std::endian::little;
  uint32_t pointer_size_ = 8;
};

// Whether `bytes` start with a raw magic number, in either byte order.
bool HasRawMagic(Bytes bytes);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_RAW_SEGMENT_H_

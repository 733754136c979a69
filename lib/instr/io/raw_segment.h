// The structure of one profile in a raw file, which may hold several, one after another.
//
//   header | binary IDs | records | counters | bitmaps | uniform counters | names | vtables |
//   vtable names | value data
//
// Each step stands alone, so that a tool can go on where an earlier one failed.

#ifndef PROFVET_INSTR_IO_RAW_SEGMENT_H_
#define PROFVET_INSTR_IO_RAW_SEGMENT_H_

#include <optional>

#include "base/cursor.h"
#include "format/raw.h"
#include "format/raw_record.h"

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

using format::RawRecord;
using format::SiteCounts;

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
  const format::RawRecordCodec& codec() const { return codec_; }
  const format::RawRecordFields& record_fields() const { return codec_.fields(); }
  uint32_t version() const { return static_cast<uint32_t>(header_.version); }
  uint64_t flags() const { return flags_; }
  std::endian order() const { return codec_.order(); }
  uint32_t pointer_size() const { return codec_.pointer_size(); }
  uint32_t counter_size() const { return format::CounterSize(flags_); }
  uint32_t timestamp_counters() const { return format::TimestampCounters(flags_); }
  Bytes file() const { return file_; }

  // As much of `extent` as the file holds.
  Bytes BytesOf(Extent extent) const;
  // The whole counters that the file holds, after the first `skew` bytes of their section. A
  // counter at byte N of the section is number N / counter_size() among these.
  Bytes WholeCounters(uint32_t skew) const;
  // Fails at once if the file does not hold all of `extent`.
  Cursor CursorOver(Extent extent) const;

  // Fields that lie past the file's end read as 0.
  RawRecord RecordAt(uint64_t index) const {
    return codec_.Decode(BytesOf(sections_.records), index);
  }
  RawVtable VtableAt(uint64_t index) const;
  // Where record `index` starts in the file.
  uint64_t RecordOffset(uint64_t index) const {
    return sections_.records.offset + index * codec_.stride();
  }

  // Where a record's pointer leads, in bytes from the start of its section. Unchecked.
  uint64_t SectionOffset(const RawRecord& record, uint64_t pointer, uint64_t delta) const {
    return codec_.SectionOffset(record.index, pointer, delta);
  }

  // The place in the file of a record's data; fails if that is outside its section. The counters
  // include the timestamp. The other two are empty for most records.
  Result<Extent> CountersOf(const RawRecord& record) const;
  Result<Extent> BitmapOf(const RawRecord& record) const;
  Result<Extent> UniformCountersOf(const RawRecord& record) const;

 private:
  RawSegment(Bytes file, const format::RawHeader& header, std::endian order);
  Status PlaceSections(uint64_t start);
  Result<Extent> Locate(const RawRecord& record, const char* what, Extent section, uint64_t offset,
                        uint64_t size) const;

  Bytes file_;
  format::RawHeader header_;
  format::RawRecordCodec codec_;
  RawSections sections_;
  uint64_t flags_;
};

// Whether `bytes` start with a raw magic number, in either byte order.
bool HasRawMagic(Bytes bytes);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_RAW_SEGMENT_H_

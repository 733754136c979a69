#include "instr/io/raw_segment.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "base/rules.h"
#include "base/saturating.h"
#include "instr/io/rules.h"

namespace profvet::instr {
namespace {

bool IsRawMagic(uint64_t word) {
  return word == format::kRawMagic64 || word == format::kRawMagic32;
}

Finding UnknownVersion(uint32_t version, uint64_t offset) {
  std::vector<uint32_t> known(std::begin(format::kRawVersionsLikeliestFirst),
                              std::end(format::kRawVersionsLikeliestFirst));
  std::ranges::sort(known);
  Finding finding(
      kUnknownVersion,
      absl::StrCat("raw version ", version, "; profvet reads ", absl::StrJoin(known, ", ")),
      offset);
  if (version == 0) {
    finding.cause = "No compiler writes version 0, so the header is damaged.";
    finding.remedy = "`profvet salvage` can restore the header from an intact sibling or --binary.";
  } else if (version < format::kNewestRawVersion) {
    finding.cause =
        version < format::kOldestRawVersion
            ? "The file comes from a compiler older than LLVM 3.9, or its header is damaged."
            : "The file comes from a development build of LLVM, or its header is damaged.";
    finding.remedy =
        "Merge it with the llvm-profdata that came with that compiler. profvet reads the result.";
  }
  return finding;
}

}  // namespace

bool HasRawMagic(Bytes bytes) {
  return IsRawMagic(Cursor(bytes).U64()) || IsRawMagic(Cursor(bytes, std::endian::big).U64());
}

RawSegment::RawSegment(Bytes file, const format::RawHeader& header, std::endian order)
    : file_(file),
      header_(header),
      codec_(version(), header.magic == format::kRawMagic64 ? 8 : 4, order),
      flags_(header.version & format::RawFlagsOf(version())) {}

Result<RawSegment> RawSegment::Open(Bytes file, uint64_t start) {
  const Bytes bytes = file.substr(std::min<uint64_t>(start, file.size()));
  Cursor cursor(bytes, IsRawMagic(Cursor(bytes).U64()) ? std::endian::little : std::endian::big,
                start);
  cursor.In("the header");
  format::RawHeader header;
  header.magic = cursor.U64();
  if (!IsRawMagic(header.magic)) cursor.Fail(kUnknownFormat, start, "not a raw profile");
  header.version = cursor.U64();
  const auto version = static_cast<uint32_t>(header.version);
  if (!format::IsKnownRawVersion(version)) cursor.Fail(UnknownVersion(version, start + 8));
  for (const auto& field : absl::MakeSpan(format::kRawHeaderFields).subspan(2)) {
    if (field.IsIn(version)) header.*field.member = cursor.U64();
  }
  RETURN_IF_ERROR(cursor.status());
  RawSegment segment(file, header, cursor.order());
  RETURN_IF_ERROR(segment.PlaceSections(start));
  return segment;
}

Status RawSegment::PlaceSections(uint64_t start) {
  uint64_t end = start;
  const auto place = [&end](uint64_t count, uint64_t item_size, uint64_t padding) {
    const Extent extent{end, SaturatingMultiply(count, item_size)};
    end = SaturatingAdd(SaturatingAdd(end, extent.size), padding);
    return extent;
  };
  const format::RawHeader& h = header_;
  sections_.header = place(format::RawHeaderSize(version()), 1, 0);
  sections_.binary_ids = place(h.binary_ids_size, 1, 0);
  sections_.records = place(h.num_records, codec_.stride(), h.padding_before_counters);
  sections_.counters = place(h.num_counters, counter_size(), h.padding_after_counters);
  sections_.bitmaps = place(h.num_bitmap_bytes, 1, h.padding_after_bitmap);
  sections_.uniform_counters = place(h.num_uniform_counters, 8, h.padding_after_uniform);
  sections_.names = place(h.names_size, 1, format::PaddingTo8(h.names_size));
  sections_.vtables = place(h.num_vtables, format::VtableStride(pointer_size()), 0);
  sections_.vtable_names = place(h.vtable_names_size, 1, format::PaddingTo8(h.vtable_names_size));
  sections_.values_offset = end;

  // No process has sections this large, so the header is wrong and the file not merely cut.
  constexpr uint64_t kImpossibleSize = uint64_t{1} << 48;
  if (end - start >= kImpossibleSize) {
    return Finding(kMalformed, "the section sizes in the header add up to more than 256 TiB",
                   start);
  }
  if (h.binary_ids_size % 8 != 0 && format::RawPadsBinaryIds(version())) {
    return Finding(
        kMalformed,
        absl::StrCat("the binary IDs take ", h.binary_ids_size, " bytes, not a multiple of 8"),
        start + 16);
  }
  return {};
}

Result<std::optional<RawSegment>> RawSegment::Next(uint64_t end) const {
  Cursor cursor(file_);
  cursor.Seek(end);
  cursor.SkipZeros();
  if (cursor.AtEnd()) return std::optional<RawSegment>();
  const Bytes magic = BytesOf({sections_.header.offset, std::min<uint64_t>(8, cursor.remaining())});
  if (cursor.rest().substr(0, 8) != magic) {
    return Finding(kTrailingData,
                   HasRawMagic(cursor.rest())
                       ? "a profile of another byte order or pointer width follows"
                       : absl::StrCat(cursor.remaining(), " bytes that are no profile follow"),
                   cursor.offset());
  }
  ASSIGN_OR_RETURN(RawSegment next, Open(file_, cursor.offset()));
  if (next.version() != version()) {
    return Finding(kTrailingData,
                   absl::StrCat("a profile of raw version ", next.version(),
                                " follows one of version ", version()),
                   cursor.offset());
  }
  return std::optional(next);
}

Status RawSegment::CheckComplete() const {
  if (sections_.values_offset <= file_.size()) return {};
  const char* inside = "the padding";
  for (const auto& [name, member] : kRawSectionNames) {
    const Extent extent = sections_.*member;
    if (extent.offset <= file_.size() && file_.size() < extent.end()) inside = name;
  }
  // IR-level programs nearly always have value data, whose size the header does not give.
  return Finding(kTruncated,
                 absl::StrCat("ends at byte ", file_.size(), " of ",
                              (flags_ & format::kIrLevel) != 0 ? "at least " : "",
                              sections_.values_offset, ", inside ", inside),
                 file_.size());
}

bool RawSegment::IsCorrelated() const {
  return header_.num_records == 0 && header_.num_counters != 0;
}

Bytes RawSegment::BytesOf(Extent extent) const {
  return file_.substr(std::min<uint64_t>(extent.offset, file_.size()), extent.size);
}

Bytes RawSegment::WholeCounters(uint32_t skew) const {
  Bytes counters = BytesOf(sections_.counters);
  counters.remove_prefix(std::min<size_t>(skew, counters.size()));
  counters.remove_suffix(counters.size() % counter_size());
  return counters;
}

Cursor RawSegment::CursorOver(Extent extent) const {
  Cursor cursor(file_, order());
  cursor.Seek(extent.offset);
  return cursor.Sub(extent.size);
}

RawVtable RawSegment::VtableAt(uint64_t index) const {
  const uint32_t stride = format::VtableStride(pointer_size());
  Cursor cursor(BytesOf({sections_.vtables.offset + index * stride, stride}), order());
  return {cursor.U64(), cursor.Pointer(pointer_size()), cursor.U32()};
}

Result<Extent> RawSegment::Locate(const RawRecord& record, const char* what, Extent section,
                                  uint64_t offset, uint64_t size) const {
  if (offset <= section.size && size <= section.size - offset) {
    return Extent{section.offset + offset, size};
  }
  return Finding(
      kPointerOutOfRange,
      absl::StrCat("record ", record.index, " puts ", size, " bytes of ", what, " at offset ",
                   static_cast<int64_t>(offset), " of a section of ", section.size, " bytes"),
      RecordOffset(record.index));
}

Result<Extent> RawSegment::CountersOf(const RawRecord& record) const {
  if (record.num_counters <= timestamp_counters()) {
    return Finding(kMalformed, absl::StrCat("record ", record.index, " has no counters"),
                   RecordOffset(record.index) + record_fields().num_counters);
  }
  return Locate(record, "counters", sections_.counters,
                SectionOffset(record, record.counter_ptr, header_.counters_delta),
                uint64_t{record.num_counters} * counter_size());
}

Result<Extent> RawSegment::BitmapOf(const RawRecord& record) const {
  if (record.num_bitmap_bytes == 0) return Extent{sections_.bitmaps.offset, 0};
  return Locate(record, "bitmap", sections_.bitmaps,
                SectionOffset(record, record.bitmap_ptr, header_.bitmap_delta),
                record.num_bitmap_bytes);
}

Result<Extent> RawSegment::UniformCountersOf(const RawRecord& record) const {
  if (header_.num_uniform_counters == 0 || record.uniform_ptr == 0) {
    return Extent{sections_.uniform_counters.offset, 0};
  }
  return Locate(record, "uniform counters", sections_.uniform_counters,
                SectionOffset(record, record.uniform_ptr, header_.uniform_delta),
                uint64_t{record.num_counters - timestamp_counters()} * 8);
}

}  // namespace profvet::instr

#include "instr/merge/layout.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace profvet::merge {
namespace {

std::string RecordMask(const instr::RawSegment& segment) {
  const format::RawRecordFields& fields = segment.record_fields();
  std::string one(fields.stride, '\xff');
  const auto clear = [&](uint32_t offset) {
    std::fill_n(&one[offset], segment.pointer_size(), '\0');
  };
  clear(fields.function_ptr);
  clear(fields.values_ptr);
  if (!segment.codec().relative()) clear(fields.counter_ptr);
  // A stride is a multiple of 8, so this many records fill whole vectors.
  std::string mask;
  for (size_t i = 0; i < kMaskAlignment / 2; ++i) mask += one;
  return mask;
}

Bytes FrontOf(const instr::RawSegment& segment) {
  const uint64_t start = segment.sections().header.offset;
  return segment.BytesOf({start, segment.sections().records.end() - start});
}

Bytes BinaryIdsOf(const instr::RawSegment& segment) {
  return segment.BytesOf(segment.sections().binary_ids);
}

}  // namespace

bool IsLayoutField(const format::RawHeaderField& field, const format::RawHeader& header) {
  using Header = format::RawHeader;
  const uint32_t version = header.version;
  if (field.member == &Header::counters_delta) {
    return format::RawHasRelativePointers(version) && header.num_records > 0;
  }
  // Without records to be relative to, this is an address, and differs from run to run.
  if (field.member == &Header::bitmap_delta) {
    return header.num_bitmap_bytes > 0 && header.num_records > 0;
  }
  if (field.member == &Header::uniform_delta) return header.num_uniform_counters > 0;
  return field.IsIn(version) && field.member != &Header::names_delta;
}

Layout::Layout(const instr::RawSegment& segment)
    : front_bytes_(FrontOf(segment)),
      names_(segment.BytesOf(segment.sections().names)),
      vtable_names_(segment.BytesOf(segment.sections().vtable_names)),
      front_(*instr::RawSegment::Open(front_bytes_)),
      record_mask_(RecordMask(segment)) {}

bool Layout::Matches(const instr::RawSegment& segment, const Kernels& kernels) const {
  const auto same_field = [&](const format::RawHeaderField& field) {
    return segment.header().*field.member == front_.header().*field.member ||
           !IsLayoutField(field, front_.header());
  };
  if (segment.order() != front_.order()) return false;
  if (BinaryIdsOf(segment) != BinaryIdsOf(front_)) return false;
  return std::ranges::all_of(format::kRawHeaderFields, same_field) &&
         RecordsMatch(segment, kernels) && segment.BytesOf(segment.sections().names) == names_ &&
         segment.BytesOf(segment.sections().vtable_names) == vtable_names_;
}

bool Layout::RecordsMatch(const instr::RawSegment& segment, const Kernels& kernels) const {
  const Bytes records = segment.BytesOf(segment.sections().records);
  const Bytes own = front_.BytesOf(front_.sections().records);
  if (!kernels.equal_under_mask(records, own, record_mask_)) return false;
  if (segment.codec().relative()) return true;
  // Absolute counter pointers must all have moved as far as the section has.
  const uint64_t moved = segment.header().counters_delta - front_.header().counters_delta;
  const format::RawRecordFields& fields = segment.record_fields();
  const std::endian order = segment.order();
  for (size_t at = fields.counter_ptr; at < records.size(); at += fields.stride) {
    const bool same =
        segment.pointer_size() == 8
            ? Load<uint64_t>(&records[at], order) - Load<uint64_t>(&own[at], order) == moved
            : Load<uint32_t>(&records[at], order) - Load<uint32_t>(&own[at], order) ==
                  static_cast<uint32_t>(moved);
    if (!same) return false;
  }
  return true;
}

uint64_t Layout::QuickHash(const instr::RawSegment& segment) {
  uint64_t hash = absl::HashOf(BinaryIdsOf(segment), segment.order());
  for (const format::RawHeaderField& field : format::kRawHeaderFields) {
    if (IsLayoutField(field, segment.header())) {
      hash = absl::HashOf(hash, segment.header().*field.member);
    }
  }
  return hash;
}

uint64_t Layout::FullHash(const instr::RawSegment& segment) {
  uint64_t hash = absl::HashOf(QuickHash(segment), segment.BytesOf(segment.sections().names),
                               segment.BytesOf(segment.sections().vtable_names));
  for (uint64_t i = 0; i < segment.header().num_records; ++i) {
    const instr::RawRecord record = segment.RecordAt(i);
    hash = absl::HashOf(
        hash, record.name_ref, record.hash, record.num_counters, record.num_sites,
        segment.SectionOffset(record, record.counter_ptr, segment.header().counters_delta),
        record.bitmap_ptr, record.num_bitmap_bytes, record.uniform_ptr);
  }
  return hash;
}

}  // namespace profvet::merge

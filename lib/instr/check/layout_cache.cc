#include <algorithm>

#include "absl/hash/hash.h"
#include "instr/check/raw_layout.h"
#include "instr/merge/kernels.h"

namespace profvet::check {
namespace {

// Layouts with equal headers are compared one by one, so there is a bound on how many are kept.
constexpr size_t kMostLayoutsPerHeader = 256;

uint64_t HashOfFixedHeader(const instr::RawSegment& segment) {
  uint64_t hash = absl::HashOf(segment.BytesOf(segment.sections().binary_ids), segment.order());
  for (const format::RawHeaderField& field : format::kRawHeaderFields) {
    if (IsFixedField(field, segment.header())) {
      hash = absl::HashOf(hash, segment.header().*field.member);
    }
  }
  return hash;
}

// Ignores the addresses, which change from run to run. The headers must be alike.
bool SameRecords(const instr::RawSegment& a, const instr::RawSegment& b) {
  const format::RawRecordFields& layout = a.record_fields();
  const bool absolute = !a.codec().relative();
  std::string kept(layout.stride, '\xff');
  const uint32_t first_address = absolute ? layout.counter_ptr : layout.function_ptr;
  std::fill(&kept[first_address], &kept[layout.num_counters], '\0');

  std::string mask;
  for (size_t i = 0; i < merge::kMaskAlignment / 8; ++i) mask += kept;
  if (!merge::AvailableKernels().front().equal_under_mask(a.BytesOf(a.sections().records),
                                                          b.BytesOf(b.sections().records), mask)) {
    return false;
  }
  const auto counters_at = [](const instr::RawSegment& segment, uint64_t index) {
    const instr::RawRecord record = segment.RecordAt(index);
    return segment.SectionOffset(record, record.counter_ptr, segment.header().counters_delta);
  };
  for (uint64_t i = 0; absolute && i < a.header().num_records; ++i) {
    if (counters_at(a, i) != counters_at(b, i)) return false;
  }
  return true;
}

bool HasLayout(const instr::RawSegment& segment, const RawLayout& layout) {
  const instr::RawSegment known = layout.Front();
  const auto same_field = [&](const format::RawHeaderField& field) {
    return !IsFixedField(field, known.header()) ||
           segment.header().*field.member == known.header().*field.member;
  };
  const instr::RawSections& sections = segment.sections();
  return segment.order() == known.order() &&
         std::ranges::all_of(format::kRawHeaderFields, same_field) &&
         segment.BytesOf(sections.binary_ids) == known.BytesOf(known.sections().binary_ids) &&
         SameRecords(segment, known) && segment.BytesOf(sections.names) == layout.names &&
         segment.BytesOf(sections.vtable_names) == layout.vtable_names;
}

}  // namespace

bool IsFixedField(const format::RawHeaderField& field, const format::RawHeader& header) {
  using Header = format::RawHeader;
  const uint32_t version = header.version;
  if (field.member == &Header::counters_delta) {
    return format::RawHasRelativePointers(version) && header.num_records > 0;
  }
  if (field.member == &Header::bitmap_delta) return header.num_bitmap_bytes > 0;
  if (field.member == &Header::uniform_delta) return header.num_uniform_counters > 0;
  return field.since <= version && field.member != &Header::names_delta;
}

std::shared_ptr<const RawLayout> LayoutCache::LayoutOf(const instr::RawSegment& segment) {
  if (!segment.CheckComplete().ok()) return ExamineLayout(segment);
  const uint64_t key = HashOfFixedHeader(segment);
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<const RawLayout>> known = by_header_[key];
  lock.unlock();
  for (const auto& layout : known) {
    if (HasLayout(segment, *layout)) return layout;
  }
  std::shared_ptr<const RawLayout> layout = ExamineLayout(segment);
  if (!layout->findings.empty()) return layout;

  lock.lock();
  auto& layouts = by_header_[key];
  // Another thread may have examined the same one meanwhile.
  for (size_t i = known.size(); i < layouts.size(); ++i) {
    if (HasLayout(segment, *layouts[i])) return layouts[i];
  }
  if (layouts.size() < kMostLayoutsPerHeader) layouts.push_back(layout);
  return layout;
}

}  // namespace profvet::check

#include "instr/merge/layout.h"

#include <algorithm>

namespace profvet::merge {
namespace {

// Whether two headers describe the same sections and lead relative pointers to the same places.
bool HeadersMatch(const format::RawHeader& a, const format::RawHeader& b) {
  using format::RawHeader;
  const bool relative = format::RawHasRelativePointers(a.version);
  return std::ranges::all_of(format::kRawHeaderFields, [&](const format::RawHeaderField& field) {
    const bool is_address =
        field.member == &RawHeader::names_delta ||
        (field.member == &RawHeader::counters_delta && !relative) ||
        (field.member == &RawHeader::bitmap_delta && a.num_bitmap_bytes == 0) ||
        (field.member == &RawHeader::uniform_delta && a.num_uniform_counters == 0);
    return is_address || a.*field.member == b.*field.member;
  });
}

std::string RecordMask(const instr::RawSegment& segment) {
  const format::RawRecordFields& layout = segment.record_fields();
  std::string one(layout.stride, '\xff');
  const auto clear = [&](uint32_t offset) {
    std::fill_n(&one[offset], segment.pointer_size(), '\0');
  };
  clear(layout.function_ptr);
  clear(layout.values_ptr);
  if (!segment.codec().relative()) clear(layout.counter_ptr);
  // A stride is a multiple of 8, so this many records fill whole vectors.
  std::string mask;
  for (size_t i = 0; i < kMaskAlignment / 2; ++i) mask += one;
  return mask;
}

}  // namespace

Layout::Layout(const instr::RawSegment& segment)
    : header_(segment.header()),
      order_(segment.order()),
      binary_ids_(segment.BytesOf(segment.sections().binary_ids)),
      records_(segment.BytesOf(segment.sections().records)),
      names_(segment.BytesOf(segment.sections().names)),
      vtable_names_(segment.BytesOf(segment.sections().vtable_names)),
      record_mask_(RecordMask(segment)) {}

bool Layout::Matches(const instr::RawSegment& segment, const Kernels& kernels) const {
  const instr::RawSections& sections = segment.sections();
  return segment.header().names_size == header_.names_size && segment.order() == order_ &&
         segment.BytesOf(sections.binary_ids) == binary_ids_ &&
         HeadersMatch(segment.header(), header_) && RecordsMatch(segment, kernels) &&
         segment.BytesOf(sections.names) == names_ &&
         segment.BytesOf(sections.vtable_names) == vtable_names_;
}

bool Layout::RecordsMatch(const instr::RawSegment& segment, const Kernels& kernels) const {
  const Bytes records = segment.BytesOf(segment.sections().records);
  if (!kernels.equal_under_mask(records, records_, record_mask_)) return false;
  if (segment.codec().relative()) return true;
  // Absolute counter pointers must all have moved as far as the section has.
  const uint64_t moved = segment.header().counters_delta - header_.counters_delta;
  const format::RawRecordFields& layout = segment.record_fields();
  for (size_t at = layout.counter_ptr; at < records.size(); at += layout.stride) {
    const bool same =
        segment.pointer_size() == 8
            ? Load<uint64_t>(&records[at], order_) - Load<uint64_t>(&records_[at], order_) == moved
            : Load<uint32_t>(&records[at], order_) - Load<uint32_t>(&records_[at], order_) ==
                  static_cast<uint32_t>(moved);
    if (!same) return false;
  }
  return true;
}

bool Layout::Resolve(const instr::RawSegment& segment, unsigned threads) {
  std::call_once(resolved_, [&] {
    Result<instr::RawTable> table = instr::ResolveRawTable(segment, threads);
    if (!table.ok()) return;
    table_ = *std::move(table);
    memory_ = segment.sections().values_offset - segment.sections().header.offset;
    for (const instr::RawFunction& function : table_->functions) {
      clues_.Add(function.name.text(), function.hash, function.num_bitmap_bytes != 0);
      is_regular_ &= function.counters_offset % segment.counter_size() == table_->counter_skew &&
                     !function.has_uniform_counters;
      memory_ += sizeof function + function.name.text().size();
    }
  });
  return table_.has_value();
}

std::shared_ptr<Layout> LayoutRegistry::FindOrAdd(const instr::RawSegment& segment,
                                                  const Kernels& kernels) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(layouts_, [](const std::weak_ptr<Layout>& layout) { return layout.expired(); });
  for (const std::weak_ptr<Layout>& known : layouts_) {
    std::shared_ptr<Layout> layout = known.lock();
    if (layout != nullptr && layout->Matches(segment, kernels)) return layout;
  }
  auto layout = std::make_shared<Layout>(segment);
  layouts_.push_back(layout);
  return layout;
}

}  // namespace profvet::merge

#include "merge/layout_sums.h"

#include "base/parallel.h"

namespace profvet::merge {

LayoutSums::LayoutSums(std::shared_ptr<Layout> layout, const instr::RawSegment& segment)
    : layout_(std::move(layout)),
      counter_size_(segment.counter_size()),
      counters_(segment.header().num_counters),
      bitmaps_(segment.header().num_bitmap_bytes, '\0') {}

void LayoutSums::Add(const instr::RawSegment& segment, const instr::RawValues& values,
                     uint32_t input, uint64_t weight, const Kernels& kernels) {
  AddCounterSection(segment, weight, kernels);
  AddBitmapSection(segment.BytesOf(segment.sections().bitmaps));
  instr::ValueSite site;
  for (auto value = values.values.begin(); value != values.values.end();) {
    const instr::RawValue& first = *value;
    site.clear();
    for (; value != values.values.end() && value->function == first.function &&
           value->kind == first.kind && value->site == first.site;
         ++value) {
      site.push_back(value->entry);
    }
    values_.AddSite(first.function, first.kind, first.site, site, weight);
  }
  sources_.Add(Sources(input, weight));
}

void LayoutSums::AddCounterSection(const instr::RawSegment& segment, uint64_t weight,
                                   const Kernels& kernels) {
  const Bytes stored = segment.BytesOf(segment.sections().counters);
  if (counter_size_ == 1) {
    for (size_t i = 0; i < counters_.size(); ++i) {
      counters_[i] = SaturatingAdd(counters_[i], stored[i] == 0 ? weight : 0);
    }
  } else if (weight == 1 && segment.order() == std::endian::native) {
    kernels.add(absl::MakeSpan(counters_), stored);
  } else {
    for (size_t i = 0; i < counters_.size(); ++i) {
      const auto count = Load<uint64_t>(&stored[i * 8], segment.order());
      counters_[i] = SaturatingAdd(counters_[i], SaturatingMultiply(count, weight));
    }
  }
}

void LayoutSums::AddBitmapSection(Bytes bitmaps) {
  for (size_t i = 0; i < bitmaps_.size(); ++i) bitmaps_[i] |= bitmaps[i];
}

void LayoutSums::Absorb(const LayoutSums& other, const Kernels& kernels) {
  kernels.add(absl::MakeSpan(counters_),
              {reinterpret_cast<const char*>(other.counters_.data()), other.counters_.size() * 8});
  AddBitmapSection(other.bitmaps_);
  for (const auto& [key, sum] : other.values_) values_.Add(key, sum);
  sources_.Add(other.sources_);
}

instr::Record LayoutSums::RecordOf(const instr::RawFunction& function) const {
  const uint64_t* counters = counters_.data() + function.counters_offset / counter_size_;
  const char* bitmap = bitmaps_.data() + function.bitmap_offset;
  instr::Record record{.name = function.name,
                       .hash = function.hash,
                       .counters = {counters, counters + function.num_counters},
                       .bitmap = {bitmap, bitmap + function.num_bitmap_bytes}};
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    record.sites[kind].resize(function.num_sites[kind]);
  }
  return record;
}

void LayoutSums::AddTo(RecordTable& table, unsigned threads) const {
  if (empty()) return;
  const std::vector<instr::RawFunction>& functions = layout_->table().functions;
  constexpr size_t kWorthAThread = 100000;
  const size_t parts = std::min<size_t>(threads, 1 + functions.size() / kWorthAThread);
  std::vector<RecordTable::Handle> handles(functions.size());
  ParallelFor(parts, parts, [&](size_t part, unsigned) {
    for (size_t i = 0; i < functions.size(); ++i) {
      if (RecordTable::PartOf(functions[i].name.ref(), parts) != part) continue;
      handles[i] = table.AddSum(RecordOf(functions[i]), sources_);
    }
  });
  for (const auto& [key, sum] : values_) table.AddValue(handles[key.owner], key, sum);
}

}  // namespace profvet::merge

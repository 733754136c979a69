#include "instr/merge/layout_sums.h"

#include <algorithm>
#include "base/prefetch.h"

namespace profvet::merge {

bool ResolvedLayout::Resolve(const instr::RawSegment& segment, unsigned threads) {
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

LayoutSums::LayoutSums(std::shared_ptr<ResolvedLayout> layout, const instr::RawSegment& segment)
    : layout_(std::move(layout)),
      counter_size_(segment.counter_size()),
      counters_(segment.WholeCounters(layout_->table().counter_skew).size() / counter_size_),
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
  const Bytes stored = segment.WholeCounters(layout_->table().counter_skew);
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

RecordTable::LastSums LayoutSums::ByShard(RecordTable& table) const {
  struct Part {
    std::vector<size_t> functions;  // Their indexes, in rising order.
    std::vector<std::pair<ValueKey, ValueSum>> values;
  };
  const std::vector<instr::RawFunction>& functions = layout_->table().functions;
  std::vector<Part> parts(RecordTable::kShards);
  const auto part_of = [&](size_t function) -> Part& {
    return parts[RecordTable::ShardOf(functions[function].name.ref())];
  };
  for (size_t i = 0; i < functions.size(); ++i) part_of(i).functions.push_back(i);
  for (const auto& [key, sum] : values_) part_of(key.owner).values.emplace_back(key, sum);

  return {functions.size(), [this, &table, &functions, parts = std::move(parts)](size_t shard) {
            const Part& part = parts[shard];
            std::vector<RecordTable::Handle> handles(part.functions.size());
            for (size_t i = 0; i < handles.size(); ++i) {
              PrefetchAhead(absl::MakeSpan(part.functions).subspan(i));
              handles[i] = table.AddSum(RecordOf(functions[part.functions[i]]), sources_);
            }
            for (const auto& [key, sum] : part.values) {
              const auto owner = std::ranges::lower_bound(part.functions, key.owner);
              table.AddValue(handles[owner - part.functions.begin()], key, sum);
            }
          }};
}

// A shard's functions lie far apart, and so do their counters.
void LayoutSums::PrefetchAhead(absl::Span<const size_t> coming) const {
  constexpr size_t kDistance = 8;
  if (coming.size() <= 2 * kDistance) return;
  const std::vector<instr::RawFunction>& functions = layout_->table().functions;
  Prefetch(&functions[coming[2 * kDistance]].name);
  Prefetch(&functions[coming[2 * kDistance]].has_uniform_counters);
  const instr::RawFunction& near = functions[coming[kDistance]];
  const uint64_t* counters = &counters_[near.counters_offset / counter_size_];
  Prefetch(counters);
  Prefetch(counters + near.num_counters - 1);
}

}  // namespace profvet::merge

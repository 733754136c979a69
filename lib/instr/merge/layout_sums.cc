#include "instr/merge/layout_sums.h"

#include <algorithm>
#include <bit>

#include "base/prefetch.h"

namespace profvet::merge {

bool ResolvedLayout::Resolve(const instr::RawSegment& segment, unsigned threads) {
  std::call_once(resolved_, [&] {
    Result<instr::RawTable> table = instr::ResolveRawTable(segment, threads);
    if (!table.ok()) return;
    table_ = std::make_shared<const instr::RawTable>(*std::move(table));
    memory_ = segment.sections().values_offset - segment.sections().header.offset;
    for (const instr::RawFunction& function : table_->functions) {
      clues_.Add(function.name.text(), function.hash, function.num_bitmap_bytes != 0);
      is_regular_ &= function.counters_offset % segment.counter_size() == table_->counter_skew &&
                     !function.has_uniform_counters;
      memory_ += sizeof function + function.name.text().size();
    }
  });
  return table_ != nullptr;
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
  std::vector<ValueSum> own;
  for (auto value = values.values.begin(); value != values.values.end(); own.clear()) {
    const size_t function = value->function;
    for (; value != values.values.end() && value->function == function; ++value) {
      own.push_back({value->kind, value->site, value->entry});
    }
    extras_[function].values.AddRecord(absl::MakeSpan(own), weight);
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
  for (const auto& [function, extras] : other.extras_) extras_[function].Add(extras);
  sources_.Add(other.sources_);
}

class LayoutSums::Functions : public SumList {
 public:
  explicit Functions(LayoutSums& sums)
      : table_(sums.layout_->shared_table()),
        counter_shift_(std::countr_zero(sums.counter_size_)),
        counters_(std::move(sums.counters_)),
        extras_(std::move(sums.extras_)),
        sources_(sums.sources_) {
    extras_.reserve(table_->with_values.size());
    for (const size_t i : table_->with_values) extras_[i].sites = table_->functions[i].num_sites;
    for (size_t i = 0; !sums.bitmaps_.empty() && i < table_->functions.size(); ++i) {
      const instr::RawFunction& function = table_->functions[i];
      if (function.num_bitmap_bytes == 0) continue;
      const char* bitmap = &sums.bitmaps_[function.bitmap_offset];
      extras_[i].bitmap.assign(bitmap, bitmap + function.num_bitmap_bytes);
    }
  }

  size_t size() const override { return table_->functions.size(); }

  std::vector<uint64_t> NameRefs() const override {
    std::vector<uint64_t> refs;
    refs.reserve(size());
    for (const instr::RawFunction& function : table_->functions)
      refs.push_back(function.name.ref());
    return refs;
  }

  Sum At(size_t index) override {
    const instr::RawFunction& function = table_->functions[index];
    const auto extras = extras_.empty() ? extras_.end() : extras_.find(index);
    return {function.name.ref(),
            function.hash,
            function.name.text(),
            {&counters_[function.counters_offset >> counter_shift_], function.num_counters},
            extras != extras_.end() ? &extras->second : nullptr,
            sources_};
  }

  void Prefetch(size_t index) const override {
    profvet::Prefetch(&table_->functions[index].name);
    profvet::Prefetch(&table_->functions[index].num_counters);
  }

 private:
  std::shared_ptr<const instr::RawTable> table_;
  int counter_shift_;
  std::vector<uint64_t> counters_;
  absl::flat_hash_map<size_t, SumExtras> extras_;
  Sources sources_;
};

std::unique_ptr<SumList> LayoutSums::TakeSums() { return std::make_unique<Functions>(*this); }

}  // namespace profvet::merge

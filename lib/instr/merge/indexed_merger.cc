#include "instr/merge/indexed_merger.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/prefetch.h"
#include "base/threshold.h"

namespace profvet::merge {
namespace {

// Each thread must not come to hold its own copy of a large profile. So a larger file goes to the
// shared table, and so do a thread's sums when they outgrow their room.
constexpr size_t kLargestOwnFile = 32 << 20;
constexpr size_t kOwnSumsMemory = 64 << 20;

bool IsOwn(Bytes file) { return file.size() <= Threshold(kLargestOwnFile); }

bool IsPlain(const instr::IndexedRecord& record, Bytes file) {
  return IsOwn(file) && record.bitmap.empty() && record.uniformity.empty() &&
         Load<uint64_t>(record.counters.data()) <= instr::kLargestCount;
}

}  // namespace

Status IndexedMerger::Add(Bytes file, uint32_t input, uint64_t weight) {
  ASSIGN_OR_RETURN(const instr::IndexedFile indexed, instr::IndexedFile::Open(file));
  if (ContinuesSeries(file, indexed)) {
    ASSIGN_OR_RETURN(const instr::Profile rest, indexed.ReadAllButRecords());
    totals_.metadata.AddInput(rest, series_clues_, input, weight);
    AddToSeries(input, weight);
    return {};
  }
  EndSeries();
  if (sums_->memory() + value_sums_ * sizeof(ValueSum) > Threshold(kOwnSumsMemory)) {
    totals_.records.Add(*std::exchange(sums_, std::make_unique<SumTable>()));
    value_sums_ = 0;
  }
  Clues clues;
  ASSIGN_OR_RETURN(const bool all_plain, Parse(file, indexed, clues));
  ASSIGN_OR_RETURN(const instr::Profile rest, indexed.ReadAllButRecords());

  totals_.metadata.AddInput(rest, clues, input, weight);
  AddPlain(file, input, weight);
  if (!all_plain) return AddOthers(file, indexed, input, weight);
  if (values_.empty()) {
    series_start_.append(file.data(), file.size());
    series_buckets_offset_ = indexed.buckets_offset();
    series_clues_ = clues;
  }
  return {};
}

// Whether the file equals the first of the series but for its counters, which are then left in
// counts_. Its summary may differ too, because a merge computes a new one.
bool IndexedMerger::ContinuesSeries(Bytes file, const instr::IndexedFile& indexed) {
  const auto same = [&](uint64_t from, uint64_t to) {
    return std::memcmp(file.data() + from, series_start_.data() + from, to - from) == 0;
  };
  constexpr uint64_t kThroughHashOffset = 40;
  if (file.size() != series_start_.size() || indexed.buckets_offset() != series_buckets_offset_ ||
      !same(0, kThroughHashOffset)) {
    return false;
  }
  counts_.clear();
  uint64_t compared = series_buckets_offset_;
  for (const Slot& slot : slots_) {
    const bool is_pseudo = Load<uint64_t>(&file[slot.counters_offset]) > instr::kLargestCount;
    if (is_pseudo || !same(compared, slot.counters_offset)) return false;
    compared = slot.counters_offset;
    for (size_t i = 0; i < slot.num_counters; ++i, compared += 8) {
      counts_.push_back(Load<uint64_t>(&file[compared]));
    }
  }
  return same(compared, file.size());
}

void IndexedMerger::AddToSeries(uint32_t input, uint64_t weight) {
  series_counters_.resize(counts_.size());
  for (size_t i = 0; i < counts_.size(); ++i) {
    series_counters_[i] =
        SaturatingAdd(series_counters_[i], SaturatingMultiply(counts_[i], weight));
  }
  series_sources_.Add(Sources(input, weight));
}

void IndexedMerger::EndSeries() {
  series_start_.clear();
  if (series_sources_.empty()) return;
  const uint64_t* counts = series_counters_.data();
  for (const Slot& slot : slots_) {
    AddCounters({counts, slot.num_counters}, slot.sum->counters, true);
    slot.sum->sources.Add(series_sources_);
    counts += slot.num_counters;
  }
  series_counters_.clear();
  series_sources_ = {};
}

Result<bool> IndexedMerger::Parse(Bytes file, const instr::IndexedFile& indexed, Clues& clues) {
  slots_.clear();
  values_.clear();
  sums_->StartFile();
  if (const auto directory = indexed.ReadDirectory(); directory.ok() && IsOwn(file)) {
    // The count is not yet proved, but no item is smaller than this.
    const size_t names = std::min<uint64_t>(directory->num_names, file.size() / 48);
    if (slots_.capacity() < names) slots_.reserve(names + names / 4);
  }
  bool all_plain = true;
  KeptNames kept;
  RETURN_IF_ERROR(indexed.ForEachRecord([&](const instr::IndexedRecord& record) {
    clues.Add(record.name, record.hash, !record.bitmap.empty());
    if (!IsPlain(record, file)) {
      all_plain = false;
      return;
    }
    const Shape shape{.counters = record.counters.size() / 8, .sites = record.values.num_sites()};
    const size_t earlier_values = values_.size();
    record.values.ForEachValue([&](uint32_t kind, uint32_t site, instr::ValueCount entry) {
      values_.push_back({kind, site, entry});
    });
    slots_.push_back({&sums_->Find(record.stored_name_ref, record.name, record.hash, shape, kept),
                      static_cast<uint64_t>(record.counters.data() - file.data()), shape.counters,
                      values_.size() - earlier_values});
  }));
  return all_plain;
}

// A file and its sums outgrow the cache, so what Parse has touched is gone again.
void IndexedMerger::PrefetchAhead(Bytes file, absl::Span<const Slot> coming) {
  constexpr size_t kDistance = 6;
  if (coming.size() <= 3 * kDistance) return;
  const Slot& far = coming[3 * kDistance];
  Prefetch(&file[far.counters_offset]);
  Prefetch(&file[far.counters_offset + 8 * far.num_counters - 1]);
  Prefetch(&far.sum->counters);
  Prefetch(far.sum + 1);
  const Slot& middle = coming[2 * kDistance];
  Prefetch(&middle.sum->counters.back());
  if (middle.num_values > 0) Prefetch(&middle.sum->extras->values);
  const Slot& near = coming[kDistance];
  for (size_t i = 0; i < std::min<size_t>(near.num_values, 8); i += 2) {
    Prefetch(near.sum->extras->values.data() + std::min(i, near.sum->extras->values.size()));
  }
}

void IndexedMerger::AddPlain(Bytes file, uint32_t input, uint64_t weight) {
  const Sources source(input, weight);
  ValueSum* values = values_.data();
  for (const Slot& slot : slots_) {
    PrefetchAhead(file, absl::MakeSpan(slots_).subspan(&slot - slots_.data()));
    const char* stored = &file[slot.counters_offset];
    for (uint64_t& count : slot.sum->counters) {
      count = SaturatingAdd(count, SaturatingMultiply(Load<uint64_t>(stored), weight));
      stored += 8;
    }
    slot.sum->sources.Add(source);
    if (slot.num_values == 0) continue;
    ValueSums& sums = slot.sum->extras->values;
    value_sums_ -= sums.size();
    sums.AddRecord({std::exchange(values, values + slot.num_values), slot.num_values}, weight);
    value_sums_ += sums.size();
  }
}

Status IndexedMerger::AddOthers(Bytes file, const instr::IndexedFile& indexed, uint32_t input,
                                uint64_t weight) {
  instr::Record record;
  KeptNames kept;
  return indexed.ForEachRecord([&](const instr::IndexedRecord& stored) {
    if (IsPlain(stored, file)) return;
    record.name = instr::Name::Borrow(stored.name, stored.stored_name_ref);
    stored.DecodeInto(record);
    totals_.records.Add(record, input, weight, kept);
  });
}

std::unique_ptr<SumTable> IndexedMerger::Finish() {
  EndSeries();
  return std::move(sums_);
}

}  // namespace profvet::merge

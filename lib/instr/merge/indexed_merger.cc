#include "instr/merge/indexed_merger.h"

#include <cstring>
#include <utility>

#include "os/parallel.h"

namespace profvet::merge {
namespace {

// An item's records share its name. Copying a long one for each would take memory out of
// proportion.
constexpr size_t kLongestRepeatedName = 1024;

bool IsPlain(const instr::IndexedRecord& record, bool first_of_item) {
  return (first_of_item || record.name.size() <= kLongestRepeatedName) && record.bitmap.empty() &&
         record.uniformity.empty() &&
         Load<uint64_t>(record.counters.data()) <= instr::kLargestCount;
}

}  // namespace

Status IndexedMerger::Add(Bytes file, uint32_t input, uint64_t weight) {
  ASSIGN_OR_RETURN(const instr::IndexedFile indexed, instr::IndexedFile::Open(file));
  const bool continues_series = ContinuesSeries(file, indexed);
  Clues clues = continues_series ? series_clues_ : Clues();
  if (!continues_series) RETURN_IF_ERROR(Parse(indexed, clues));
  ASSIGN_OR_RETURN(const instr::Profile rest, indexed.ReadAllButRecords());

  totals_.metadata.AddInput(rest, clues, input, weight);
  if (continues_series) {
    AddToSeries(input, weight);
    return {};
  }
  EndSeries();
  series_start_.clear();
  if (AddPlain(file, input, weight) && with_values_.empty() && others_.empty()) {
    series_start_.append(file.data(), file.size());
    series_buckets_offset_ = indexed.buckets_offset();
    series_clues_ = clues;
  }
  AddWithValues(file, input, weight);
  AddOthers(input, weight);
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
  for (const auto& [counters, sum] : slots_) {
    const bool is_pseudo = Load<uint64_t>(&file[counters.offset]) > instr::kLargestCount;
    if (is_pseudo || !same(compared, counters.offset)) return false;
    for (compared = counters.offset; compared < counters.end(); compared += 8) {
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
  if (series_sources_.empty()) return;
  const uint64_t* counts = series_counters_.data();
  for (const auto& [counters, sum] : slots_) {
    sums_.Add(sum, counts, series_sources_);
    counts += counters.size / 8;
  }
  series_counters_.clear();
  series_sources_ = {};
}

Status IndexedMerger::Parse(const instr::IndexedFile& indexed, Clues& clues) {
  plain_.clear();
  with_values_.clear();
  others_.clear();
  uint64_t item = 0;
  return indexed.ForEachRecord([&](const instr::IndexedRecord& stored) {
    clues.Add(stored.name, stored.hash, !stored.bitmap.empty());
    PlainRecord plain{stored.stored_name_ref, stored.hash, stored.name, stored.counters};
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind)
      plain.sites[kind] = stored.values.kinds[kind].site_sizes.size();
    if (!IsPlain(stored, std::exchange(item, stored.item_offset) != stored.item_offset)) {
      others_.push_back(stored);
    } else if (plain.sites == SiteCounts()) {
      plain_.push_back(plain);
    } else {
      with_values_.emplace_back(plain, stored.values);
    }
  });
}

size_t IndexedMerger::AddCounters(const PlainRecord& record, const Sources& source, uint64_t weight,
                                  IndexedSums& sums) {
  counts_.resize(record.counters.size() / 8);
  for (size_t i = 0; i < counts_.size(); ++i) {
    counts_[i] = SaturatingMultiply(Load<uint64_t>(&record.counters[8 * i]), weight);
  }
  const size_t sum = sums.Find(record);
  sums.Add(sum, counts_.data(), source);
  return sum;
}

bool IndexedMerger::AddPlain(Bytes file, uint32_t input, uint64_t weight) {
  sums_.Expect(plain_.size(), file.size());
  slots_.clear();
  for (const PlainRecord& record : plain_) {
    if (sums_.IsFull()) {
      sums_.MoveTo(totals_.records);
      slots_.clear();
    }
    const uint64_t offset = record.counters.data() - file.data();
    slots_.push_back({{offset, record.counters.size()},
                      AddCounters(record, Sources(input, weight), weight, sums_)});
  }
  return slots_.size() == plain_.size();
}

void IndexedMerger::AddWithValues(Bytes file, uint32_t input, uint64_t weight) {
  if (!with_values_.empty()) sums_with_values_.Expect(with_values_.size(), file.size() / 4);
  for (const auto& [record, values] : with_values_) {
    if (sums_with_values_.IsFull()) sums_with_values_.MoveTo(totals_.records);
    const size_t sum = AddCounters(record, Sources(input, weight), weight, sums_with_values_);
    sums_with_values_.AddValues(sum, values, weight);
  }
}

void IndexedMerger::AddOthers(uint32_t input, uint64_t weight) {
  instr::Record record;
  uint64_t item = 0;
  for (const instr::IndexedRecord& stored : others_) {
    if (std::exchange(item, stored.item_offset) != stored.item_offset) {
      record.name = instr::Name::Borrow(stored.name, stored.stored_name_ref);
    }
    stored.DecodeInto(record);
    totals_.records.Add(record, input, weight);
  }
}

RecordTable::LastSums IndexedMerger::Finish(std::vector<IndexedMerger> mergers, RecordTable& table,
                                            unsigned threads) {
  size_t slots = 0;
  for (const IndexedMerger& merger : mergers)
    slots += merger.slots_.size() + merger.with_values_.size();
  std::vector<IndexedSums> sums(mergers.size());
  ParallelFor(mergers.size(), ThreadsFor(slots, threads), [&](size_t i, unsigned) {
    mergers[i].EndSeries();
    // The table grows next, and can use this memory.
    mergers[i].plain_ = decltype(plain_)();
    mergers[i].with_values_ = decltype(with_values_)();
    std::exchange(mergers[i].sums_with_values_, {}).MoveTo(table);
    sums[i] = std::move(mergers[i].sums_);
  });
  mergers.clear();
  return IndexedSums::Combine(std::move(sums), table, threads);
}

}  // namespace profvet::merge

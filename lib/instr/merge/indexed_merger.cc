#include "instr/merge/indexed_merger.h"

#include <cstring>

#include "os/parallel.h"

namespace profvet::merge {
namespace {

// An item's records share its name. Copying a long one for each would take memory out of
// proportion.
constexpr size_t kLongestRepeatedName = 1024;

bool IsPlain(const instr::IndexedRecord& record, bool first_of_item) {
  return (first_of_item || record.name.size() <= kLongestRepeatedName) && record.bitmap.empty() &&
         record.uniformity.empty() && record.values.kinds[0].site_sizes.empty() &&
         record.values.kinds[1].site_sizes.empty() && record.values.kinds[2].site_sizes.empty() &&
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
  if (AddPlain(file, input, weight) && others_.empty()) {
    series_start_.append(file.data(), file.size());
    series_buckets_offset_ = indexed.buckets_offset();
    series_clues_ = clues;
  }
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
  others_.clear();
  uint64_t item = 0;
  return indexed.ForEachRecord([&](const instr::IndexedRecord& stored) {
    clues.Add(stored.name, stored.hash, !stored.bitmap.empty());
    if (IsPlain(stored, std::exchange(item, stored.item_offset) != stored.item_offset)) {
      plain_.push_back({stored.stored_name_ref, stored.hash, stored.name, stored.counters});
    } else {
      others_.push_back(stored);
    }
  });
}

bool IndexedMerger::AddPlain(Bytes file, uint32_t input, uint64_t weight) {
  sums_.Expect(plain_.size(), file.size());
  slots_.clear();
  for (const PlainRecord& record : plain_) {
    if (sums_.IsFull()) {
      sums_.MoveTo(totals_.records);
      slots_.clear();
    }
    counts_.clear();
    for (size_t at = 0; at < record.counters.size(); at += 8) {
      counts_.push_back(SaturatingMultiply(Load<uint64_t>(&record.counters[at]), weight));
    }
    const uint64_t offset = record.counters.data() - file.data();
    slots_.push_back({{offset, record.counters.size()}, sums_.Find(record)});
    sums_.Add(slots_.back().sum, counts_.data(), Sources(input, weight));
  }
  return slots_.size() == plain_.size();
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
  for (const IndexedMerger& merger : mergers) slots += merger.slots_.size();
  std::vector<IndexedSums> sums(mergers.size());
  ParallelFor(mergers.size(), ThreadsFor(slots, threads), [&](size_t i, unsigned) {
    mergers[i].EndSeries();
    sums[i] = std::move(mergers[i].sums_);
  });
  mergers.clear();
  return IndexedSums::Combine(std::move(sums), table, threads);
}

}  // namespace profvet::merge

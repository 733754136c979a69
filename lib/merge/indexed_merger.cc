#include "merge/indexed_merger.h"

#include <algorithm>
#include <cstring>

#include "base/parallel.h"

namespace profvet::merge {
namespace {

// Above this, a thread hands its sums over, so that many threads do not multiply a large profile.
constexpr size_t kMostWords = (size_t{32} << 20) / 8;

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
  const bool like_last = IsLikeLast(file, indexed);
  Clues clues = like_last ? last_clues_ : Clues();
  if (!like_last) RETURN_IF_ERROR(Parse(indexed, clues));
  ASSIGN_OR_RETURN(const instr::Profile rest, indexed.ReadAllButRecords());

  totals_.metadata.AddInput(rest, clues, input, weight);
  if (like_last) {
    for (const auto& [counters, sum] : slots_) {
      AddCounts(file.substr(counters.offset, counters.size), sums_[sum], input, weight);
    }
    return {};
  }
  AddParsed(file, input, weight);
  last_buckets_offset_ = indexed.buckets_offset();
  last_clues_ = clues;
  return {};
}

// The summaries may differ too: a merge computes its own.
bool IndexedMerger::IsLikeLast(Bytes file, const instr::IndexedFile& indexed) const {
  const auto same = [&](uint64_t from, uint64_t to) {
    return std::memcmp(file.data() + from, last_file_.data() + from, to - from) == 0;
  };
  constexpr uint64_t kThroughHashOffset = 40;
  if (file.size() != last_file_.size() || indexed.buckets_offset() != last_buckets_offset_ ||
      !same(0, kThroughHashOffset)) {
    return false;
  }
  uint64_t compared = last_buckets_offset_;
  for (const auto& [counters, sum] : slots_) {
    const bool is_pseudo = Load<uint64_t>(&file[counters.offset]) > instr::kLargestCount;
    if (is_pseudo || !same(compared, counters.offset)) return false;
    compared = counters.end();
  }
  return same(compared, file.size());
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

void IndexedMerger::AddParsed(Bytes file, uint32_t input, uint64_t weight) {
  // Only address space until it is used, and it spares moving the sums as they grow.
  if (words_.empty()) words_.reserve(std::min(file.size(), kMostWords));
  slots_.clear();
  for (const Plain& record : plain_) {
    Sum& sum = SumFor(record);
    AddCounts(record.counters, sum, input, weight);
    const uint64_t offset = record.counters.data() - file.data();
    slots_.push_back({{offset, record.counters.size()}, static_cast<size_t>(&sum - sums_.data())});
  }
  AddOthers(input, weight);
  last_file_.clear();
  if (others_.empty() && slots_.size() == plain_.size())
    last_file_.append(file.data(), file.size());
}

Bytes IndexedMerger::NameOf(const Sum& sum) const {
  return {reinterpret_cast<const char*>(words_.data() + sum.words + sum.num_counters),
          sum.name_size};
}

IndexedMerger::Sum& IndexedMerger::SumFor(const Plain& record) {
  const size_t num_counters = record.counters.size() / 8;
  const auto fits = [&](size_t index) {
    if (index >= sums_.size()) return false;
    const Sum& sum = sums_[index];
    return sum.name_ref == record.name_ref && sum.hash == record.hash &&
           sum.num_counters == num_counters && NameOf(sum) == record.name;
  };
  if (previous_ < sums_.size() && fits(sums_[previous_].successor)) {
    previous_ = sums_[previous_].successor;
    __builtin_prefetch(&sums_[sums_[previous_].successor]);
    return sums_[previous_];
  }
  if (words_.size() > kMostWords) Flush();
  size_t& index = index_.try_emplace({record.name_ref, record.hash}, sums_.size()).first->second;
  if (!fits(index)) {
    index = sums_.size();
    sums_.push_back(
        {record.name_ref, record.hash, record.name.size(), num_counters, words_.size()});
    const size_t name_start = words_.size() + num_counters;
    words_.resize(name_start + (record.name.size() + 7) / 8);
    std::memcpy(words_.data() + name_start, record.name.data(), record.name.size());
  }
  if (previous_ < sums_.size()) sums_[previous_].successor = index;
  previous_ = index;
  return sums_[index];
}

void IndexedMerger::AddCounts(Bytes counts, Sum& sum, uint32_t input, uint64_t weight) {
  uint64_t* counters = words_.data() + sum.words;
  for (size_t i = 0; i < sum.num_counters; ++i) {
    const uint64_t count = SaturatingMultiply(Load<uint64_t>(&counts[i * 8]), weight);
    counters[i] = SaturatingAdd(counters[i], count);
  }
  sum.sources.Add(Sources(input, weight));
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

void IndexedMerger::Finish(std::vector<IndexedMerger>& mergers, unsigned threads) {
  if (std::ranges::any_of(mergers, [](const IndexedMerger& one) { return !one.sums_.empty(); })) {
    ParallelFor(threads, threads, [&](size_t part, unsigned) {
      for (const IndexedMerger& merger : mergers) merger.AddToTotals(part, threads);
    });
  }
  mergers.clear();
}

void IndexedMerger::AddToTotals(size_t part, size_t parts) const {
  for (const Sum& sum : sums_) {
    if (RecordTable::PartOf(sum.name_ref, parts) != part) continue;
    const uint64_t* counters = words_.data() + sum.words;
    totals_.records.AddSum({.name = instr::Name::Borrow(NameOf(sum), sum.name_ref),
                            .hash = sum.hash,
                            .counters = {counters, counters + sum.num_counters}},
                           sum.sources);
  }
}

void IndexedMerger::Flush() {
  AddToTotals(0, 1);
  slots_.clear();
  sums_.clear();
  words_.clear();
  index_.clear();
}

}  // namespace profvet::merge

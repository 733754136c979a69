#include "instr/merge/indexed_sums.h"

#include <algorithm>
#include <cstring>

#include "base/md5_lanes.h"
#include "base/prefetch.h"
#include "os/parallel.h"

namespace profvet::merge {
namespace {

void AddEach(absl::Span<uint64_t> sums, const uint64_t* counts) {
  for (uint64_t& sum : sums) sum = SaturatingAdd(sum, *counts++);
}

}  // namespace

// A function's sum over all threads. It takes less than half the memory of a Variant.
struct IndexedSums::Combined {
  instr::Name name;
  uint64_t hash;
  std::vector<uint64_t> counters;
  Sources sources;

  void MoveTo(RecordTable& table) {
    table.AddSum({.name = std::move(name), .hash = hash, .counters = std::move(counters)}, sources);
  }
};

void IndexedSums::Expect(size_t records, size_t file_size) {
  if (!sums_.empty()) return;
  // Reserved memory costs nothing until it is touched, and the sums need not move as they grow.
  words_.reserve(std::min(file_size, kMostWords));
  sums_.reserve(records * 2);
  index_.reserve(records);
}

Bytes IndexedSums::NameOf(const Sum& sum) const {
  return {reinterpret_cast<const char*>(words_.data() + sum.words + sum.num_counters),
          sum.name_size};
}

size_t IndexedSums::Find(const PlainRecord& record) {
  const size_t num_counters = record.counters.size() / 8;
  const auto fits = [&](size_t index) {
    if (index >= sums_.size()) return false;
    const Sum& sum = sums_[index];
    return sum.name_ref == record.name_ref && sum.hash == record.hash &&
           sum.num_counters == num_counters && sum.sites == record.sites &&
           NameOf(sum) == record.name;
  };
  if (previous_ < sums_.size() && fits(sums_[previous_].successor)) {
    previous_ = sums_[previous_].successor;
    Prefetch(&sums_[sums_[previous_].successor]);
    return previous_;
  }

  size_t& index = index_.try_emplace({record.name_ref, record.hash}, sums_.size()).first->second;
  if (!fits(index)) {
    index = sums_.size();
    sums_.push_back({record.name_ref, record.hash, record.name.size(), num_counters, record.sites,
                     words_.size()});
    const size_t name_start = words_.size() + num_counters;
    words_.resize(name_start + (record.name.size() + 7) / 8);
    std::memcpy(words_.data() + name_start, record.name.data(), record.name.size());
  }
  if (previous_ < sums_.size()) sums_[previous_].successor = index;
  return previous_ = index;
}

void IndexedSums::Add(size_t sum, const uint64_t* counts, const Sources& sources) {
  AddEach({&words_[sums_[sum].words], sums_[sum].num_counters}, counts);
  sums_[sum].sources.Add(sources);
}

void IndexedSums::AddValues(size_t sum, const instr::ValueBlock& block, uint64_t weight) {
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    Cursor values(block.kinds[kind].values, block.order);
    for (uint32_t site = 0; !values.AtEnd(); ++site) {
      site_.resize(static_cast<uint8_t>(block.kinds[kind].site_sizes[site]));
      for (instr::ValueCount& entry : site_) entry = {values.U64(), values.U64()};
      values_.AddSite(sum, kind, site, site_, weight);
    }
  }
}

IndexedSums::Combined IndexedSums::Copy(const Sum& sum, instr::Name name) const {
  const uint64_t* counters = &words_[sum.words];
  return {std::move(name), sum.hash, {counters, counters + sum.num_counters}, sum.sources};
}

void IndexedSums::MoveTo(RecordTable& table) {
  std::vector<Bytes> names;
  names.reserve(sums_.size());
  for (const Sum& sum : sums_) names.push_back(NameOf(sum));
  const std::vector<uint64_t> refs = Md5Hashes(names);
  std::vector<RecordTable::Handle> handles(sums_.size());
  for (size_t i = 0; i < sums_.size(); ++i) {
    const Sum& sum = sums_[i];
    const uint64_t* counters = &words_[sum.words];
    const auto text = std::make_shared<const std::string>(names[i]);
    instr::Record record{.name = {text, *text, refs[i]},
                         .hash = sum.hash,
                         .counters = {counters, counters + sum.num_counters}};
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind)
      record.sites[kind].resize(sum.sites[kind]);
    handles[i] = table.AddSum(std::move(record), sum.sources);
  }
  for (const auto& [key, value] : values_) table.AddValue(handles[key.owner], key, value);
  values_ = {};
  sums_.clear();
  words_.clear();
  index_.clear();
}

RecordTable::LastSums IndexedSums::Combine(std::vector<IndexedSums> all, RecordTable& table,
                                           unsigned threads) {
  size_t count = 0;
  size_t usual = 0;
  for (const IndexedSums& one : all) {
    count += one.sums_.size();
    usual = std::max(usual, RecordTable::RoomInShardFor(one.sums_.size()));
  }
  threads = ThreadsFor(count, threads);
  ParallelFor(all.size(), threads, [&](size_t i, unsigned) {
    all[i].by_shard_.resize(RecordTable::kShards);
    for (const Sum& sum : all[i].sums_) {
      all[i].by_shard_[RecordTable::ShardOf(sum.name_ref)].push_back(&sum);
    }
  });

  const auto shards = std::make_shared<std::vector<std::vector<Combined>>>(RecordTable::kShards);
  ParallelFor(shards->size(), threads, [&](size_t shard, unsigned) {
    Index index(usual);
    (*shards)[shard].reserve(usual);
    for (const IndexedSums& one : all) one.AddShard(shard, index, (*shards)[shard], table);
  });
  return {count, [shards, &table](size_t shard) {
            for (Combined& combined : std::exchange((*shards)[shard], {})) combined.MoveTo(table);
          }};
}

void IndexedSums::AddShard(size_t shard, Index& index, std::vector<Combined>& combined,
                           RecordTable& table) const {
  const absl::Span<const Sum* const> sums = by_shard_[shard];
  for (size_t i = 0; i < sums.size(); ++i) {
    PrefetchAhead(sums.subspan(i));
    const Sum& sum = *sums[i];
    if (const auto known = index.find({sum.name_ref, sum.hash}); known != index.end()) {
      Combined& first = combined[known->second];
      if (first.counters.size() == sum.num_counters && first.name.text() == NameOf(sum)) {
        AddEach(absl::MakeSpan(first.counters), &words_[sum.words]);
        first.sources.Add(sum.sources);
        continue;
      }
    }
    Combined copy = Copy(sum, instr::Name(NameOf(sum)));
    if (copy.name.ref() != sum.name_ref) {
      // The file stored a wrong hash for this name, so the sum belongs to another shard. Add it
      // now, because that shard may be finished before this one.
      copy.MoveTo(table);
      continue;
    }
    index.try_emplace({sum.name_ref, sum.hash}, combined.size());
    combined.push_back(std::move(copy));
  }
}

// A shard's sums lie far apart, and so do their counters and names.
void IndexedSums::PrefetchAhead(absl::Span<const Sum* const> coming) const {
  constexpr size_t kDistance = 3;
  if (coming.size() <= 2 * kDistance) return;
  Prefetch(&coming[2 * kDistance]->name_ref);
  Prefetch(&coming[2 * kDistance]->successor);
  const Sum& near = *coming[kDistance];
  const size_t words = std::min<size_t>(near.num_counters + near.name_size / 8, 64);
  for (size_t at = 0; at < words; at += 8) Prefetch(&words_[near.words + at]);
  Prefetch(&words_[near.words + words - 1]);
}

}  // namespace profvet::merge

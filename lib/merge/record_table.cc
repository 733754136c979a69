#include "merge/record_table.h"

#include <optional>

#include "absl/container/flat_hash_set.h"
#include "base/parallel.h"

namespace profvet::merge {
namespace {

// Points at a variant's record, or at one that is being looked up.
struct VariantKey {
  const instr::Record* record;
  uint32_t index;
  bool pseudo;

  bool operator==(const VariantKey& other) const {
    return record->hash == other.record->hash && record->name == other.record->name &&
           ShapeOf(*record, pseudo) == ShapeOf(*other.record, other.pseudo);
  }

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const VariantKey& key) {
    const instr::Record& r = *key.record;
    return Hash::combine(std::move(hash), r.name.ref(), r.hash,
                         r.counters.size() ^ r.bitmap.size() << 16 ^ r.sites[0].size() << 28 ^
                             r.sites[1].size() << 40 ^ r.sites[2].size() << 52);
  }
};

void ApplyWeight(instr::Record& record, uint64_t weight) {
  if (weight == 1) return;
  if (!record.IsPseudo()) {
    for (uint64_t& count : record.counters) count = SaturatingMultiply(count, weight);
  }
  for (uint64_t& count : record.uniform_counters) count = SaturatingMultiply(count, weight);
}

}  // namespace

struct RecordTable::Shard {
  std::mutex mutex;
  std::deque<Variant> variants;
  absl::flat_hash_set<VariantKey> keys;
  ValueSums values;

  std::optional<uint32_t> AddIfPresent(const instr::Record& record, bool pseudo,
                                       const Sources& sources) {
    const auto found = keys.find({&record, 0, pseudo});
    if (found == keys.end()) return std::nullopt;
    Variant& variant = variants[found->index];
    AddCounters(record, variant);
    AddBitmap(record, variant);
    variant.sources.Add(sources);
    return found->index;
  }

  uint32_t Insert(instr::Record record, bool pseudo, const Sources& sources) {
    const uint32_t index = variants.size();
    Variant& variant = variants.emplace_back(Variant{std::move(record), sources, pseudo});
    for (auto& sites : variant.record.sites) {
      for (instr::ValueSite& site : sites) site = instr::ValueSite();
    }
    keys.insert({&variant.record, index, pseudo});
    return index;
  }

  void AddValues(uint32_t index, const instr::Record& record, uint64_t weight) {
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
      for (uint32_t site = 0; site < record.sites[kind].size(); ++site) {
        values.AddSite(index, kind, site, record.sites[kind][site], weight);
      }
    }
  }
};

RecordTable::RecordTable() : shards_(1 << kShardBits) {
  for (auto& shard : shards_) shard = std::make_unique<Shard>();
}

RecordTable::~RecordTable() = default;

std::pair<RecordTable::Handle, std::unique_lock<std::mutex>> RecordTable::Accumulate(
    instr::Record& record, bool pseudo, const Sources& sources, bool may_move) {
  while (true) {
    const uint32_t number = ShardOf(record);
    Shard& shard = *shards_[number];
    std::unique_lock lock(shard.mutex);
    std::optional<uint32_t> index = shard.AddIfPresent(record, pseudo, sources);
    if (!index && !record.name.is_borrowed()) {
      index = shard.Insert(may_move ? std::exchange(record, {}) : record, pseudo, sources);
    }
    if (index) return {Handle{number, *index}, std::move(lock)};
    lock.unlock();
    record.name = instr::Name(record.name.text());
  }
}

void RecordTable::Add(instr::Record& record, uint32_t input, uint64_t weight) {
  const bool pseudo = record.IsPseudo();
  ApplyWeight(record, weight);
  const auto [variant, lock] = Accumulate(record, pseudo, Sources(input, weight), false);
  shards_[variant.shard]->AddValues(variant.index, record, weight);
}

RecordTable::Handle RecordTable::AddSum(instr::Record record, const Sources& sources) {
  return Accumulate(record, false, sources, true).first;
}

void RecordTable::AddValue(Handle variant, ValueKey key, ValueSum sum) {
  Shard& shard = *shards_[variant.shard];
  const std::scoped_lock lock(shard.mutex);
  key.owner = variant.index;
  shard.values.Add(key, sum);
}

RecordTable::Finished RecordTable::Finish(unsigned threads, PathOf path_of) {
  size_t variants = 0;
  for (const auto& shard : shards_) variants += shard->variants.size();
  constexpr size_t kWorthAThread = 4096;
  threads = std::min<size_t>(threads, 1 + variants / kWorthAThread);
  std::vector<Reconciled> parts(shards_.size());
  Finished finished;
  // The first item makes room for the records while the other threads start on the shards.
  ParallelFor(parts.size() + 1, threads, [&](size_t item, unsigned) {
    if (item == 0) {
      finished.records.resize(variants);
    } else {
      Shard& shard = *shards_[item - 1];
      parts[item - 1] = Reconcile(shard.variants, shard.values, path_of);
    }
  });
  std::vector<size_t> starts = {0};
  for (Reconciled& part : parts) {
    starts.push_back(starts.back() + part.records.size());
    std::ranges::move(part.findings, std::back_inserter(finished.findings));
    std::ranges::move(part.overflows, std::back_inserter(finished.overflows));
  }
  ParallelFor(parts.size(), threads, [&](size_t i, unsigned) {
    size_t place = starts[i];
    for (instr::Record* record : parts[i].records) finished.records[place++] = std::move(*record);
    shards_[i] = std::make_unique<Shard>();
  });
  finished.records.resize(starts.back());
  return finished;
}

}  // namespace profvet::merge

#include "instr/merge/record_table.h"

#include <optional>

#include "absl/container/flat_hash_set.h"
#include "os/parallel.h"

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

RecordTable::RecordTable() : shards_(kShards) {
  for (auto& shard : shards_) shard = std::make_unique<Shard>();
}

RecordTable::~RecordTable() = default;

std::pair<RecordTable::Handle, std::unique_lock<std::mutex>> RecordTable::Accumulate(
    instr::Record& record, bool pseudo, const Sources& sources, bool may_move) {
  while (true) {
    const uint32_t number = ShardOf(record.name.ref());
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

RecordTable::Finished RecordTable::Finish(absl::Span<const LastSums> last, unsigned threads,
                                          PathOf path_of) {
  size_t most = 0;
  size_t most_of_one = 0;
  for (const auto& shard : shards_) most += shard->variants.size();
  for (const LastSums& sums : last) {
    most += sums.count;
    most_of_one = std::max(most_of_one, sums.count);
  }
  Finished finished;
  finished.records.reserve(most);

  std::mutex mutex;
  std::vector<std::optional<Reconciled>> parts(kShards);
  size_t next = 0;
  ParallelFor(kShards, ThreadsFor(most, threads), [&](size_t number, unsigned) {
    Shard& shard = *shards_[number];
    shard.keys.reserve(RoomInShardFor(most_of_one));
    for (const LastSums& sums : last) sums.add(number);
    Reconciled part = Reconcile(shard.variants, shard.values, path_of);

    const std::scoped_lock lock(mutex);
    for (parts[number] = std::move(part); next < kShards && parts[next]; ++next) {
      for (instr::Record* record : parts[next]->records) {
        finished.records.push_back(std::move(*record));
      }
      std::ranges::move(parts[next]->findings, std::back_inserter(finished.findings));
      std::ranges::move(parts[next]->overflows, std::back_inserter(finished.overflows));
      parts[next].reset();
      shards_[next] = std::make_unique<Shard>();
    }
  });
  return finished;
}

}  // namespace profvet::merge

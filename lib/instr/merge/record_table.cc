#include "instr/merge/record_table.h"

#include "instr/io/flat_records.h"

namespace profvet::merge {

void RecordTable::Add(const instr::Record& record, uint32_t input, uint64_t weight,
                      KeptNames& kept) {
  std::vector<uint64_t> counters = record.counters;
  SumExtras extras{.real = !record.IsPseudo(),
                   .bitmap = record.bitmap,
                   .uniform_counters = record.uniform_counters,
                   .uniformity = record.uniformity};
  for (uint64_t& count : counters) count = SaturatingMultiply(count, extras.real ? weight : 1);
  for (uint64_t& count : extras.uniform_counters) count = SaturatingMultiply(count, weight);
  std::vector<ValueSum> values;
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    extras.sites[kind] = record.sites[kind].size();
    for (uint32_t site = 0; site < record.sites[kind].size(); ++site) {
      for (const instr::ValueCount& entry : record.sites[kind][site]) {
        values.push_back({kind, site, entry});
      }
    }
  }
  extras.values.AddRecord(absl::MakeSpan(values), weight);
  Add({record.name.ref(), record.hash, record.name.text(), absl::MakeSpan(counters),
       !extras.real || instr::HasExtras(record) ? &extras : nullptr, Sources(input, weight)},
      kept);
}

void RecordTable::Add(SumList& sums) {
  KeptNames kept;
  for (size_t i = 0; i < sums.size(); ++i) {
    if (const Sum sum = sums.At(i); !sum.sources.empty()) Add(sum, kept);
  }
}

void RecordTable::Add(const Sum& sum, KeptNames& kept) {
  Shard& shard = shards_[sum.name_ref % shards_.size()];
  const std::scoped_lock lock(shard.mutex);
  if (shard.sums == nullptr) shard.sums = std::make_unique<SumTable>();
  shard.sums->Add(sum, kept);
}

void RecordTable::MoveTo(std::vector<std::shared_ptr<SumList>>& lists) {
  for (Shard& shard : shards_) {
    if (shard.sums != nullptr) lists.push_back(std::move(shard.sums));
  }
}

}  // namespace profvet::merge

#include "audit/ledger/counter_map.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "base/cursor.h"
#include "instr/check/raw_names.h"
#include "instr/io/sections.h"

namespace profvet::audit {

std::shared_ptr<CounterMap> CounterMap::Of(const program::Module& module) {
  auto counter_map = std::make_shared<CounterMap>();
  counter_map->build_id = absl::BytesToHexString(module.build_id);
  counter_map->encoded_names_ = module.name_bytes;
  for (const check::NameChunk& chunk : check::SplitNameChunks(module.name_bytes)) {
    counter_map->unread_name_chunks_.push_back(chunk.extent);
  }
  std::ranges::reverse(counter_map->unread_name_chunks_);
  counter_map->flags = module.flags();
  if (const auto records = module.Functions()) {
    counter_map->raw_version = module.raw_version();
    const uint64_t timestamp = format::TimestampCounters(counter_map->flags);
    for (const program::FunctionRecord& record : *records) {
      counter_map->functions.push_back(
          {.name_ref = record.name_ref,
           .hash = record.hash,
           .first =
               (record.counters_address - module.counters.address) / counter_map->counter_size() +
               timestamp,
           .counters = record.num_counters - timestamp,
           .bitmap_offset =
               record.num_bitmap_bytes != 0 ? record.bitmap_address - module.bitmaps.address : 0,
           .bitmap_bytes = record.num_bitmap_bytes,
           .sites = record.num_sites});
    }
    if (!std::ranges::is_sorted(counter_map->functions, {}, &Function::first)) {
      std::ranges::stable_sort(counter_map->functions, {}, &Function::first);
    }
  }
  counter_map->has_value_sites = std::ranges::any_of(
      counter_map->functions, [](const Function& it) { return it.sites != instr::SiteCounts{}; });
  counter_map->counters = module.counters.size / counter_map->counter_size();
  return counter_map;
}

Counts CounterMap::CountsOf(Bytes section) const {
  return WithoutTimestamps(counter_size() == 1 ? CountsOfCoverageBytes(section)
                                               : CountsOfWords(section));
}

Counts CounterMap::WithoutTimestamps(Counts counts) const {
  if ((flags & format::kTemporal) != 0 && !functions.empty()) {
    std::erase_if(counts, [&](const Count& count) { return FunctionAt(count.index) == nullptr; });
  }
  return counts;
}

const Function* CounterMap::FunctionAt(uint64_t index) const {
  const auto next = std::ranges::upper_bound(functions, index, {}, &Function::first);
  if (next == functions.begin()) return nullptr;
  const Function& function = *(next - 1);
  return index - function.first < function.counters ? &function : nullptr;
}

bool CounterMap::CountsCalls(const Function& function) const {
  return (flags & format::kIrLevel) == 0 || (flags & format::kEntryFirst) != 0 ||
         function.counters == 1;
}

instr::Name CounterMap::NameOf(const Function& function) const {
  // Hashing every name of a large program can take longer than its run, and a finding needs one.
  while (!names_.contains(function.name_ref) && !unread_name_chunks_.empty()) {
    const Extent chunk = unread_name_chunks_.back();
    unread_name_chunks_.pop_back();
    Cursor cursor(Bytes(encoded_names_).substr(chunk.offset, chunk.size));
    for (instr::Name& name : instr::ReadNames(cursor)) names_.emplace(name.ref(), std::move(name));
  }
  return names_[function.name_ref];
}

std::vector<const Function*> CounterMap::Find(const std::vector<FunctionQuery>& queries) const {
  std::vector<const Function*> found;
  for (const Function& function : functions) {
    const auto matches = [&](const FunctionQuery& query) {
      return query.MatchesHash(function.hash) || query.MatchesName(NameOf(function).text());
    };
    if (std::ranges::any_of(queries, matches)) found.push_back(&function);
  }
  return found;
}

}  // namespace profvet::audit

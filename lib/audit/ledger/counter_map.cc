#include "audit/ledger/counter_map.h"

#include <algorithm>

#include "base/cursor.h"
#include "instr/check/raw_names.h"
#include "instr/io/sections.h"

namespace profvet::audit {

CounterMap::CounterMap(program::Module module,
                       const std::vector<program::FunctionRecord>& correlated)
    : Module(std::move(module)) {
  for (const check::NameChunk& chunk : check::SplitNameChunks(name_bytes)) {
    unread_name_chunks_.push_back(chunk.extent);
  }
  std::ranges::reverse(unread_name_chunks_);
  const uint64_t timestamp = format::TimestampCounters(flags());
  for (const auto& record : correlated.empty() ? Functions().value_or(correlated) : correlated) {
    const uint64_t first = (record.counters_address - counters.address) / counter_size();
    functions.push_back({record.name_ref, record.hash, first + timestamp,
                         record.num_counters - timestamp, record.bitmap_address - bitmaps.address,
                         record.num_bitmap_bytes, record.num_sites});
    has_value_sites |= record.num_sites != instr::SiteCounts{};
  }
  if (!std::ranges::is_sorted(functions, {}, &Function::first)) {
    std::ranges::stable_sort(functions, {}, &Function::first);
  }
}

Counts CounterMap::CountsOf(Bytes section) const {
  return WithoutTimestamps(counter_size() == 1 ? CountsOfCoverageBytes(section)
                                               : CountsOfWords(section));
}

Counts CounterMap::WithoutTimestamps(Counts counts) const {
  if ((flags() & format::kTemporal) != 0 && !functions.empty()) {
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
  return (flags() & format::kIrLevel) == 0 || (flags() & format::kEntryFirst) != 0 ||
         function.counters == 1;
}

instr::Name CounterMap::NameOf(const Function& function) const {
  // Hashing every name of a large program can take longer than its run, and a finding needs one.
  while (!names_.contains(function.name_ref) && !unread_name_chunks_.empty()) {
    const Extent chunk = unread_name_chunks_.back();
    unread_name_chunks_.pop_back();
    Cursor cursor(Bytes(name_bytes).substr(chunk.offset, chunk.size));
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

#include "audit/ledger/layout.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "base/cursor.h"
#include "instr/check/raw_names.h"
#include "instr/io/sections.h"

namespace profvet::audit {

std::shared_ptr<Layout> Layout::Of(const program::Module& module) {
  auto layout = std::make_shared<Layout>();
  layout->build_id = absl::BytesToHexString(module.build_id);
  layout->encoded_names_ = module.name_bytes;
  for (const check::NameChunk& chunk : check::SplitNameChunks(module.name_bytes)) {
    layout->unread_name_chunks_.push_back(chunk.extent);
  }
  std::ranges::reverse(layout->unread_name_chunks_);
  layout->flags = module.flags();
  if (const auto records = module.Functions()) {
    layout->raw_version = module.raw_version();
    const uint64_t timestamp = format::TimestampCounters(layout->flags);
    for (const program::FunctionRecord& record : *records) {
      layout->functions.push_back(
          {.name_ref = record.name_ref,
           .hash = record.hash,
           .first = (record.counters_address - module.counters.address) / layout->counter_size() +
                    timestamp,
           .counters = record.num_counters - timestamp,
           .bitmap_offset =
               record.num_bitmap_bytes != 0 ? record.bitmap_address - module.bitmaps.address : 0,
           .bitmap_bytes = record.num_bitmap_bytes,
           .sites = record.num_sites});
    }
    if (!std::ranges::is_sorted(layout->functions, {}, &Function::first)) {
      std::ranges::stable_sort(layout->functions, {}, &Function::first);
    }
  }
  layout->has_value_sites = std::ranges::any_of(
      layout->functions, [](const Function& it) { return it.sites != instr::SiteCounts{}; });
  layout->counters = module.counters.size / layout->counter_size();
  return layout;
}

Counts Layout::CountsOf(Bytes section) const {
  return WithoutTimestamps(counter_size() == 1 ? CountsOfCoverageBytes(section)
                                               : CountsOfWords(section));
}

Counts Layout::WithoutTimestamps(Counts counts) const {
  if ((flags & format::kTemporal) != 0 && !functions.empty()) {
    std::erase_if(counts, [&](const Count& count) { return FunctionAt(count.index) == nullptr; });
  }
  return counts;
}

const Function* Layout::FunctionAt(uint64_t index) const {
  const auto next = std::ranges::upper_bound(functions, index, {}, &Function::first);
  if (next == functions.begin()) return nullptr;
  const Function& function = *(next - 1);
  return index - function.first < function.counters ? &function : nullptr;
}

bool Layout::CountsCalls(const Function& function) const {
  return (flags & format::kIrLevel) == 0 || (flags & format::kEntryFirst) != 0 ||
         function.counters == 1;
}

instr::Name Layout::NameOf(const Function& function) const {
  // Hashing every name of a large program can take longer than its run, and a finding needs one.
  while (!names_.contains(function.name_ref) && !unread_name_chunks_.empty()) {
    const Extent chunk = unread_name_chunks_.back();
    unread_name_chunks_.pop_back();
    Cursor cursor(Bytes(encoded_names_).substr(chunk.offset, chunk.size));
    for (instr::Name& name : instr::ReadNames(cursor)) names_.emplace(name.ref(), std::move(name));
  }
  return names_[function.name_ref];
}

std::vector<const Function*> Layout::Find(const std::vector<FunctionQuery>& queries) const {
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

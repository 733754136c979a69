#include "sample/io/output_order.h"

#include <algorithm>

#include "sample/io/context_sort.h"

namespace profvet::sample {

OutputOrder::OutputOrder(const std::vector<Record>& records, const Names& names,
                         bool with_vtables) {
  RankSymbols(records, names, with_vtables);
  by_context_ = OrderByContext(records, [this](Guid guid) { return Rank(guid); });
  std::vector<std::pair<uint64_t, uint32_t>> totals;
  totals.reserve(records.size());
  for (const uint32_t index : by_context_) {
    totals.emplace_back(~records[index].samples.total, totals.size());
  }
  std::sort(totals.begin(), totals.end());
  by_total_.reserve(records.size());
  for (const auto& [total, place] : totals) by_total_.push_back(by_context_[place]);
}

void OutputOrder::RankSymbols(const std::vector<Record>& records, const Names& names,
                              bool with_vtables) {
  for (const Record& record : records) {
    for (const Frame& frame : record.context) ranks_.try_emplace(frame.function);
    Walk(record.samples, [&](const Samples& samples) {
      for (const Target& call : samples.calls) ranks_.try_emplace(call.symbol);
      for (const Inlinee& inlinee : samples.inlinees) ranks_.try_emplace(inlinee.callee);
      if (!with_vtables) return;
      for (const Target& vtable : samples.vtables) ranks_.try_emplace(vtable.symbol);
    });
  }
  std::vector<std::pair<std::optional<absl::string_view>, Guid>> sorted;
  for (const auto& [guid, rank] : ranks_) {
    sorted.emplace_back(std::nullopt, guid);
    if (const std::string* name = names.Find(guid)) sorted.back().first = *name;
  }
  std::sort(sorted.begin(), sorted.end());
  for (const auto& [name, guid] : sorted) {
    ranks_[guid] = symbols_.size();
    symbols_.push_back(guid);
  }
}

absl::Span<const Target> OutputOrder::HottestFirst(absl::Span<const Target> calls,
                                                   std::vector<Target>& scratch) const {
  if (calls.size() < 2) return calls;
  scratch.assign(calls.begin(), calls.end());
  std::ranges::sort(scratch, [this](const Target& a, const Target& b) {
    return a.count != b.count ? a.count > b.count : Rank(a.symbol) < Rank(b.symbol);
  });
  return scratch;
}

absl::Span<const Target> OutputOrder::ByName(absl::Span<const Target> vtables,
                                             std::vector<Target>& scratch) const {
  scratch.assign(vtables.begin(), vtables.end());
  std::ranges::sort(scratch, {}, [this](const Target& vtable) { return Rank(vtable.symbol); });
  return scratch;
}

std::vector<const Inlinee*> OutputOrder::Inlinees(const Samples& samples) const {
  std::vector<const Inlinee*> sorted;
  sorted.reserve(samples.inlinees.size());
  for (const Inlinee& inlinee : samples.inlinees) sorted.push_back(&inlinee);
  std::ranges::sort(sorted, [this](const Inlinee* a, const Inlinee* b) {
    return a->at != b->at ? a->at < b->at : Rank(a->callee) < Rank(b->callee);
  });
  return sorted;
}

}  // namespace profvet::sample

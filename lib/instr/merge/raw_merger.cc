#include "instr/merge/raw_merger.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/threshold.h"
#include "instr/io/raw_reader.h"
#include "instr/merge/rules.h"

namespace profvet::merge {
namespace {

// Beyond those of the last file, a thread keeps layouts up to this size and number. A file with
// more kinds of profile than that is decoded record by record.
constexpr uint64_t kLayoutMemory = uint64_t{64} << 20;
constexpr size_t kMostLayouts = 512;

std::optional<Finding> FindHugeCounter(const instr::RawSegment& segment,
                                       const instr::RawTable& table, bool is_regular,
                                       const Kernels& kernels) {
  if (segment.counter_size() == 1) return std::nullopt;
  const Extent section = segment.sections().counters;
  const Bytes counters = segment.BytesOf(section);
  if (is_regular && Reorder(kernels.or_all(segment.WholeCounters(table.counter_skew)),
                            segment.order()) < format::kLargestRawCount) {
    return std::nullopt;
  }
  for (const instr::RawFunction& function : table.functions) {
    for (uint64_t i = 0; i < function.num_counters; ++i) {
      const uint64_t offset = function.counters_offset + i * 8;
      const auto count = Load<uint64_t>(&counters[offset], segment.order());
      if (count <= format::kLargestRawCount) continue;
      Finding finding(kHugeCounter,
                      absl::StrCat("counter ", i, " is ", count, " (0x", absl::Hex(count), ")"),
                      section.offset + offset);
      finding.function = std::string(function.name.text());
      return finding;
    }
  }
  return std::nullopt;
}

}  // namespace

Status RawMerger::Add(Bytes file, uint32_t input, uint64_t weight, std::vector<Finding>& warnings,
                      const Layout* proved) {
  if (proved_ != proved) proved_ = nullptr;
  std::vector<Validated> segments;
  const Result<bool> by_section = Validate(file, segments, warnings);
  proved_ = by_section.ok() ? proved : nullptr;
  if (by_section.ok() && *by_section) Commit(segments, input, weight);
  ForgetOldLayouts(segments.size());
  if (!by_section.ok() || *by_section) return by_section.status();
  ASSIGN_OR_RETURN(const instr::Profile profile, instr::ReadRaw(file));
  totals_.AddProfile(profile, input, weight, warnings);
  return {};
}

Result<bool> RawMerger::Validate(Bytes file, std::vector<Validated>& segments,
                                 std::vector<Finding>& warnings) {
  bool by_section = true;
  bool seen_huge = false;
  uint64_t unnamed = 0;
  ASSIGN_OR_RETURN(std::optional<instr::RawSegment> segment, instr::RawSegment::Open(file));
  while (segment) {
    if (recent_.size() > 2 * Threshold(kMostLayouts)) {
      by_section = false;
      segments.clear();
      ForgetOldLayouts(0);
    }
    ASSIGN_OR_RETURN(LayoutSums * sums, SumsFor(*segment));
    const ResolvedLayout& layout = sums->layout();
    instr::RawValues& values = segments.emplace_back(Validated{*segment, sums}).values;
    RETURN_IF_ERROR(instr::ReadRawValues(*segment, layout.table(), values));
    std::optional<Finding> huge =
        FindHugeCounter(*segment, layout.table(), layout.is_regular(), *settings_.kernels);
    if (huge && !std::exchange(seen_huge, true)) {
      if (!settings_.keep_huge_counters && format::RawRefusesHugeCounters(segment->version())) {
        return *std::move(huge);
      }
      huge->severity = Severity::kWarning;
      huge->remedy = "It was merged as it is. `profvet salvage` leaves the function out.";
      warnings.push_back(*std::move(huge));
    }
    by_section &= layout.is_regular() && values.resized.empty() && !seen_huge;
    unnamed += layout.table().unnamed;
    ASSIGN_OR_RETURN(segment, segment->Next(values.end));
  }
  if (unnamed > 0) {
    warnings.emplace_back(kUnnamedRecords, Plural(unnamed, "record") + " without a name");
  }
  return by_section;
}

void RawMerger::Commit(const std::vector<Validated>& segments, uint32_t input, uint64_t weight) {
  instr::Profile rest = instr::EmptyProfileLike(segments[0].segment);
  instr::FirstCalls calls;
  Clues clues;
  for (const auto& [segment, sums, values] : segments) {
    sums->Add(segment, values, input, weight, *settings_.kernels);
    instr::CollectFirstCalls(segment, sums->layout().table(), calls);
    clues.Add(sums->layout().clues());
  }
  instr::AppendTrace(std::move(calls), rest);
  totals_.metadata.AddInput(rest, clues, input, weight);
}

Result<LayoutSums*> RawMerger::SumsFor(const instr::RawSegment& segment) {
  RETURN_IF_ERROR(segment.CheckComplete());
  const Kernels& kernels = *settings_.kernels;
  // Most files come from the same module as the one before.
  if (!recent_.empty() &&
      (proved_ != nullptr || recent_.front().layout().Matches(segment, kernels))) {
    return &recent_.front();
  }
  std::shared_ptr<ResolvedLayout> layout = totals_.layouts.LayoutOf(segment, kernels);
  if (const auto known = place_of_.find(layout.get()); known != place_of_.end()) {
    recent_.splice(recent_.begin(), recent_, known->second);
    return &recent_.front();
  }
  // Another file may have been the one to fail, so find the place in this one.
  if (!layout->Resolve(segment, settings_.threads)) return instr::ResolveRawTable(segment).status();
  recent_memory_ += layout->memory();
  recent_.emplace_front(layout, segment);
  place_of_[layout.get()] = recent_.begin();
  return &recent_.front();
}

std::unique_ptr<SumList> RawMerger::HandOver(LayoutSums& sums) {
  totals_.metadata.AddSymbols(sums.layout().table().binary_ids, sums.layout().table().vtable_names);
  return sums.TakeSums();
}

void RawMerger::ForgetOldLayouts(size_t in_use) {
  while (
      recent_.size() > Threshold(kMostLayouts) ||
      (recent_.size() > std::max<size_t>(in_use, 1) && recent_memory_ > Threshold(kLayoutMemory))) {
    if (!recent_.back().empty()) totals_.records.Add(*HandOver(recent_.back()));
    recent_memory_ -= recent_.back().layout().memory();
    place_of_.erase(&recent_.back().layout());
    recent_.pop_back();
  }
}

std::vector<std::shared_ptr<SumList>> RawMerger::Finish(std::vector<RawMerger> mergers) {
  absl::flat_hash_map<const Layout*, LayoutSums*> combined;
  for (RawMerger& merger : mergers) {
    for (LayoutSums& sums : merger.recent_) {
      const auto [first, is_new] = combined.emplace(&sums.layout(), &sums);
      if (!is_new) first->second->Absorb(sums, *merger.settings_.kernels);
    }
  }
  std::vector<std::shared_ptr<SumList>> lists;
  for (const auto& [layout, sums] : combined) {
    if (!sums->empty()) lists.push_back(mergers[0].HandOver(*sums));
  }
  return lists;
}

}  // namespace profvet::merge

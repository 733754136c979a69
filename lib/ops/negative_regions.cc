#include "ops/negative_regions.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "coverage/evaluate.h"
#include "instr/check/rules.h"
#include "os/parallel.h"

namespace profvet::ops {
namespace {

using FunctionKey = std::pair<uint64_t, uint64_t>;  // Name ref and function hash.

struct NegativeRegion {
  const coverage::CoverageMap* map;
  const coverage::MappedFunction* function;
  const instr::Record* record;
  size_t index;  // Among the function's counts.
  coverage::RegionCount counted;
  size_t inputs = 0;  // How many make it negative by themselves.
  size_t first_input = SIZE_MAX;
};

std::optional<NegativeRegion> FindNegative(const coverage::CoverageMap& map,
                                           const coverage::MappedFunction& function,
                                           const instr::Record& record) {
  if (record.counters.size() < function.counters_needed || record.IsPseudo()) return {};
  const std::vector<coverage::RegionCount> counts =
      coverage::CountRegions(function, record.counters);
  std::optional<NegativeRegion> found;
  // A gap is white space, so prefer a region that the user can see.
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i].count >= 0) continue;
    const bool code = counts[i].region->kind == coverage::RegionKind::kCode;
    if (!found || code) found = {&map, &function, &record, i, counts[i]};
    if (code) break;
  }
  return found;
}

void FindGuiltyInputs(const salvage::Survey& survey, absl::Span<const size_t> left_out,
                      unsigned threads, std::vector<NegativeRegion>& negatives) {
  absl::flat_hash_map<FunctionKey, NegativeRegion*> by_function;
  for (NegativeRegion& negative : negatives) {
    by_function[{negative.function->name_hash, negative.function->hash}] = &negative;
  }
  std::mutex mutex;
  ParallelFor(survey.files().size(), threads, [&](size_t input, unsigned) {
    if (std::ranges::binary_search(left_out, input)) return;
    // A file that has changed meanwhile can only be missing from the message.
    std::ignore = survey.Recover(input, [&](const instr::Profile& profile) {
      for (const instr::Record& record : profile.records) {
        const auto found = by_function.find(FunctionKey(record.name.ref(), record.hash));
        if (found == by_function.end()) continue;
        NegativeRegion& negative = *found->second;
        if (record.counters.size() < negative.function->counters_needed ||
            coverage::CountRegions(*negative.function, record.counters)[negative.index].count >=
                0) {
          continue;
        }
        const std::scoped_lock lock(mutex);
        ++negative.inputs;
        negative.first_input = std::min(negative.first_input, input);
      }
    });
  });
}

Finding DescribeNegative(const salvage::Survey* survey, const NegativeRegion& negative) {
  const coverage::MappedRegion& region = *negative.counted.region;
  Finding finding(
      check::kNegativeRegion,
      absl::StrCat(
          "the ", negative.counted.what, " at ",
          negative.map->files[negative.function->files[region.view]], ":", region.start.line, ":",
          region.start.column, " has the count ", negative.counted.count, " (counters ",
          coverage::Formula(*negative.function, negative.counted.term), ")",
          survey != nullptr && survey->files().size() > 1 ? " in the sum of the inputs" : "",
          negative.inputs > 1 ? absl::StrCat(", and is negative in ", negative.inputs, " profiles")
                              : ""));
  if (negative.inputs > 0) finding.file = survey->paths()[negative.first_input];
  return check::About(negative.record->name.text(), std::move(finding));
}

}  // namespace

void CheckRegions(absl::Span<const coverage::CoverageMap* const> maps, const instr::Profile& sum,
                  const salvage::Survey* survey, unsigned threads, Findings& findings,
                  absl::Span<const size_t> left_out) {
  // One-byte counters are not subtracted from each other.
  if (maps.empty() || (sum.flags & format::kOneByteCounters) != 0) return;
  absl::flat_hash_map<FunctionKey, const instr::Record*> unchecked;
  for (const instr::Record& record : sum.records) {
    unchecked[{record.name.ref(), record.hash}] = &record;
  }

  std::vector<NegativeRegion> negatives;
  for (const coverage::CoverageMap* map : maps) {
    for (const coverage::MappedFunction& function : map->functions) {
      const auto record = unchecked.find(FunctionKey(function.name_hash, function.hash));
      if (record == unchecked.end()) continue;
      if (const auto negative = FindNegative(*map, function, *record->second)) {
        negatives.push_back(*negative);
        unchecked.erase(record);
      }
    }
  }
  if (survey != nullptr && !negatives.empty()) {
    FindGuiltyInputs(*survey, left_out, threads, negatives);
  }
  for (const NegativeRegion& negative : negatives) findings.Add(DescribeNegative(survey, negative));
}

}  // namespace profvet::ops

#include "fuzz/errata/merging.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "fuzz/generate/model.h"

namespace profvet::fuzz {
namespace {

using Contributions = absl::Span<const Contribution>;

bool ShapesDiffer(Contributions parts) {
  const auto shape = [](const instr::Record& r) {
    return std::tuple(r.counters.size(), r.bitmap.size(), r.sites[0].size(), r.sites[1].size(),
                      r.sites[2].size());
  };
  return std::ranges::any_of(parts, [&](const Contribution& part) {
    return shape(*part.record) != shape(*parts[0].record);
  });
}

bool PseudoCountIsSummed(Contributions parts) {
  return (parts.size() > 1 || parts[0].weight > 1) &&
         std::ranges::any_of(parts,
                             [](const Contribution& part) { return part.record->IsPseudo(); });
}

// What one record brings to the sum at one site.
struct SiteStep {
  uint64_t weight = 1;
  bool is_first = false;
  bool repeats_a_value = false;
  size_t values_before = 0;  // How many distinct values the sum has without this record.
  size_t values_after = 0;
};

std::vector<SiteStep> StepsAt(Contributions parts, SitePlace place) {
  std::vector<SiteStep> steps;
  std::set<uint64_t> summed;
  for (const auto& [record, weight] : parts) {
    if (place.index >= record->sites[place.kind].size()) continue;
    const instr::ValueSite& site = record->sites[place.kind][place.index];
    std::set<uint64_t> values;
    for (const instr::ValueCount& entry : site) values.insert(entry.value);
    const size_t before = summed.size();
    summed.insert(values.begin(), values.end());
    steps.push_back({weight, steps.empty(), values.size() < site.size(), before, summed.size()});
  }
  return steps;
}

bool NewValueHasWeight(Contributions parts, SitePlace place) {
  return std::ranges::any_of(StepsAt(parts, place), [](const SiteStep& step) {
    return !step.is_first && step.weight > 1 && step.values_after > step.values_before;
  });
}

bool RepeatedValueIsSummed(Contributions parts, SitePlace place) {
  return parts.size() > 1 && std::ranges::any_of(StepsAt(parts, place), &SiteStep::repeats_a_value);
}

bool SiteIsCut(Contributions parts, SitePlace place) {
  const std::vector<SiteStep> steps = StepsAt(parts, place);
  return !steps.empty() && steps.back().values_after > format::kMaxValuesPerSite;
}

constexpr MergingErratum kMergingErrata[] = {
    {.name = "shapes-differ", .spoils_function = ShapesDiffer},
    {.name = "pseudo-count-is-summed", .spoils_function = PseudoCountIsSummed},
    {.name = "new-value-has-weight", .spoils_site = NewValueHasWeight},
    {.name = "repeated-value-is-summed", .spoils_site = RepeatedValueIsSummed},
    {.name = "site-is-cut", .spoils_site = SiteIsCut},
};

std::vector<SitePlace> SpoiledSites(const MergingErratum& erratum, Contributions parts) {
  std::vector<SitePlace> places;
  if (erratum.spoils_site == nullptr) return places;
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    for (size_t index = 0; index < parts[0].record->sites[kind].size(); ++index) {
      if (erratum.spoils_site(parts, {kind, index})) places.push_back({kind, index});
    }
  }
  return places;
}

// Keyed by name ref and hash.
using PartsByFunction = std::map<std::pair<uint64_t, uint64_t>, std::vector<Contribution>>;

// Drops the functions of a merge that the erratum spoils, and empties the sites that it spoils.
void RemoveSpoiled(instr::Profile& merged, const MergingErratum& erratum,
                   const PartsByFunction& functions) {
  std::vector<instr::Record> kept;
  for (instr::Record& record : merged.records) {
    if (const auto parts = functions.find({record.name.ref(), record.hash});
        parts != functions.end()) {
      if (erratum.spoils_function != nullptr && erratum.spoils_function(parts->second)) continue;
      for (const auto [kind, index] : SpoiledSites(erratum, parts->second)) {
        if (index < record.sites[kind].size()) record.sites[kind][index].clear();
      }
    }
    kept.push_back(std::move(record));
  }
  merged.records = std::move(kept);
}

}  // namespace

bool MergingErratum::applies(Contributions parts) const {
  return spoils_function != nullptr ? spoils_function(parts) : !SpoiledSites(*this, parts).empty();
}

absl::Span<const MergingErratum> MergingErrata() { return kMergingErrata; }

absl::string_view SetMergingErrataAside(instr::Profile& ours, instr::Profile& theirs,
                                        const std::vector<WeightedProfile>& inputs) {
  PartsByFunction functions;
  for (const auto& [profile, weight] : inputs) {
    for (const instr::Record& record : profile.records) {
      functions[{record.name.ref(), record.hash}].push_back({&record, weight});
    }
  }
  absl::string_view last;
  for (const MergingErratum& erratum : kMergingErrata) {
    if (Dump(ours) == Dump(theirs)) break;
    RemoveSpoiled(ours, erratum, functions);
    RemoveSpoiled(theirs, erratum, functions);
    last = erratum.name;
  }
  return last;
}

void RequireSameButErrata(instr::Profile ours, instr::Profile theirs,
                          const std::vector<WeightedProfile>& inputs, absl::string_view property) {
  SetMergingErrataAside(ours, theirs, inputs);
  if (Dump(ours) == Dump(theirs)) return;
  for (const auto& [profile, weight] : inputs) {
    absl::FPrintF(stderr, "--- input of version %d and weight %d\n%s", profile.origin.version,
                  weight, Dump(profile));
  }
  RequireSameContent(ours, theirs, property);
}

bool HasReservedHash(const instr::Profile& profile) {
  return std::ranges::any_of(
      profile.records, [](const instr::Record& record) { return record.hash >= UINT64_MAX - 1; });
}

}  // namespace profvet::fuzz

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

// For each site of each part, calls holds(the part's index, whether the site repeats a value, how
// many distinct values the sum has there before the part is added, and how many after).
template <typename Predicate>
bool AtAnySite(Contributions parts, Predicate holds) {
  std::map<std::pair<uint32_t, size_t>, std::set<uint64_t>> earlier;
  for (size_t i = 0; i < parts.size(); ++i) {
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
      for (size_t index = 0; const instr::ValueSite& site : parts[i].record->sites[kind]) {
        std::set<uint64_t> values;
        for (const instr::ValueCount& entry : site) values.insert(entry.value);
        std::set<uint64_t>& before = earlier[{kind, index++}];
        const size_t known = before.size();
        before.insert(values.begin(), values.end());
        if (holds(i, values.size() < site.size(), known, before.size())) return true;
      }
    }
  }
  return false;
}

bool NewValueHasWeight(Contributions parts) {
  return AtAnySite(parts, [&](size_t i, bool, size_t before, size_t after) {
    return i > 0 && parts[i].weight > 1 && after > before;
  });
}

bool RepeatedValueIsSummed(Contributions parts) {
  return parts.size() > 1 &&
         AtAnySite(parts, [](size_t, bool repeats, size_t, size_t) { return repeats; });
}

bool SiteIsCut(Contributions parts) {
  return AtAnySite(
      parts, [](size_t, bool, size_t, size_t after) { return after > format::kMaxValuesPerSite; });
}

constexpr MergingErratum kMergingErrata[] = {
    {"shapes-differ", ShapesDiffer},
    {"pseudo-count-is-summed", PseudoCountIsSummed},
    {"new-value-has-weight", NewValueHasWeight},
    {"repeated-value-is-summed", RepeatedValueIsSummed},
    {"site-is-cut", SiteIsCut},
};

}  // namespace

absl::Span<const MergingErratum> MergingErrata() { return kMergingErrata; }

void RequireSameButErrata(instr::Profile ours, instr::Profile theirs,
                          const std::vector<WeightedProfile>& inputs, absl::string_view property) {
  std::map<std::pair<uint64_t, uint64_t>, std::vector<Contribution>> functions;
  for (const auto& [profile, weight] : inputs) {
    for (const instr::Record& record : profile.records) {
      functions[{record.name.ref(), record.hash}].push_back({&record, weight});
    }
  }
  const auto has_erratum = [&](const instr::Record& record) {
    const auto parts = functions.find({record.name.ref(), record.hash});
    return parts != functions.end() &&
           std::ranges::any_of(kMergingErrata, [&](const MergingErratum& erratum) {
             return erratum.applies(parts->second);
           });
  };
  std::erase_if(ours.records, has_erratum);
  std::erase_if(theirs.records, has_erratum);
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

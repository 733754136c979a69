// Property: from valid mappings and a profile, libLLVM makes the same functions, decisions,
// segments, lines and groups as profvet. Each exception is a row of docs/coverage.md.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "coverage/coverage.h"
#include "coverage/rules.h"
#include "fuzz/coverage/description.h"
#include "fuzz/coverage/generator.h"
#include "fuzz/harness/target.h"
#include "fuzz/oracle/coverage.h"

namespace profvet::fuzz::coverage_llvm {
namespace {

using coverage::CoverageMap;
using coverage::MappedFunction;

// Whether, within `map`, LLVM stops at a placeholder that is not bare before it reaches `kept`.
bool FollowsLongPlaceholder(const CoverageMap& map, const MappedFunction& kept) {
  const auto first = std::ranges::find_if(map.functions, [&](const MappedFunction& it) {
    return it.name_hash == kept.name_hash && !it.is_bare_placeholder;
  });
  return first != map.functions.end() && first->IsPlaceholder() && !kept.IsPlaceholder();
}

// Whether LLVM takes `earlier` for absent from the profile, and then `kept` for a copy of it.
bool HidesWithZeros(const CoverageMap& map, const MappedFunction& earlier,
                    const coverage::Function& kept, const coverage::Coverage& coverage,
                    const coverage::ProfileCounts& counts) {
  for (auto* it = counts.FindName(earlier.name_hash); it != nullptr; it = counts.NextOfName(*it)) {
    if (((it->hash ^ earlier.hash) & format::kContextSensitiveHash) == 0) return false;
  }
  const std::string prefixed = absl::StrCat(map.files[earlier.files[0]], ":", kept.name);
  return (earlier.name == kept.name || earlier.name == prefixed) &&
         std::ranges::equal(earlier.files, kept.files, [&](uint32_t a, uint32_t b) {
           return map.files[a] == coverage.files[b].path;
         });
}

// The erratum `zeros-hide-counts`.
bool ZerosHideCounts(const std::vector<CoverageMap>& maps, const coverage::ProfileCounts& counts,
                     const coverage::Coverage& coverage) {
  for (const CoverageMap& map : maps) {
    for (const MappedFunction& record : map.functions) {
      if (counts.Find(record.name_hash, record.hash) && FollowsLongPlaceholder(map, record))
        return true;
    }
  }
  return std::ranges::any_of(coverage.functions, [&](const coverage::Function& kept) {
    if (counts.Find(kept.mapped->name_hash, kept.mapped->hash) == nullptr) return false;
    for (const CoverageMap& map : maps) {
      for (const MappedFunction& earlier : map.functions) {
        if (&earlier == kept.mapped) return false;
        if (HidesWithZeros(map, earlier, kept, coverage, counts)) return true;
      }
    }
    return false;
  });
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  const GeneratedCoverage generated = GenerateCoverage(random);
  std::vector<CoverageMap> maps;
  for (const auto& [covmap, covfun] : generated.objects) {
    maps.push_back(RequireOk(
        coverage::ParseCoverageMap(covmap, covfun, generated.order, generated.compilation_folder),
        "a generated mapping decodes"));
    for (MappedFunction& function : maps.back().functions) {
      function.name =
          std::ranges::find(generated.names, function.name_hash, &instr::Name::ref)->text();
    }
  }
  const auto counts =
      RequireOk(coverage::ProfileCounts::FromIndexed(generated.profile), "it opens");
  Findings findings;
  const coverage::Coverage ours = coverage::Join(maps, counts, findings);
  Require(findings.Count(coverage::kUnreadableDecision) == 0, "every decision is worked out");
  const std::string description = DescribeCoverage(ours);
  if (findings.Count(coverage::kNegativeCount) > 0 || ZerosHideCounts(maps, counts, ours)) return;
  RequireSame(description, RequireOk(DescribeLlvmCoverage(generated), "LLVM accepts the mappings"),
              "LLVM gives the same coverage");
}

const Registration kTarget({
    .name = "coverage_llvm",
    .covers = "lib/coverage/(counts|coverage|evaluate|listing|mapping|mcdc|segments)",
    .run = Check,
    .generate = [](Random& random) { return random.String(2048); },
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::coverage_llvm

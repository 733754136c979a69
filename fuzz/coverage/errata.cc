#include "fuzz/coverage/errata.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/lines.h"

namespace profvet::fuzz {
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

}  // namespace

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

std::string WithCutBranchCounts(absl::string_view lcov, bool& any_cut) {
  std::string cut;
  for (const absl::string_view line : absl::StrSplit(lcov, '\n')) {
    if (absl::StartsWith(line, "BRDA:")) {
      const size_t last = line.rfind(',') + 1;
      const uint64_t count = ParseDecimal(line.substr(last)).value_or(0);
      any_cut |= count > UINT32_MAX;
      absl::StrAppend(&cut, line.substr(0, last), count & UINT32_MAX, "\n");
    } else if (!absl::StartsWith(line, "BRH:")) {
      absl::StrAppend(&cut, line, "\n");
    }
  }
  return cut;
}

}  // namespace profvet::fuzz

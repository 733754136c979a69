#include "coverage/html/suspects.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "coverage/rules.h"

namespace profvet::coverage::html {
namespace {

Suspect NegativeAt(const Function& function, const CountedRegion& region) {
  Finding finding(
      kNegativeCount,
      absl::StrCat("the counters give the ", IsBranch(region.kind) ? "branch" : "code",
                   " at column ", region.start.column, " a count below zero, which is shown as 0"));
  finding.function = std::string(function.name);
  return {region.start.line, std::move(finding), region.end.line};
}

}  // namespace

std::vector<std::vector<Suspect>> FindSuspects(const Coverage& coverage, const Findings& findings) {
  absl::flat_hash_map<absl::string_view, const Finding*> by_function;
  for (const Finding& finding : findings.list()) {
    // The first two are found below, without a limit on their number.
    const bool is_other = finding.rule != &kNegativeCount && finding.rule != &kMismatchedFunction &&
                          finding.rule != &kNamelessFunction;
    if (is_other && !finding.function.empty()) by_function.emplace(finding.function, &finding);
  }

  std::vector<std::vector<Suspect>> suspects(coverage.files.size());
  for (const Function& function : coverage.functions) {
    for (const auto regions : {function.regions, function.branches}) {
      for (const CountedRegion& region : regions) {
        if (!region.negative || region.kind == RegionKind::kGap) continue;
        suspects[function.files[region.view]].push_back(NegativeAt(function, region));
      }
    }
    if (const auto found = by_function.find(function.name); found != by_function.end()) {
      const CountedRegion& first = function.regions.front();
      suspects[function.files[first.view]].push_back({first.start.line, *found->second});
    }
  }
  for (const Mismatch& mismatch : coverage.mismatches) {
    const std::optional<uint32_t> file = coverage.FindFile(mismatch.path);
    if (file) suspects[*file].push_back({mismatch.line, mismatch.finding});
  }

  const auto key = [](const Suspect& it) { return std::pair(it.line, it.finding.rule->name); };
  for (std::vector<Suspect>& of_file : suspects) {
    std::ranges::stable_sort(of_file, [&](const Suspect& a, const Suspect& b) {
      return std::pair(key(a), b.last_line) < std::pair(key(b), a.last_line);
    });
    of_file.erase(std::ranges::unique(of_file, {}, key).begin(), of_file.end());
  }
  return suspects;
}

}  // namespace profvet::coverage::html

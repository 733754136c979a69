#include "ops/comparison.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/names.h"
#include "base/saturating.h"
#include "instr/check/rules.h"
#include "ops/rules.h"
#include "sample/io/rules.h"

namespace profvet::ops {

void Comparison::Add(ComparedFunction function) {
  ++functions[static_cast<size_t>(function.fit)];
  weight = SaturatingAdd(weight, function.weight);
  if (IsDiscarded(function.fit))
    discarded_weight = SaturatingAdd(discarded_weight, function.weight);
  if (function.fit == Fit::kUnknown)
    unknown_weight = SaturatingAdd(unknown_weight, function.weight);
  if (function.fit == Fit::kMatching || function.fit == Fit::kUnprofiled) return;
  differences.push_back(std::move(function));
}

void Comparison::SortDifferences() {
  std::ranges::sort(differences, [](const ComparedFunction& a, const ComparedFunction& b) {
    return std::tie(b.weight, a.fit, a.name, a.module) <
           std::tie(a.weight, b.fit, b.name, b.module);
  });
}

double Comparison::PercentOf(uint64_t part) const {
  return weight == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(weight);
}

double Comparison::StalePercent() const {
  const bool nothing_fits = Count(Fit::kMatching) + Count(Fit::kUnknown) == 0 &&
                            std::ranges::any_of(differences, IsDiscarded, &ComparedFunction::fit);
  return nothing_fits ? 100 : PercentOf(discarded_weight);
}

std::string Percent(double percent) {
  if (percent > 0 && percent < 0.1) return "<0.1%";
  return percent > 99.9 && percent < 100 ? ">99.9%" : absl::StrFormat("%.1f%%", percent);
}

std::string DescribeModules(const std::vector<std::string>& paths, absl::string_view joint) {
  if (paths.size() == 1) return paths[0];
  return absl::StrCat(paths[0], " ", joint, " ",
                      paths.size() == 2 ? paths[1] : Plural(paths.size() - 1, "other module"));
}

std::vector<const Rule*> ApplyStaleLimit(const std::vector<Comparison>& comparisons,
                                         double most_percent, Findings& findings) {
  for (const Comparison& comparison : comparisons) {
    const double stale = comparison.StalePercent();
    const double unknown = comparison.PercentOf(comparison.unknown_weight);
    if (std::min(stale + unknown, 100.0) <= most_percent) continue;
    Finding finding(
        kTooStale,
        absl::StrCat(Percent(stale), " of the ", comparison.unit, "s would be discarded",
                     unknown > 0 ? ", and " + Percent(unknown) + " could not be compared" : "",
                     "; --max-stale is ", most_percent, "%"));
    if (stale <= most_percent) {
      finding.cause = std::string(kNotCompared.cause);
      finding.remedy = std::string(kNotCompared.remedy);
      for (const Finding& why : findings.list()) {
        if (why.rule != &kNotCompared || why.severity == Severity::kNote) continue;
        finding.cause = why.cause;
        finding.remedy = why.remedy;
      }
    }
    findings.Add(std::move(finding));
  }
  const auto has_compared = [](const Comparison& it) {
    return it.Count(Fit::kMatching) > 0 || it.weight > it.unknown_weight || it.StalePercent() > 0;
  };
  if (findings.Count(kTooStale) == 0 && std::ranges::none_of(comparisons, has_compared)) {
    Finding finding(kTooStale, "no profile could be compared, so --max-stale cannot be upheld");
    finding.cause = "The inputs are empty, unreadable, of mixed kinds, or no profiles.";
    finding.remedy = "Give instrumentation or sample profiles that `profvet merge` accepts.";
    findings.Add(std::move(finding));
  }
  if (findings.Count(kTooStale) > 0) return {};
  return {&check::kBinaryMismatch, &check::kMixedBuilds, &kStaleSamples, &sample::kWrongBinary};
}

}  // namespace profvet::ops

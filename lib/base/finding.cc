#include "base/finding.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/names.h"

namespace profvet {

absl::string_view SeverityName(Severity severity) {
  if (severity == Severity::kError) return "error";
  return severity == Severity::kWarning ? "warning" : "note";
}

std::string Describe(const Finding& finding) {
  std::string text;
  if (!finding.file.empty()) absl::StrAppend(&text, finding.file, ": ");
  if (finding.line) {
    absl::StrAppend(&text, "line ", *finding.line, ": ");
  } else if (finding.offset) {
    absl::StrAppend(&text, "byte ", *finding.offset, ": ");
  }
  if (!finding.function.empty()) absl::StrAppend(&text, Demangle(finding.function), ": ");
  absl::StrAppend(&text, finding.message, " [", finding.rule->name, "]");
  return Printable(text);
}

void Findings::Add(Finding finding) {
  auto tally = std::ranges::find_if(tallies_, [&](const Tally& candidate) {
    return candidate.rule == finding.rule && candidate.severity == finding.severity;
  });
  if (tally == tallies_.end()) tally = tallies_.insert(tally, {finding.rule, finding.severity});
  if (tally->listed < most_per_rule_) {
    ++tally->listed;
    list_.push_back(std::move(finding));
    return;
  }
  if (!tally->fold) {
    // Alone, it takes no more room than a summary would.
    tally->fold = list_.size();
    list_.push_back(std::move(finding));
    return;
  }
  Finding& fold = list_[*tally->fold];
  const uint64_t count = fold.count + finding.count;
  Finding summary(*finding.rule, absl::StrCat(count, " more of this kind"));
  summary.severity = finding.severity;
  summary.count = count;
  if (fold.file == finding.file) summary.file = std::move(finding.file);
  fold = std::move(summary);
}

uint64_t Findings::Count(Severity severity) const {
  uint64_t total = 0;
  for (const Finding& finding : list_) total += finding.severity == severity ? finding.count : 0;
  return total;
}

uint64_t Findings::Count(const Rule& rule) const {
  uint64_t total = 0;
  for (const Finding& finding : list_) total += finding.rule == &rule ? finding.count : 0;
  return total;
}

}  // namespace profvet

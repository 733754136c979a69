// profvet check: tests every invariant of any profile or trace.

#include <algorithm>
#include <iterator>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/comparison_report.h"
#include "debugtools/merge_inputs.h"
#include "debugtools/reports.h"
#include "debugtools/rule_tables.h"
#include "debugtools/terminal.h"
#include "ops/family.h"
#include "ops/merge.h"

namespace profvet::check_command {
namespace {

constexpr Option kFailOnOption{"fail-on", "LEVEL",
                               "Exit with 1 on an `error` (default) or also on a `warning`"};
constexpr Option kAllowOption{"allow", "RULE", "Report this rule as a note (repeatable)"};
constexpr Option kAllOption{"all", "", "Go on past ten findings or functions of each kind"};
constexpr Option kMaxStaleOption{
    "max-stale", "PERCENT",
    "With --binary: accept another build, unless a compiler would discard more of the counts"};

// Turns the findings of the allowed rules into notes.
Findings WithAllowances(const Findings& findings, const std::vector<const Rule*>& allowed) {
  Findings result(Findings::kUnlimited);
  for (Finding finding : findings.list()) {
    if (std::ranges::count(allowed, finding.rule) > 0) finding.severity = Severity::kNote;
    result.Add(std::move(finding));
  }
  return result;
}

Result<std::optional<double>> StaleLimit(const Arguments& arguments) {
  const std::optional<std::string> limit = arguments.Value(kMaxStaleOption);
  if (!limit) return std::optional<double>();
  if (!arguments.Has(kBinaryOption)) return Finding(kUsage, "--max-stale needs --binary");
  ASSIGN_OR_RETURN(const double percent, ops::ParsePercent("--max-stale", *limit));
  return std::optional(percent);
}

Result<int> RunCheck(const Arguments& arguments) {
  std::vector<const Rule*> allowed;
  for (const std::string& name : arguments.Values(kAllowOption)) {
    if (allowed.emplace_back(FindRule(name)) != nullptr) continue;
    Finding unknown(kUsage, "--allow: there is no rule " + Quoted(name));
    unknown.remedy = "`profvet rules` lists the rules.";
    return unknown;
  }
  ASSIGN_OR_RETURN(const size_t fail_on, arguments.Choice(kFailOnOption, {"error", "warning"}));
  ASSIGN_OR_RETURN(const std::optional<double> most_stale, StaleLimit(arguments));
  ASSIGN_OR_RETURN(const unsigned threads, ThreadCount(arguments));
  ASSIGN_OR_RETURN(const ops::SortedFiles files, ops::SortByFamily(arguments.Paths()));

  const size_t most_listed = arguments.Flag(kAllOption) ? Findings::kUnlimited : 10;
  Findings all(most_listed);
  std::vector<ops::Comparison> comparisons;
  const auto keep = [&](ops::Comparison it) { comparisons.push_back(std::move(it)); };
  for (const Finding& finding : files.warnings.list()) all.Add(finding);
  for (const Finding& finding : files.unclaimed) all.Add(finding);
  for (const auto& [family, paths] : files.groups) {
    Progress progress("checking", paths.size());
    const auto advance = [&progress] { progress.Advance(); };
    RETURN_IF_ERROR(
        family->check({paths, arguments.Values(kBinaryOption), threads, advance, keep}, all));
  }
  if (most_stale) {
    std::ranges::copy(ops::ApplyStaleLimit(comparisons, *most_stale, all),
                      std::back_inserter(allowed));
  }
  const Findings findings = WithAllowances(all, allowed);

  const uint64_t errors = findings.Count(Severity::kError);
  const uint64_t warnings = findings.Count(Severity::kWarning);
  if (arguments.Flag(kJsonOption)) {
    Json document = {{"version", 1},
                     {"files", files.total},
                     {"errors", errors},
                     {"warnings", warnings},
                     {"notes", findings.Count(Severity::kNote)},
                     {"findings", ToJson(findings)}};
    if (arguments.Has(kBinaryOption)) document["comparisons"] = Json::array();
    for (const ops::Comparison& comparison : comparisons) {
      document["comparisons"].push_back(ToJson(comparison, most_listed));
    }
    Print(JsonDocument(document));
  } else {
    std::vector<Finding> worst_first;
    for (const Severity severity : {Severity::kError, Severity::kWarning, Severity::kNote}) {
      std::ranges::copy_if(findings.list(), std::back_inserter(worst_first),
                           [&](const Finding& finding) { return finding.severity == severity; });
    }
    PrintFindings(worst_first, stdout);
    for (const ops::Comparison& comparison : comparisons) {
      Print(DescribeComparison(comparison, most_listed));
    }
    Print(
        absl::StrCat("checked ", Plural(files.total, "file"), ": ", CountFindings(findings), "\n"));
  }
  if (findings.Count(kIoError) + findings.Count(kOutOfResources) > 0) return kExitFailed;
  return errors > 0 || (fail_on == 1 && warnings > 0) ? kExitFindings : kExitClean;
}

const Registration kCheckCommand({
    .name = "check",
    .usage = "[options] PATH...",
    .summary = "Test every invariant of profiles and traces",
    .details =
        R"(Folders are searched. Files that are checked together are also compared with each other.
With --binary, each function is compared, and the share of stale counts is given.
Exits with 0 if there is no error, 1 if there is one, and 2 if the check could not be done.

Examples:
  profvet check profiles/
  profvet check --binary ./tests default.profraw
  profvet check --binary ./server --max-stale=5 server.profdata
  profvet check --fail-on=warning --allow empty-file --json profiles/
)",
    .options = {kBinaryOption, kMaxStaleOption, kFailOnOption, kAllowOption, kAllOption,
                kJsonOption, kThreadsOption},
    .run = RunCheck,
});

}  // namespace
}  // namespace profvet::check_command

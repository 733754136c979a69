// profvet cov diff: the lines that one profile covers and another does not.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "coverage/covered_lines.h"
#include "debugtools/command.h"
#include "debugtools/cov_files.h"
#include "debugtools/cov_inputs.h"
#include "debugtools/merge_inputs.h"
#include "debugtools/reports.h"
#include "debugtools/terminal.h"

namespace profvet::cov_diff_command {
namespace {

constexpr Option kProgramOption = kBinaryOption.WithHelp("The same as --object");

Result<coverage::LineSet> LinesCoveredBy(const Arguments& arguments, const std::string& path,
                                         const std::vector<std::string>& programs,
                                         const std::vector<coverage::CoverageMap>& maps,
                                         Findings& findings) {
  ASSIGN_OR_RETURN(const auto counts, ReadCovProfile(arguments, {path}, programs));
  ASSIGN_OR_RETURN(const unsigned threads, ThreadCount(arguments));
  Findings own;
  const coverage::Coverage coverage = coverage::Join(maps, counts, own);
  coverage::Report report{.coverage = coverage};
  RETURN_IF_ERROR(ChooseCovFiles(arguments, arguments.Values(kCovSourcesOption), report, own));
  for (Finding finding : own.list()) {
    absl::StrAppend(&finding.message, " (with ", path, ")");
    findings.Add(std::move(finding));
  }
  coverage::LineSet lines = coverage::CoveredLines(coverage, threads);
  std::ranges::sort(report.files);
  std::erase_if(lines, [&](const coverage::FileLines& file) {
    return !std::ranges::binary_search(report.files, *coverage.FindFile(file.path));
  });
  return lines;
}

Json SideJson(const std::string& profile, const coverage::LineSet& only) {
  Json files = Json::array();
  for (const auto& [path, lines] : only) files.push_back({{"file", path}, {"lines", lines}});
  return {{"profile", profile}, {"lines", coverage::CountLines(only)}, {"files", files}};
}

void PrintSide(const std::string& profile, const coverage::LineSet& only) {
  if (only.empty()) return;
  Print(absl::StrCat(Plural(coverage::CountLines(only), "line"), " covered only by ",
                     Printable(profile), ":\n"));
  for (const auto& [path, lines] : only) {
    Print(absl::StrCat("  ", Printable(path), ":", coverage::DescribeLines(lines), "\n"));
  }
}

Result<int> RunCovDiff(const Arguments& arguments) {
  const std::vector<std::string> paths = arguments.Paths();
  if (paths.size() < 2) return Finding(kUsage, "cov diff takes two profiles or folders");
  std::vector<std::string> programs(paths.begin(), paths.end() - 2);
  for (const Option& option : {kCovObjectOption, kProgramOption}) {
    std::ranges::move(arguments.Values(option), std::back_inserter(programs));
  }
  const std::string& left = paths[paths.size() - 2];
  const std::string& right = paths.back();
  Findings findings;
  ASSIGN_OR_RETURN(const auto maps, ReadCovPrograms(arguments, programs, findings));
  ASSIGN_OR_RETURN(const auto in_left, LinesCoveredBy(arguments, left, programs, maps, findings));
  ASSIGN_OR_RETURN(const auto in_right, LinesCoveredBy(arguments, right, programs, maps, findings));
  const coverage::LineSet only_left = coverage::Without(in_left, in_right);
  const coverage::LineSet only_right = coverage::Without(in_right, in_left);
  const bool equal = only_left.empty() && only_right.empty();
  if (arguments.Flag(kJsonOption)) {
    Print(JsonDocument({{"version", 1},
                        {"equal", equal},
                        {"only_left", SideJson(left, only_left)},
                        {"only_right", SideJson(right, only_right)},
                        {"findings", ToJson(findings)}}));
  } else {
    PrintFindings(findings.list());
    PrintSide(left, only_left);
    PrintSide(right, only_right);
    if (equal) Say("both cover the same " + Plural(coverage::CountLines(in_left), "line"));
  }
  return equal ? kExitClean : kExitFindings;
}

const Registration kCovDiffCommand({
    .name = "cov diff",
    .usage = "[options] PROGRAM... A B",
    .summary = "List the source lines that only one of two profiles covers",
    .details =
        R"(A and B are raw, indexed or text profiles of the same programs, or folders of them.
Exits with 0 if both cover the same lines, 1 if not, and 2 if a file cannot be read.

Examples:
  profvet cov diff ./tests monday/ tuesday/
  profvet cov diff --json --sources=src --object=./tests a.profdata b.profdata
)",
    .options = WithCovInputOptions({kJsonOption,
                                    Reads({kCovSourcesOption.name, "PATH",
                                           "Only this file or folder (repeatable)"}),
                                    kCovIgnoreOption, kCovEquivalenceOption, kProgramOption}),
    .run = RunCovDiff,
});

}  // namespace
}  // namespace profvet::cov_diff_command

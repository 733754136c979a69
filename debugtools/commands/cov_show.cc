// profvet cov show: source files with their counts.

#include <sys/stat.h>

#include <ctime>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/lines.h"
#include "base/rules.h"
#include "coverage/annotate.h"
#include "coverage/html/html.h"
#include "debugtools/command.h"
#include "debugtools/cov_functions.h"
#include "debugtools/cov_job.h"
#include "debugtools/cov_names.h"

namespace profvet::cov_show_command {
namespace {

constexpr Option kFormatOption{"format", "FORMAT", "`text` (default) or `html`"};
constexpr Option kFolderOption =
    Writes({"output-dir", "DIR", "Write an index and a page for each file here", "o"});
constexpr Option kLineCountsOption{"show-line-counts", "", "The count of each line (default)"};
constexpr Option kRegionsOption{"show-regions", "", "The counts of regions instead"};
constexpr Option kLinesOrRegionsOption{"show-line-counts-or-regions", "", "Both"};
constexpr Option kBranchesOption{"show-branches", "HOW", "Each branch, by `count` or `percent`"};
constexpr Option kMcdcOption{"show-mcdc", "", "Each MC/DC decision, with its test vectors"};
constexpr Option kExpansionsOption{"show-expansions", "", "Each macro where it is used"};
constexpr Option kInstantiationsOption{"show-instantiations", "",
                                       "Each instantiation of a template (default)"};
constexpr Option kBinaryCountsOption{"binary-counters", "", "Show any count above 0 as 1"};
constexpr Option kTitleOption{"project-title", "TEXT", "The title of each page"};
constexpr Option kCreatedOption{"show-created-time", "",
                                "The time of the profile on each page (default)"};
constexpr Option kFolderIndexesOption{"show-directory-coverage", "",
                                      "HTML: no effect, since the index always has folders"};
constexpr Option kTabSizeOption{"tab-size", "N", "HTML: the width of a tab (default: 2)"};
constexpr Option kWatermarkOption{"coverage-watermark", "HIGH,LOW",
                                  "HTML: the percentages for green and yellow (default: 100,80)"};

std::string TimeOfFile(const std::string& path) {
  struct stat info{};
  std::tm local{};
  char text[32];
  if (stat(path.c_str(), &info) != 0 || localtime_r(&info.st_mtime, &local) == nullptr) return "";
  return {text, strftime(text, sizeof text, "%Y-%m-%d %H:%M", &local)};
}

Status ParseWatermarks(const std::string& value, coverage::Style& style) {
  const std::pair<std::string, std::string> marks = absl::StrSplit(value, absl::MaxSplits(',', 1));
  if (absl::SimpleAtod(marks.first, &style.high_watermark) &&
      absl::SimpleAtod(marks.second, &style.low_watermark) && style.low_watermark >= 0 &&
      style.low_watermark < style.high_watermark && style.high_watermark <= 100) {
    return {};
  }
  return Finding(
      kUsage, "--coverage-watermark takes two percentages, the higher first, not " + Quoted(value));
}

Status ParseShowStyle(const Arguments& arguments, coverage::Style& style) {
  constexpr uint32_t kWidestTab = 64;
  const auto unless_off = [&](const Option& it) {
    return !arguments.Has(it) || arguments.Flag(it);
  };
  const bool both = arguments.Flag(kLinesOrRegionsOption);
  style.region_counts = both || arguments.Flag(kRegionsOption);
  style.line_counts = both || !style.region_counts || arguments.Has(kLineCountsOption);
  style.expansions = arguments.Flag(kExpansionsOption);
  style.instantiations = unless_off(kInstantiationsOption);
  style.decisions = arguments.Flag(kMcdcOption);
  style.binary_counts = arguments.Flag(kBinaryCountsOption);
  ASSIGN_OR_RETURN(const size_t how, arguments.Choice(kBranchesOption, {"count", "percent"}));
  if (arguments.Has(kBranchesOption)) {
    style.branches = how == 0 ? coverage::BranchStyle::kCount : coverage::BranchStyle::kPercent;
  }
  style.title = arguments.Value(kTitleOption).value_or("");
  if (const auto profile = arguments.Value(kCovProfileOption);
      profile && unless_off(kCreatedOption)) {
    style.created = TimeOfFile(*profile);
  }
  style.index_of_each_folder = arguments.Flag(kFolderIndexesOption);
  ASSIGN_OR_RETURN(style.tab_size, arguments.Number(kTabSizeOption, style.tab_size, kWidestTab));
  const std::optional<std::string> watermarks = arguments.Value(kWatermarkOption);
  return watermarks ? ParseWatermarks(*watermarks, style) : Status();
}

// Without a `folder`, both write to standard output.
Status ShowText(const coverage::Report& report, const std::string& folder, Findings& findings) {
  if (folder.empty()) {
    return WriteCovOutput("-", [&](auto& out) { return WriteAnnotated(report, out, findings); });
  }
  if (!report.style.index_of_each_folder) return WriteAnnotatedFolder(report, folder, findings);
  Finding finding(kUnsupported, "--show-directory-coverage is not supported for text");
  finding.remedy = "Add --format=html.";
  return finding;
}

Status ShowHtml(const coverage::Report& report, const std::string& folder, Findings& findings) {
  if (!folder.empty()) return WriteHtmlFolder(report, folder, findings);
  return WriteCovOutput("-", [&](auto& out) { return WriteHtmlPage(report, out, findings); });
}

Result<int> RunCovShow(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const size_t format, arguments.Choice(kFormatOption, {"text", "html"}));
  const std::string folder = arguments.Value(kFolderOption).value_or("");
  const auto show = [&](coverage::Report& report, Findings& findings) {
    RETURN_IF_ERROR(ParseShowStyle(arguments, report.style));
    RETURN_IF_ERROR(ChooseCovFunctions(arguments, report));
    RETURN_IF_ERROR(DemangleCovNames(arguments, report));
    return (format == 0 ? ShowText : ShowHtml)(report, folder, findings);
  };
  return RunCovJob(arguments, folder.empty() ? "-" : folder, show);
}

const Registration kCovShowCommand({
    .name = "cov show",
    .usage = kCovUsage,
    .summary = "Show source files with their counts",
    .details =
        R"(Takes the options of `llvm-cov show`, and prints the same text. --format=html writes
web pages under the same names.

Examples:
  profvet cov show --instr-profile=default.profraw ./tests src/parser.cc
  profvet cov show --show-branches=count --name=Parse --demangle --instr-profile=profiles/ ./tests
  profvet cov show --format=html --output-dir=report --instr-profile=profiles/ ./tests
)",
    .options = WithCovOptions(WithCovTableOptions(WithCovFunctionOptions(
        {kFormatOption, kFolderOption, kLineCountsOption, kRegionsOption, kLinesOrRegionsOption,
         kBranchesOption, kMcdcOption, kExpansionsOption, kInstantiationsOption,
         kBinaryCountsOption, kTitleOption, kCreatedOption, kFolderIndexesOption, kTabSizeOption,
         kWatermarkOption}))),
    .run = RunCovShow,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet::cov_show_command

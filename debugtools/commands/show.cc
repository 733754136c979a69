// profvet show: a profile's summary and functions.

#include <algorithm>

#include "absl/strings/str_split.h"
#include "base/cutoffs.h"
#include "base/lines.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/text_output.h"
#include "instr/read.h"
#include "instr/report.h"

namespace profvet {
namespace {

Result<std::vector<uint64_t>> ShowCutoffs(const Arguments& arguments) {
  std::vector<uint64_t> cutoffs;
  for (const std::string& list : arguments.Values("detailed-summary-cutoffs")) {
    for (const absl::string_view item : absl::StrSplit(list, ',')) {
      cutoffs.push_back(ParseAnyRadix(item).value_or(kCutoffScale));
      if (cutoffs.back() >= kCutoffScale) {
        return Finding(kUsage, "a cutoff is a number below 1000000, not " + Quoted(item));
      }
    }
  }
  std::ranges::sort(cutoffs);
  return cutoffs;
}

Result<instr::ReportOptions> ShowOptions(const Arguments& arguments) {
  instr::ReportOptions options{
      .all_functions = arguments.Flag("all-functions"),
      .function = arguments.Value("function").value_or(""),
      .context_sensitive = arguments.Flag("showcs"),
      .counts = arguments.Flag("counts"),
      .values = {arguments.Flag("ic-targets"), arguments.Flag("memop-sizes"),
                 arguments.Flag("show-vtables")},
      .hot_functions = arguments.Flag("hot-func-list"),
      .list_below_cutoff = arguments.Flag("list-below-cutoff"),
      .covered = arguments.Flag("covered"),
      .text = arguments.Flag("text"),
      .detailed_summary = arguments.Flag("detailed-summary"),
      .binary_ids = arguments.Flag("binary-ids"),
      .version = arguments.Flag("profile-version"),
      .traces = arguments.Flag("temporal-profile-traces")};
  ASSIGN_OR_RETURN(options.top, arguments.Number("topn", 0));
  ASSIGN_OR_RETURN(options.value_cutoff, arguments.Number("value-cutoff", 0));
  ASSIGN_OR_RETURN(options.cutoffs, ShowCutoffs(arguments));
  RETURN_IF_ERROR(arguments.Choice("show-format", {"text"}).status());
  return options;
}

Result<int> RunShow(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const instr::ReportOptions options, ShowOptions(arguments));
  const std::vector<std::string> paths = arguments.Paths();
  if (paths.size() != 1) return Finding(kUsage, "show takes one profile");
  const Result<instr::Profile> profile = instr::ReadProfileFile(paths[0]);
  if (!profile.ok()) {
    Finding finding = profile.finding();
    finding.severity = Severity::kError;  // Even an empty file, which merge only warns of.
    return finding;
  }
  RETURN_IF_ERROR(
      WriteTextOutput(arguments.Value("output").value_or("-"), instr::Report(*profile, options)));
  return kExitClean;
}

const Registration kShowCommand({
    .name = "show",
    .usage = "[options] FILE",
    .summary = "Print an instrumentation profile, as llvm-profdata does",
    .details = "Examples:\n"
               "  profvet show --topn=10 app.profdata\n"
               "  profvet show --function=parse --counts --ic-targets run.profraw\n",
    .options =
        {
            {"output", "FILE", "Write here (default: standard output)", "o"},
            {"all-functions", "", "Show every function"},
            {"function", "TEXT", "Show the functions whose name contains TEXT"},
            {"counts", "", "Show their counters"},
            {"ic-targets", "", "Show their indirect call targets"},
            {"memop-sizes", "", "Show the sizes of their memory operations"},
            {"show-vtables", "", "Show their vtable targets"},
            {"text", "", "Print them in the text format, and nothing else"},
            {"showcs", "", "Show the context-sensitive records instead"},
            {"covered", "", "List the functions that ran, and nothing else"},
            {"topn", "N", "List the N functions with the largest counters"},
            {"hot-func-list", "", "List the hot functions"},
            {"value-cutoff", "N", "Leave out functions whose counters are all below N"},
            {"list-below-cutoff", "", "List only those functions"},
            {"detailed-summary", "", "Show how many counters hold each share of the counts"},
            {"detailed-summary-cutoffs", "LIST", "Those shares, in millionths"},
            {"binary-ids", "", "Show the build IDs"},
            {"profile-version", "", "Show the format version"},
            {"temporal-profile-traces", "", "Show the temporal traces"},
            {"show-format", "FORMAT", "`text`, the only one for these profiles"},
            {"instr", "", "Show an instrumentation profile (the default)"},
        },
    .run = RunShow,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet

// profvet show: a profile's summary and functions.

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/cutoffs.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/stand_in.h"
#include "debugtools/text_output.h"
#include "instr/correlate/restore.h"
#include "instr/io/read.h"
#include "instr/io/report.h"
#include "instr/io/sections.h"
#include "os/input_file.h"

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

// What `show --debug-info` says of a program when it is given no profile.
Result<std::string> ShowDebugInfo(const correlate::Program& program, const Arguments& arguments) {
  std::string text;
  if (arguments.Flag("show-prof-sym-list")) {
    Cursor section(program.names);
    std::vector<instr::Name> names = instr::ReadNames(section);
    RETURN_IF_ERROR(section.status());
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    for (const instr::Name& name : names) text += Printable(name.text()) + "\n";
  }
  if (arguments.Flag("detailed-summary")) {
    text += absl::StrFormat("Counters section size: 0x%x bytes\n", program.counters.size);
  }
  return text +
         absl::StrFormat("Found %d functions\n", program.Probes(format::kNewestRawVersion).size());
}

Result<instr::Profile> ProfileToShow(const std::string& path,
                                     const std::vector<correlate::Program>& programs) {
  ASSIGN_OR_RETURN(std::string file, ReadFile(path));
  if (!programs.empty()) {
    ASSIGN_OR_RETURN(file, correlate::Restore(file, programs).In(path));
  }
  return instr::ReadProfile(file).In(path);
}

Result<std::string> ShowText(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const instr::ReportOptions options, ShowOptions(arguments));
  ASSIGN_OR_RETURN(const std::vector<correlate::Program> programs, CorrelatedPrograms(arguments));
  const std::vector<std::string> paths = arguments.Paths();
  if (paths.empty() && programs.size() == 1 && arguments.Has("debug-info")) {
    return ShowDebugInfo(programs[0], arguments);
  }
  if (paths.size() != 1) return Finding(kUsage, "show takes one profile");
  if (arguments.Flag("show-prof-sym-list")) {
    return Finding(kUsage, "--show-prof-sym-list needs --sample, or --debug-info and no profile");
  }
  const Result<instr::Profile> profile = ProfileToShow(paths[0], programs);
  if (!profile.ok()) return AsFatal(profile.finding());
  return instr::Report(*profile, options);
}

Result<int> RunShow(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::string text, ShowText(arguments));
  RETURN_IF_ERROR(WriteTextOutput(arguments.Value("output").value_or("-"), text));
  return kExitClean;
}

const Registration kShowCommand({
    .name = "show",
    .usage = "[options] FILE",
    .summary = "Print an instrumentation profile, as llvm-profdata does",
    .details = "Examples:\n"
               "  profvet show --topn=10 app.profdata\n"
               "  profvet show --function=parse --counts --ic-targets run.profraw\n",
    .options = WithRefusals(
        WithCorrelationOptions({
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
            {"show-prof-sym-list", "", "With --debug-info and no profile: list the functions"},
        }),
        {{kOnlyForSamples, {"json", "show-sec-info-only"}},
         {kOnlyForMemProf, {"memory", "profiled-binary"}}}),
    .run = RunShow,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet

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
#include "debugtools/terminal.h"
#include "debugtools/text_output.h"
#include "instr/correlate/restore.h"
#include "instr/correlate/yaml.h"
#include "instr/io/read.h"
#include "instr/io/report.h"
#include "instr/io/sections.h"
#include "os/input_file.h"

namespace profvet::show_command {
namespace {

constexpr Option kAllFunctionsOption{"all-functions", "", "Show every function"};
constexpr Option kFunctionOption{"function", "TEXT", "Show the functions whose name contains TEXT"};
constexpr Option kCountsOption{"counts", "", "Show their counters"};
constexpr Option kIcTargetsOption{"ic-targets", "", "Show their indirect call targets"};
constexpr Option kMemopSizesOption{"memop-sizes", "", "Show the sizes of their memory operations"};
constexpr Option kShowVtablesOption{"show-vtables", "", "Show their vtable targets"};
constexpr Option kTextOption{"text", "", "Print them in the text format, and nothing else"};
constexpr Option kShowCsOption{"showcs", "", "Show the context-sensitive records instead"};
constexpr Option kCoveredOption{"covered", "", "List the functions that ran, and nothing else"};
constexpr Option kTopNOption{"topn", "N", "List the N functions with the largest counters"};
constexpr Option kHotFuncListOption{"hot-func-list", "", "List the hot functions"};
constexpr Option kValueCutoffOption{"value-cutoff", "N",
                                    "Leave out functions whose counters are all below N"};
constexpr Option kListBelowCutoffOption{"list-below-cutoff", "", "List only those functions"};
constexpr Option kDetailedSummaryOption{"detailed-summary", "",
                                        "Show how many counters hold each share of the counts"};
constexpr Option kCutoffsOption{"detailed-summary-cutoffs", "LIST", "Those shares, in millionths"};
constexpr Option kBinaryIdsOption{"binary-ids", "", "Show the build IDs"};
constexpr Option kProfileVersionOption{"profile-version", "", "Show the format version"};
constexpr Option kTracesOption{"temporal-profile-traces", "", "Show the temporal traces"};
constexpr Option kShowFormatOption{"show-format", "FORMAT",
                                   "`text`, or `yaml` with --debug-info and no profile"};
constexpr Option kSymbolsOption{"show-prof-sym-list", "",
                                "With --debug-info and no profile: list the functions"};

Result<std::vector<uint64_t>> ShowCutoffs(const Arguments& arguments) {
  std::vector<uint64_t> cutoffs;
  for (const std::string& list : arguments.Values(kCutoffsOption)) {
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
      .all_functions = arguments.Flag(kAllFunctionsOption),
      .function = arguments.Value(kFunctionOption).value_or(""),
      .context_sensitive = arguments.Flag(kShowCsOption),
      .counts = arguments.Flag(kCountsOption),
      .values = {arguments.Flag(kIcTargetsOption), arguments.Flag(kMemopSizesOption),
                 arguments.Flag(kShowVtablesOption)},
      .hot_functions = arguments.Flag(kHotFuncListOption),
      .list_below_cutoff = arguments.Flag(kListBelowCutoffOption),
      .covered = arguments.Flag(kCoveredOption),
      .text = arguments.Flag(kTextOption),
      .detailed_summary = arguments.Flag(kDetailedSummaryOption),
      .binary_ids = arguments.Flag(kBinaryIdsOption),
      .version = arguments.Flag(kProfileVersionOption),
      .traces = arguments.Flag(kTracesOption)};
  ASSIGN_OR_RETURN(options.top, arguments.Number(kTopNOption, 0));
  ASSIGN_OR_RETURN(options.value_cutoff, arguments.Number(kValueCutoffOption, 0));
  ASSIGN_OR_RETURN(options.cutoffs, ShowCutoffs(arguments));
  return options;
}

// What `show --debug-info` says of a program when it is given no profile.
Result<std::string> ShowDebugInfo(const correlate::Program& program, const Arguments& arguments) {
  std::string text;
  if (arguments.Flag(kSymbolsOption)) {
    Cursor section(program.names);
    std::vector<instr::Name> names = instr::ReadNames(section);
    RETURN_IF_ERROR(section.status());
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    for (const instr::Name& name : names) text += Printable(name.text()) + "\n";
  }
  if (arguments.Flag(kDetailedSummaryOption)) {
    text += absl::StrFormat("Counters section size: 0x%x bytes\n", program.module.counters.size);
  }
  return text + absl::StrFormat("Found %d functions\n",
                                program.Functions(format::kNewestRawVersion).size());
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
  ASSIGN_OR_RETURN(const size_t yaml, arguments.Choice(kShowFormatOption, {"text", "yaml"}));
  const std::vector<std::string> paths = arguments.Paths();
  if (paths.empty() && programs.size() == 1 && arguments.Has(kDebugInfoOption)) {
    return yaml != 0 ? correlate::DebugRecordsAsYaml(programs[0])
                     : ShowDebugInfo(programs[0], arguments);
  }
  if (yaml != 0) return Finding(kUsage, "--show-format=yaml needs one --debug-info and no profile");
  if (paths.size() != 1) return Finding(kUsage, "show takes one profile");
  if (arguments.Flag(kSymbolsOption)) {
    Say("--show-prof-sym-list has no effect: it needs --sample, or --debug-info and no profile");
  }
  const Result<instr::Profile> profile = ProfileToShow(paths[0], programs);
  if (!profile.ok()) return AsFatal(profile.finding());
  return instr::Report(*profile, options);
}

Result<int> RunShow(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::string text, ShowText(arguments));
  RETURN_IF_ERROR(WriteTextOutput(arguments.Value(kOutputOption).value_or("-"), text));
  return kExitClean;
}

const Registration kShowCommand({
    .name = "show",
    .usage = "[options] FILE",
    .summary = "Print an instrumentation profile, as llvm-profdata does",
    .details = "Examples:\n"
               "  profvet show --topn=10 app.profdata\n"
               "  profvet show --function=parse --counts --ic-targets run.profraw\n",
    .options = WithCorrelationOptions({kOutputOption,
                                       kAllFunctionsOption,
                                       kFunctionOption,
                                       kCountsOption,
                                       kIcTargetsOption,
                                       kMemopSizesOption,
                                       kShowVtablesOption,
                                       kTextOption,
                                       kShowCsOption,
                                       kCoveredOption,
                                       kTopNOption,
                                       kHotFuncListOption,
                                       kValueCutoffOption,
                                       kListBelowCutoffOption,
                                       kDetailedSummaryOption,
                                       kCutoffsOption,
                                       kBinaryIdsOption,
                                       kProfileVersionOption,
                                       kTracesOption,
                                       kShowFormatOption,
                                       {"instr", "",
                                        "Show an instrumentation profile (the default)"},
                                       kSymbolsOption}),
    .run = RunShow,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet::show_command

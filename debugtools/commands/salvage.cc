// profvet salvage: recovers what damaged files still hold.

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/merge_inputs.h"
#include "debugtools/reports.h"
#include "debugtools/stand_in.h"
#include "debugtools/terminal.h"
#include "ops/family.h"
#include "ops/instrumentation.h"
#include "os/input_file.h"
#include "program/libraries.h"

namespace profvet::salvage_command {
namespace {

constexpr Option kSiblingOption =
    Reads({"sibling", "PATH", "Take lost names and records, but no counts, from here"});

void PrintSalvageReport(const SalvageReport& report, const std::string& output, bool json) {
  uint64_t recovered = 0;
  uint64_t lost = 0;
  uint64_t unknown = 0;
  Json files = Json::array();
  for (const SalvagedFile& file : report.files) {
    recovered += file.recovered;
    lost += file.lost.value_or(0);
    unknown += file.lost ? 0 : 1;
    files.push_back(ToJson(file));
  }
  if (json) {
    Print(JsonDocument({{"version", 1},
                        {"output", report.wrote_output ? Json(output) : Json()},
                        {"unit", std::string(report.unit)},
                        {"recovered", recovered},
                        {"lost", lost},
                        {"files_with_unknown_loss", unknown},
                        {"summary", report.summary},
                        {"files", files},
                        {"findings", ToJson(report.findings)}}));
    return;
  }
  PrintFindings(report.findings.list());
  Print(DescribeDamagedFiles(report));
  Print(absl::StrCat(
      report.wrote_output ? "wrote " + Printable(output) : "wrote nothing", ": recovered ",
      Plural(recovered, report.unit), " from ", Plural(report.files.size(), "file"), ", lost ",
      lost, unknown > 0 ? " and an unknown number in " + Plural(unknown, "file") : "", "\n"));
  if (!report.summary.empty()) Print(Printable(report.summary) + "\n");
}

Result<SalvageReport> SalvageWithProgress(const ops::Family& family, ops::SalvageRequest request) {
  Progress progress("salvaging", 2 * request.paths.size());
  request.on_file = [&progress] { progress.Advance(); };
  return family.salvage(request);
}

Result<int> RunSalvage(const Arguments& arguments) {
  ops::SalvageRequest request{.output = arguments.Value(kOutputOption).value_or("-"),
                              .binaries = arguments.Values(kBinaryOption),
                              .siblings = arguments.Values(kSiblingOption)};
  if (request.output == "-") return Finding(kUsage, "salvage needs an output file: -o FILE");
  ASSIGN_OR_RETURN(request.threads, ThreadCount(arguments));
  ASSIGN_OR_RETURN(const ops::SortedFiles files, ops::SortByFamily(arguments.Paths()));
  ASSIGN_OR_RETURN(const ops::SortedFiles::Group group, ops::OnlyGroup(files));
  if (group.family->salvage == nullptr) return ops::DoesNotApply("salvage", *group.family);
  request.paths = group.paths;
  if (group.family == &ops::kInstrFamily) {
    ASSIGN_OR_RETURN(const auto modules, program::LoadModules(request.binaries));
    ASSIGN_OR_RETURN(request.correlator, CorrelatorOf(arguments, modules));
  }

  ASSIGN_OR_RETURN(SalvageReport report, SalvageWithProgress(*group.family, request));
  for (const Finding& finding : files.warnings.list()) report.findings.Add(finding);
  for (const std::string& sibling : request.siblings) {
    RETURN_IF_ERROR(ListFiles(sibling, &report.findings).status());
  }
  for (const Finding& finding : files.unclaimed) {
    report.findings.Add(finding);
    report.files.push_back({.path = finding.file, .state = SalvagedFile::State::kLost});
  }
  PrintSalvageReport(report, request.output, arguments.Flag(kJsonOption));
  return report.wrote_output ? kExitClean : kExitFindings;
}

const Registration kSalvageCommand({
    .name = "salvage",
    .usage = "[options] -o OUT PATH...",
    .summary = "Recover what damaged files still hold",
    .details =
        R"(Nothing is guessed, and the inputs are not changed. Intact inputs are included whole.
Exits with 0 if OUT was written, 1 if nothing could be recovered, and 2 on any other failure.
To fail when too much is lost, use `profvet merge --salvage --max-loss=PERCENT`.

Examples:
  profvet salvage -o all.profdata profiles/
  profvet salvage -o one.profdata --binary ./tests cut.profraw
  profvet salvage -o one.profdata --sibling intact.profraw cut.profraw
)",
    .options = WithCorrelatorOptions({kOutputOption.WithHelp("Write here"), kBinaryOption,
                                      kSiblingOption, kJsonOption, kThreadsOption}),
    .run = RunSalvage,
});

}  // namespace
}  // namespace profvet::salvage_command

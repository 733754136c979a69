// profvet cov report: coverage as a table.

#include "base/rules.h"
#include "coverage/tables.h"
#include "debugtools/command.h"
#include "debugtools/cov_job.h"
#include "debugtools/cov_names.h"

namespace profvet::cov_report_command {
namespace {

constexpr Option kFormatOption{"format", "FORMAT", "Only `text`"};
constexpr Option kFunctionsOption{"show-functions", "", "A row for each function of each SOURCE"};

Result<int> RunCovReport(const Arguments& arguments) {
  RETURN_IF_ERROR(arguments.Choice(kFormatOption, {"text"}).status());
  const bool functions = arguments.Flag(kFunctionsOption);
  if (functions && !NamesCovSources(arguments)) {
    return Finding(kUsage, "--show-functions needs source files or folders after the program");
  }
  const std::string output = arguments.Value(kOutputOption).value_or("-");
  return RunCovJob(arguments, output, [&](coverage::Report& report, Findings&) {
    if (functions) RETURN_IF_ERROR(DemangleCovNames(arguments, report));
    return WriteCovOutput(output, [&](coverage::TextBuffer& out) {
      (functions ? coverage::WriteFunctionTables : coverage::WriteFileTable)(report, out);
      return Status();
    });
  });
}

const Registration kCovReportCommand({
    .name = "cov report",
    .usage = kCovUsage,
    .summary = "Print a table of source coverage",
    .details = R"(Takes the options of `llvm-cov report`, and prints the same table.

Examples:
  profvet cov report --instr-profile=default.profraw ./tests
  profvet cov report --show-functions --demangle --instr-profile=profiles/ ./tests src/parser.cc
)",
    .options = WithCovOptions(WithCovTableOptions({kFunctionsOption, kOutputOption,
                                                   kFormatOption})),
    .run = RunCovReport,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet::cov_report_command

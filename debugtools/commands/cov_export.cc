// profvet cov export: coverage as JSON or lcov.

#include "coverage/export.h"
#include "debugtools/command.h"
#include "debugtools/cov_job.h"

namespace profvet::cov_export_command {
namespace {

constexpr Option kFormatOption{"format", "FORMAT", "`text`, which is JSON (default), or `lcov`"};
constexpr Option kSummaryOnlyOption{"summary-only", "", "Only the summary of each file"};
constexpr Option kSkipFunctionsOption{"skip-functions", "", "Leave out the list of functions"};
constexpr Option kSkipExpansionsOption{"skip-expansions", "", "JSON: leave out the uses of macros"};
constexpr Option kSkipBranchesOption{"skip-branches", "", "lcov: leave out the branches"};
constexpr Option kUnifyOption{"unify-instantiations", "",
                              "lcov: add up the branches of instantiations (default)"};

Result<int> RunCovExport(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const size_t format, arguments.Choice(kFormatOption, {"text", "lcov", "json"}));
  const coverage::ExportOptions options{
      .details = !arguments.Flag(kSummaryOnlyOption),
      .functions = !arguments.Flag(kSkipFunctionsOption),
      .expansions = !arguments.Flag(kSkipExpansionsOption),
      .branches = !arguments.Flag(kSkipBranchesOption),
      .unify_instantiations = !arguments.Has(kUnifyOption) || arguments.Flag(kUnifyOption)};
  const std::string output = arguments.Value(kOutputOption).value_or("-");
  return RunCovJob(arguments, output, [&](coverage::Report& report, Findings&) {
    return WriteCovOutput(output, [&](coverage::TextBuffer& out) {
      (format == 1 ? coverage::WriteLcov : coverage::WriteJson)(report, options, out);
      return Status();
    });
  });
}

const Registration kCovExportCommand({
    .name = "cov export",
    .usage = kCovUsage,
    .summary = "Write source coverage as JSON or lcov",
    .details = R"(Takes the options of `llvm-cov export`, and writes the same bytes.

Examples:
  profvet cov export --format=lcov --instr-profile=profiles/ ./tests -o coverage.lcov
  profvet cov export --summary-only --instr-profile=all.profdata ./tests --object=libwork.so
)",
    .options = WithCovOptions({kFormatOption, kOutputOption, kSummaryOnlyOption,
                               kSkipFunctionsOption, kSkipExpansionsOption, kSkipBranchesOption,
                               kUnifyOption}),
    .run = RunCovExport,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet::cov_export_command

// profvet overlap: how alike two instrumentation profiles are.

#include "instr/io/overlap.h"

#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/stand_in.h"
#include "debugtools/terminal.h"
#include "debugtools/text_output.h"
#include "instr/io/read.h"
#include "instr/merge/merge.h"

namespace profvet::overlap_command {
namespace {

constexpr Option kFunctionOption{"function", "TEXT",
                                 "Also compare each function whose name contains TEXT"};
constexpr Option kValueCutoffOption{"value-cutoff", "N",
                                    "Also compare each function of TEST with a count of N or more"};
constexpr Option kCsOption{"cs", "", "Compare the context-sensitive records instead"};

Result<int> RunInstrOverlap(const Arguments& arguments) {
  const std::vector<std::string> paths = arguments.Paths();
  if (paths.size() != 2) return Finding(kUsage, "overlap takes two profiles: BASE and TEST");
  instr::OverlapOptions options{paths[0], paths[1], arguments.Flag(kCsOption),
                                arguments.Value(kFunctionOption).value_or("")};
  ASSIGN_OR_RETURN(options.value_cutoff,
                   arguments.Number(kValueCutoffOption, options.value_cutoff));
  const merge::Merged base = merge::Merge({merge::Input{paths[0]}});
  if (base.inputs[0].state != merge::InputOutcome::kMerged) {
    return AsFatal(base.inputs[0].findings.front());
  }
  PrintFindings(base.findings.list());
  const Result<instr::Profile> test = instr::ReadProfileFile(paths[1]);
  if (!test.ok()) return AsFatal(test.finding());
  RETURN_IF_ERROR(WriteTextOutput(arguments.Value(kOutputOption).value_or("-"),
                                  instr::OverlapReport(base.profile, *test, options)));
  return kExitClean;
}

const Registration kInstrOverlapCommand({
    .name = "overlap",
    .usage = "[options] BASE TEST",
    .summary = "Say how alike two instrumentation profiles are",
    .details = "100% means that the counts differ only in scale.\n\n"
               "Examples:\n"
               "  profvet overlap training.profdata production.profdata\n"
               "  profvet overlap --value-cutoff=100000 old.profdata new.profdata\n",
    .options =
        {
            kOutputOption,
            kFunctionOption,
            kValueCutoffOption,
            kCsOption,
            {"instr", "", "Compare instrumentation profiles (the default)"},
        },
    .run = RunInstrOverlap,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet::overlap_command

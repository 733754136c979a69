// profvet merge: load, combine, write.

#include "merge/merge.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "base/output_file.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/family.h"
#include "debugtools/merge_inputs.h"
#include "debugtools/terminal.h"
#include "debugtools/text_output.h"
#include "debugtools/vetting.h"
#include "format/releases.h"
#include "merge/encode.h"
#include "merge/rules.h"

namespace profvet {
namespace {

Result<merge::OutputFormat> MergeOutputFormat(const Arguments& arguments) {
  merge::OutputFormat output{.text = arguments.Flag("text")};
  if (!arguments.Has("llvm-version")) return output;
  ASSIGN_OR_RETURN(const uint64_t llvm, arguments.Number("llvm-version", 0));
  const format::Release* release = format::FindRelease(llvm);
  if (release == nullptr) {
    return Finding(kUsage, absl::StrCat("--llvm-version takes a release from ",
                                        std::begin(format::kReleases)->llvm, " to ",
                                        std::rbegin(format::kReleases)->llvm, ", not ", llvm));
  }
  output.indexed_version = release->indexed;
  return output;
}

// Every invalid input is listed; only warnings fold.
InputTally ReportMergeInputs(const std::vector<merge::InputOutcome>& outcomes) {
  InputTally tally;
  Findings warnings;
  std::vector<Finding> errors;
  for (const merge::InputOutcome& outcome : outcomes) {
    if (outcome.state == merge::InputOutcome::kInvalid) {
      ++tally.invalid;
      errors.insert(errors.end(), outcome.findings.begin(), outcome.findings.end());
      continue;
    }
    ++(outcome.state == merge::InputOutcome::kEmpty ? tally.empty : tally.merged);
    for (const Finding& finding : outcome.findings) warnings.Add(finding);
  }
  PrintFindings(warnings.list());
  PrintFindings(errors);
  return tally;
}

// Returns whether the output was written. If not, the bad inputs have been listed.
Result<bool> FinishMerge(const Arguments& arguments, FailureMode mode, const Vetting& vetting,
                         const merge::OutputFormat& output, check::VettedMerge& vetted) {
  merge::Merged& merged = vetted.merged;
  const Status vetting_status = ConcludeVetting(vetted, vetting);
  InputTally tally = ReportMergeInputs(merged.inputs);
  if (MergeFails(mode, tally)) {
    SayOutcome(mode, tally);
    return false;
  }
  RETURN_IF_ERROR(vetting_status);
  RETURN_IF_ERROR(merged.status);
  if (!arguments.Flag("keep-vtable-symbols")) merged.profile.vtable_names.clear();
  if (arguments.Flag("sparse")) instr::MakeSparse(merged.profile);
  const Result<std::string> file = merge::Encode(merged, output);
  PrintFindings(merged.findings.list());
  RETURN_IF_ERROR(file.status());
  const std::string path = arguments.Value("output").value_or("-");
  RETURN_IF_ERROR(output.text ? WriteTextOutput(path, *file) : WriteFile(path, *file));
  // What salvage could make nothing of was left out, though that is no failure.
  if (vetting.policy.salvage) tally.invalid += std::exchange(tally.empty, 0);
  SayOutcome(FailureMode::kWarn, tally);
  return true;
}

Result<int> RunMerge(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const FailureMode mode, ParseFailureMode(arguments));
  ASSIGN_OR_RETURN(const Vetting vetting, Vetting::Parse(arguments));
  ASSIGN_OR_RETURN(const merge::OutputFormat output, MergeOutputFormat(arguments));
  const std::string path = arguments.Value("output").value_or("-");
  if (path == "-" && !output.text && isatty(STDOUT_FILENO) != 0) {
    return Finding(kUsage, "will not write a binary profile to a terminal; give -o FILE or --text");
  }
  const std::optional<std::string> report = arguments.Value("report");
  if (report == path) return Finding(kUsage, "the report and the output need different files");
  merge::Options options{.keep_huge_counters = mode == FailureMode::kWarn};
  ASSIGN_OR_RETURN(options.threads, ThreadCount(arguments));
  ASSIGN_OR_RETURN(const std::vector<WeightedInput> files, GatherInputs(arguments));

  ASSIGN_OR_RETURN(check::VettedMerge vetted, VetAndMerge(files, vetting, options));
  const Result<bool> written = FinishMerge(arguments, mode, vetting, output, vetted);
  const bool ok = written.ok() && *written;
  if (report) {
    RETURN_IF_ERROR(WriteFile(
        *report,
        MergeReport(files, vetted, ok ? std::optional(path) : std::nullopt, written.status())));
  }
  RETURN_IF_ERROR(written.status());
  return ok ? kExitClean : kExitFindings;
}

const RuleRegistration kMergeRuleTable({"Merging instrumentation profiles", merge::kMergeRules});

const Registration kMergeCommand({
    .name = "merge",
    .usage = "[options] PATH...",
    .summary = "Merge instrumentation profiles of any LLVM release",
    .details =
        "Inputs are raw, indexed or text profiles, or folders of them. Without "
        "--llvm-version, the\n"
        "output has the version that the compiler behind the inputs needs.\n\n"
        "Examples:\n"
        "  profvet merge -sparse profiles/ -o coverage.profdata\n"
        "  profvet merge --failure-mode=all -f inputs.txt -o pgo.profdata\n"
        "  profvet merge --salvage --max-loss=1 --report merge.json profiles/ -o all.profdata\n"
        "  profvet merge --llvm-version=16 old.profraw --weighted-input=3,new.profdata -o "
        "all.profdata\n",
    .options = WithMergeOptions(WithVettingOptions({
        {"sparse", "", "Leave out functions that never ran"},
        {"text", "", "Write text instead of an indexed profile"},
        {"llvm-version", "N", "Write the indexed version of LLVM release N"},
        {"keep-vtable-symbols", "", "Keep the names of vtables in the output"},
        {"instr", "", "Merge instrumentation profiles (the default)"},
        {"binary", "", "Write an indexed profile (the default)"},
    })),
    .run = RunMerge,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet

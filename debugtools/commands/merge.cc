// profvet merge: the options of a merge of instrumentation profiles, and what it prints.

#include "ops/merge.h"

#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/leave_to_exit.h"
#include "debugtools/merge_inputs.h"
#include "debugtools/merge_output.h"
#include "debugtools/sample_options.h"
#include "debugtools/stand_in.h"
#include "debugtools/terminal.h"
#include "debugtools/vetting.h"
#include "instr/merge/remapping.h"
#include "ops/supplement.h"
#include "os/input_file.h"
#include "os/keep_threads.h"
#include "os/output_file.h"

namespace profvet::merge_command {
namespace {

constexpr Option kMostTracesOption{"temporal-profile-trace-reservoir-size", "N",
                                   "Keep at most N traces (default: 100)"};
constexpr Option kTraceLengthOption{"temporal-profile-max-trace-length", "N",
                                    "Cut each trace at N functions (default: 10000)"};
constexpr Option kSupplementOption = Reads(
    {"supplement-instr-with-sample", "PROFILE", "Raise the cold functions that these samples hit"});
constexpr Option kFewestCountersOption{"suppl-min-size-threshold", "N",
                                       "Raise only those with N counters or more (default: 10)"};
constexpr Option kMostZerosOption{"zero-counter-threshold", "RATIO",
                                  "With more zeros, mark instead of scaling (default: 0.7)"};
constexpr Option kColdCountOption{"instr-prof-cold-threshold", "N",
                                  "Raise only those with no count above N (default: by summary)"};

Result<merge::Remapping> InstrRemappingOf(const Arguments& arguments) {
  const std::optional<std::string> path = arguments.Value(kRemappingOption);
  if (!path) return merge::Remapping();
  ASSIGN_OR_RETURN(const std::string file, ReadFile(*path));
  return merge::Remapping::Parse(file).In(*path);
}

Result<std::optional<ops::Supplement>> SupplementOf(const Arguments& arguments) {
  const std::optional<std::string> path = arguments.Value(kSupplementOption);
  if (!path) {
    for (const Option& option : {kFewestCountersOption, kMostZerosOption, kColdCountOption,
                                 kFlowSensitiveOption, kDiscriminatorPassOption}) {
      if (!arguments.Has(option)) continue;
      Say(absl::StrCat(Dashed(option.name), " has no effect: it belongs to ",
                       Dashed(kSupplementOption.name)));
    }
    return std::optional<ops::Supplement>();
  }
  ops::Supplement supplement;
  ASSIGN_OR_RETURN(supplement.fewest_counters,
                   arguments.Number(kFewestCountersOption, supplement.fewest_counters));
  ASSIGN_OR_RETURN(supplement.cold_count, arguments.Number(kColdCountOption, 0));
  const std::optional<std::string> ratio = arguments.Value(kMostZerosOption);
  if (ratio && !(absl::SimpleAtof(*ratio, &supplement.most_zeros) && supplement.most_zeros >= 0)) {
    return Finding(kUsage,
                   "--zero-counter-threshold takes a ratio such as 0.7, not " + Quoted(*ratio));
  }
  ASSIGN_OR_RETURN(const auto discriminators, DiscriminatorsOf(arguments));
  ASSIGN_OR_RETURN(supplement.samples,
                   ReadSampleProfile(*path, {.discriminators = discriminators}));
  return supplement;
}

Result<merge::Options> MergerOptions(const Arguments& arguments, FailureMode mode) {
  merge::Options options{.keep_huge_counters = mode == FailureMode::kWarn};
  ASSIGN_OR_RETURN(options.threads, ThreadCount(arguments));
  auto& [most_traces, longest_trace] = options.traces;
  ASSIGN_OR_RETURN(most_traces, arguments.Number(kMostTracesOption, most_traces));
  ASSIGN_OR_RETURN(longest_trace, arguments.Number(kTraceLengthOption, longest_trace));
  return options;
}

// Every invalid input is listed; only warnings fold.
void PrintInputFindings(const std::vector<ops::InputResult>& inputs) {
  Findings warnings;
  std::vector<Finding> errors;
  for (const ops::InputResult& input : inputs) {
    for (const Finding& finding : input.findings) {
      input.state == ops::InputResult::kInvalid ? errors.push_back(finding) : warnings.Add(finding);
    }
  }
  PrintFindings(warnings.list());
  PrintFindings(errors);
}

ops::MergeResult MergeWithProgress(ops::MergeRequest& request) {
  const bool examines = request.policy.examines();
  Progress progress(examines ? "checking and merging" : "merging",
                    (examines ? 2 : 1) * request.inputs.size());
  request.options.on_input_done = [&progress] { progress.Advance(); };
  return ops::Merge(request);
}

// Returns whether the output was written. If not, the bad inputs have been listed.
Result<bool> PrintAndWrite(const ops::MergePolicy& policy, const MergeOutput& output,
                           const ops::MergeResult& result) {
  PrintExamination(result, policy);
  PrintInputFindings(result.inputs);
  InputTally tally = result.tally;
  if (MergeFails(policy.failure_mode, tally)) {
    SayOutcome(policy.failure_mode, tally);
    return false;
  }
  RETURN_IF_ERROR(output.Write(result));
  // What salvage could make nothing of was left out, though that is no failure.
  if (policy.salvage) tally.invalid += std::exchange(tally.empty, 0);
  SayOutcome(FailureMode::kWarn, tally);
  return true;
}

Result<int> RunMerge(const Arguments& arguments) {
  ops::MergeRequest request;
  ASSIGN_OR_RETURN(const FailureMode mode, ParseFailureMode(arguments));
  ASSIGN_OR_RETURN(request.policy, ParseMergePolicy(arguments, {mode}));
  Findings folder_warnings;
  ASSIGN_OR_RETURN(const std::vector<WeightedInput> files,
                   GatherInputs(arguments, &folder_warnings));
  if (arguments.Flag(kListInputsOption)) return ListMergeInputs(files);
  request.inputs = ops::InputsAt(files);
  request.folder_warnings = folder_warnings.list();
  ASSIGN_OR_RETURN(const MergeOutput output, MergeOutput::Parse(arguments));
  request.output = output.shape();
  ASSIGN_OR_RETURN(request.options, MergerOptions(arguments, mode));
  ASSIGN_OR_RETURN(request.correlator, CorrelatorOf(arguments));
  ASSIGN_OR_RETURN(const merge::Remapping remapping, InstrRemappingOf(arguments));
  ASSIGN_OR_RETURN(const std::optional<ops::Supplement> supplement, SupplementOf(arguments));
  if (!remapping.empty() || supplement) {
    request.adjust = [&](instr::Profile& sum, Findings& findings) {
      remapping.Apply(sum, findings);
      if (supplement) ops::ApplySupplement(*supplement, sum, findings);
    };
  }
  request.streamed = true;

  LeaveToExit(std::make_unique<KeepThreads>());
  ops::MergeResult result = MergeWithProgress(request);
  const Result<bool> written = PrintAndWrite(request.policy, output, result);
  const bool ok = written.ok() && *written;
  if (const std::optional<std::string> report = arguments.Value(kMergeReportOption)) {
    RETURN_IF_ERROR(WriteFile(
        *report,
        MergeReport(result, ok ? std::optional(output.path()) : std::nullopt, written.status())));
  }
  LeaveToExit(std::move(result));
  RETURN_IF_ERROR(written.status());
  return ok ? kExitClean : kExitFindings;
}

std::vector<Option> InstrMergeOptions() {
  std::vector<Option> options = WithMergeOptions(WithVettingOptions(WithOutputOptions({})));
  options.insert(options.end(), {kMostTracesOption,
                                 kTraceLengthOption,
                                 kRemappingOption,
                                 kSupplementOption,
                                 kFewestCountersOption,
                                 kMostZerosOption,
                                 kColdCountOption,
                                 kFlowSensitiveOption,
                                 kDiscriminatorPassOption,
                                 kListInputsOption,
                                 {"instr", "", "Merge instrumentation profiles (the default)"},
                                 {"binary", "", "Write an indexed profile (the default)"},
                                 {"extbinary", "", "The same"}});
  return WithCorrelatorOptions(std::move(options));
}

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
    .options = InstrMergeOptions(),
    .run = RunMerge,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet::merge_command

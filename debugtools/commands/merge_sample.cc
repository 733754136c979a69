// profvet merge --sample: load and sum, reshape, filter, write.

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/leave_to_exit.h"
#include "debugtools/merge_inputs.h"
#include "debugtools/sample_options.h"
#include "debugtools/terminal.h"
#include "os/input_file.h"
#include "sample/contexts/transforms.h"
#include "sample/io/losses.h"
#include "sample/io/selection.h"
#include "sample/io/writer.h"
#include "sample/merge/merger.h"

namespace profvet::merge_sample_command {
namespace {

constexpr Option kNestOption{"gen-cs-nested-profile", "",
                             "LLVM 14 to 16's name for the layout `nest`"};
constexpr Option kTextOption{"text", "", "Write text"};
constexpr Option kRawBinaryOption{"binary", "", "Write the raw binary encoding"};
constexpr Option kUseMd5Option{"use-md5", "",
                               "Write GUIDs for names; with --text and contexts, in hex"};
constexpr Option kCompressOption{"compress-all-sections", "", "Compress with zlib"};
constexpr Option kSplitLayoutOption{"split-layout", "",
                                    "Put the functions without inlinees in a section of their own"};
constexpr Option kVtablesOption{"extbinary-write-vtable-type-prof", "",
                                "Keep vtable counts; needs LLVM 22 to read"};
constexpr Option kPartialOption{"gen-partial-profile", "",
                                "Mark the profile as covering only part of the program"};
constexpr Option kAddSymbolsOption =
    Reads({"prof-sym-list", "FILE", "Add these symbols, one on each line, to the symbol list"});
constexpr Option kDropSymbolsOption{"drop-profile-symbol-list", "",
                                    "Leave out the inputs' symbol lists"};
constexpr Option kLayoutOption{"convert-sample-profile-layout", "LAYOUT",
                               "`nest` contexts as inlinees, or make all `flat`"};
constexpr Option kMergedBaseOption{"generate-merged-base-profiles", "",
                                   "When nesting, also add inlinees to their own profiles"};
constexpr Option kMergeColdOption{"sample-merge-cold-context", "",
                                  "Shorten cold contexts and add them up"};
constexpr Option kTrimColdOption{"sample-trim-cold-context", "", "Drop cold contexts"};
constexpr Option kColdFramesOption{"sample-frame-depth-for-cold-context", "K",
                                   "Frames that a cold context keeps (default: 1)"};
constexpr Option kColdCutoffOption{"profile-summary-cutoff-cold", "PPM",
                                   "The summary's cold cutoff (default: 999999)"};
constexpr Option kFunctionOption{"function", "REGEX",
                                 "Keep only the functions or contexts that match"};
constexpr Option kNoFunctionOption{"no-function", "REGEX", "Leave out those that match"};
constexpr Option kOutputSizeLimitOption{"output-size-limit", "BYTES",
                                        "Drop the coldest functions until the output fits"};
constexpr Option kProfiledBinaryOption =
    Reads({"profiled-binary", "EXE", kSampleBinaryOption.help});
constexpr Option kSparseOption{"sparse", "", "Has no effect on sample profiles, as in LLVM"};

// Everything that the options say, read before the inputs so that a mistake costs no time.
struct SampleMergePlan {
  enum class Layout { kKeep, kNest, kFlat };

  sample::WriteOptions write;
  sample::ColdContexts cold;
  std::optional<uint64_t> cold_count;
  uint64_t cold_cutoff = 0;
  Layout layout = Layout::kKeep;
  std::optional<sample::ContextPattern> keep;
  std::optional<sample::ContextPattern> drop;
  uint64_t size_limit = 0;
  sample::Names names;
  std::set<std::string> symbols;
};

sample::WriteOptions SampleWriteOptions(const Arguments& arguments) {
  sample::WriteOptions options{.md5 = arguments.Flag(kUseMd5Option),
                               .compress = arguments.Flag(kCompressOption),
                               .split_layout = arguments.Flag(kSplitLayoutOption),
                               .vtables = arguments.Flag(kVtablesOption)};
  if (arguments.Flag(kTextOption)) options.encoding = sample::Encoding::kText;
  if (arguments.Flag(kRawBinaryOption)) options.encoding = sample::Encoding::kRawBinary;
  return options;
}

Result<std::set<std::string>> ReadSampleSymbolList(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(file).In(path));
  std::set<std::string> symbols;
  while (const auto line = lines.Next()) symbols.emplace(absl::StripLeadingAsciiWhitespace(*line));
  return symbols;
}

Result<SampleMergePlan> PlanSampleMerge(const Arguments& arguments) {
  SampleMergePlan plan;
  plan.write = SampleWriteOptions(arguments);
  ASSIGN_OR_RETURN(plan.write.threads, ThreadCount(arguments));
  RETURN_IF_ERROR(CheckSampleOutput(arguments, plan.write.encoding));
  plan.cold.merge = arguments.Flag(kMergeColdOption);
  plan.cold.trim = arguments.Flag(kTrimColdOption);
  ASSIGN_OR_RETURN(plan.cold.frames, arguments.Number(kColdFramesOption, 1));
  if (plan.cold.frames == 0) {
    return Finding(kUsage, "--sample-frame-depth-for-cold-context must be at least 1");
  }
  ASSIGN_OR_RETURN(plan.cold_count, OptionalNumber(arguments, kSampleColdCountOption));
  ASSIGN_OR_RETURN(plan.cold_cutoff,
                   arguments.Number(kColdCutoffOption, sample::kColdCutoff, sample::kColdCutoff));
  if (arguments.Flag(kNestOption)) plan.layout = SampleMergePlan::Layout::kNest;
  if (arguments.Has(kLayoutOption)) {
    ASSIGN_OR_RETURN(const size_t flat, arguments.Choice(kLayoutOption, {"nest", "flat"}));
    plan.layout = flat != 0 ? SampleMergePlan::Layout::kFlat : SampleMergePlan::Layout::kNest;
  }
  if (const std::string text = arguments.Value(kFunctionOption).value_or(""); !text.empty()) {
    ASSIGN_OR_RETURN(plan.keep, sample::ContextPattern::Compile(text));
  }
  if (const std::string text = arguments.Value(kNoFunctionOption).value_or(""); !text.empty()) {
    ASSIGN_OR_RETURN(plan.drop, sample::ContextPattern::Compile(text));
  }
  ASSIGN_OR_RETURN(plan.size_limit, arguments.Number(kOutputSizeLimitOption, 0));
  ASSIGN_OR_RETURN(plan.names, BorrowedNames(arguments, kProfiledBinaryOption));
  if (const auto path = arguments.Value(kAddSymbolsOption)) {
    ASSIGN_OR_RETURN(plan.symbols, ReadSampleSymbolList(*path));
  }
  return plan;
}

// LLVM goes on in these cases, so scripts may depend on that.
void SayIdleSampleOptions(const Arguments& arguments, const SampleMergePlan& plan, bool contexts_in,
                          bool contexts_out) {
  const auto idle = [&](bool condition, const Option& option, absl::string_view reason) {
    if (condition && arguments.Flag(option)) {
      Say(absl::StrCat(Dashed(option.name), " has no effect ", reason));
    }
  };
  const bool ext = plan.write.encoding == sample::Encoding::kExtBinary;
  for (const Option& option : {kCompressOption, kSplitLayoutOption, kPartialOption}) {
    idle(!ext, option, "without --extbinary");
  }
  idle(!ext && !contexts_out, kUseMd5Option,
       "without --extbinary, unless the profile has contexts");
  for (const Option& option : {kMergeColdOption, kTrimColdOption}) {
    idle(!contexts_in, option, "on a profile without contexts");
  }
  idle(plan.layout != SampleMergePlan::Layout::kNest, kMergedBaseOption,
       "without --convert-sample-profile-layout=nest");
  idle(true, kSparseOption, "on sample profiles");
}

void ReshapeSamples(const Arguments& arguments, SampleMergePlan& plan, sample::Profile& profile,
                    Findings& warnings) {
  const bool reduces_cold = plan.cold.merge || plan.cold.trim;
  if (!reduces_cold && plan.layout == SampleMergePlan::Layout::kKeep) return;
  sample::ForgetOverflows(profile);
  sample::Conflicts conflicts;
  if (reduces_cold) {
    plan.cold.below =
        plan.cold_count ? *plan.cold_count : sample::Summarize(profile).Threshold(plan.cold_cutoff);
    sample::ReduceColdContexts(profile, plan.cold, conflicts);
  }
  if (plan.layout == SampleMergePlan::Layout::kFlat) sample::Flatten(profile, conflicts);
  if (plan.layout == SampleMergePlan::Layout::kNest) {
    sample::Nest(profile, arguments.Flag(kMergedBaseOption), conflicts);
  }
  sample::LossReport(profile, conflicts).AddTo(warnings);
}

void FilterSamples(const SampleMergePlan& plan, sample::Profile& profile) {
  if (!plan.keep && !plan.drop) return;
  const size_t before = profile.records.size();
  const size_t removed = std::erase_if(profile.records, [&](const sample::Record& record) {
    return (plan.keep && !plan.keep->FoundIn(record.context, profile.names)) ||
           (plan.drop && plan.drop->FoundIn(record.context, profile.names));
  });
  Say(absl::StrCat("filtered out ", removed, " of ", Plural(before, "profile")));
}

Result<sample::Merged> SumSampleInputs(const Arguments& arguments,
                                       const std::vector<WeightedInput>& inputs) {
  sample::MergeOptions options;
  ASSIGN_OR_RETURN(options.threads, ThreadCount(arguments));
  ASSIGN_OR_RETURN(options.remapping, RemappingOf(arguments));
  ASSIGN_OR_RETURN(options.discriminators, DiscriminatorsOf(arguments));
  Progress progress("merging", inputs.size());
  options.on_input_done = [&] { progress.Advance(); };
  sample::Merged merged = sample::Merge(inputs, options);
  if (!merged.profile.records.empty()) SayIdlePass(options.discriminators, merged.profile.traits);
  return merged;
}

// Prints what is wrong with each input that was left out.
InputTally ReportSkippedSamples(size_t inputs, std::vector<Finding> skipped, FailureMode mode) {
  InputTally tally{.merged = inputs - skipped.size()};
  for (const Finding& finding : skipped) {
    ++(finding.rule == &kEmptyFile ? tally.empty : tally.invalid);
  }
  if (!MergeFails(mode, tally)) {
    for (Finding& finding : skipped) finding.severity = Severity::kWarning;
  }
  PrintFindings(skipped);
  return tally;
}

// Sets the names, the symbol list and the flags.
void LabelSamples(const Arguments& arguments, SampleMergePlan& plan, sample::Profile& profile) {
  profile.names.Add(plan.names);
  if (arguments.Flag(kDropSymbolsOption)) profile.symbol_list.clear();
  profile.symbol_list.merge(plan.symbols);
  const bool partial = arguments.Flag(kPartialOption);
  if (profile.traits.partial && !partial) {
    Say("an input is marked as partial, but the output is not: --gen-partial-profile marks it");
  }
  profile.traits.partial = partial;
  profile.traits.flow_sensitive |= arguments.Flag(kFlowSensitiveOption);
}

Result<int> RunSampleMerge(const Arguments& arguments) {
  Findings folder_warnings;
  ASSIGN_OR_RETURN(const std::vector<WeightedInput> inputs,
                   GatherInputs(arguments, &folder_warnings));
  PrintFindings(folder_warnings.list());
  if (arguments.Flag(kListInputsOption)) return ListMergeInputs(inputs);
  ASSIGN_OR_RETURN(const FailureMode mode, ParseFailureMode(arguments));
  ASSIGN_OR_RETURN(SampleMergePlan plan, PlanSampleMerge(arguments));
  ASSIGN_OR_RETURN(sample::Merged merged, SumSampleInputs(arguments, inputs));
  const InputTally tally = ReportSkippedSamples(inputs.size(), std::move(merged.skipped), mode);
  if (MergeFails(mode, tally)) {
    SayOutcome(mode, tally);
    return kExitFindings;
  }
  RETURN_IF_ERROR(merged.status);

  sample::Profile& profile = merged.profile;
  const bool had_contexts = profile.traits.contexts;
  LabelSamples(arguments, plan, profile);
  ReshapeSamples(arguments, plan, profile, merged.warnings);
  FilterSamples(plan, profile);
  SayIdleSampleOptions(arguments, plan, had_contexts, profile.traits.contexts);

  const Result<std::string> file =
      plan.size_limit == 0
          ? sample::Write(profile, plan.write, merged.warnings)
          : sample::WriteWithin(plan.size_limit, std::move(profile), plan.write, merged.warnings);
  PrintFindings(merged.warnings.list());
  RETURN_IF_ERROR(file.status());
  RETURN_IF_ERROR(WriteSampleOutput(arguments, plan.write.encoding, *file));
  SayOutcome(mode, tally);
  LeaveToExit(std::move(merged));
  return kExitClean;
}

const Registration kSampleMergeCommand({
    .name = "merge",
    .selector = "sample",
    .usage = "[options] PATH...",
    .summary = "Merge and convert sample profiles",
    .details =
        R"(Named and MD5 inputs may be mixed. The output does not depend on the inputs' order.

Examples:
  profvet merge --sample -o all.prof monday.prof --weighted-input=3,friday.prof
  profvet merge --sample --use-md5 --compress-all-sections -o small.prof all.prof
  profvet merge --sample --text --profiled-binary=./server small.prof
  profvet merge --sample --convert-sample-profile-layout=nest -o nested.prof all.prof
)",
    .options = WithMergeOptions({kSampleSelector,
                                 {"extbinary", "",
                                  "Write the extensible binary encoding (default)"},
                                 kTextOption,
                                 kRawBinaryOption,
                                 kUseMd5Option,
                                 kCompressOption,
                                 kSplitLayoutOption,
                                 kVtablesOption,
                                 kPartialOption,
                                 kFlowSensitiveOption,
                                 kDiscriminatorPassOption,
                                 kAddSymbolsOption,
                                 kDropSymbolsOption,
                                 kLayoutOption,
                                 kNestOption,
                                 kMergedBaseOption,
                                 kMergeColdOption,
                                 kTrimColdOption,
                                 kColdFramesOption,
                                 kSampleColdCountOption,
                                 kColdCutoffOption,
                                 kFunctionOption,
                                 kNoFunctionOption,
                                 kOutputSizeLimitOption,
                                 kRemappingOption,
                                 kProfiledBinaryOption,
                                 kSampleNamesOption,
                                 kListInputsOption,
                                 kSparseOption}),
    .run = RunSampleMerge,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet::merge_sample_command

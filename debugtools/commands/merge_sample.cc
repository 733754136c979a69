// profvet merge --sample: load and sum, reshape, filter, write.

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/merge_inputs.h"
#include "debugtools/sample_options.h"
#include "debugtools/stand_in.h"
#include "debugtools/terminal.h"
#include "os/input_file.h"
#include "sample/contexts/transforms.h"
#include "sample/io/losses.h"
#include "sample/io/selection.h"
#include "sample/io/writer.h"
#include "sample/merge/merger.h"

namespace profvet {
namespace {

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

Result<sample::WriteOptions> SampleWriteOptions(const Arguments& arguments) {
  if (arguments.Flag("text") + arguments.Flag("binary") + arguments.Flag("extbinary") > 1) {
    return Finding(kUsage, "give only one of --text, --binary and --extbinary");
  }
  sample::WriteOptions options{.md5 = arguments.Flag("use-md5"),
                               .compress = arguments.Flag("compress-all-sections"),
                               .split_layout = arguments.Flag("split-layout"),
                               .vtables = arguments.Flag("extbinary-write-vtable-type-prof")};
  if (arguments.Flag("text")) options.encoding = sample::Encoding::kText;
  if (arguments.Flag("binary")) options.encoding = sample::Encoding::kRawBinary;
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
  ASSIGN_OR_RETURN(plan.write, SampleWriteOptions(arguments));
  RETURN_IF_ERROR(CheckSampleOutput(arguments, plan.write.encoding));
  plan.cold.merge = arguments.Flag("sample-merge-cold-context");
  plan.cold.trim = arguments.Flag("sample-trim-cold-context");
  ASSIGN_OR_RETURN(plan.cold.frames, arguments.Number("sample-frame-depth-for-cold-context", 1));
  if (plan.cold.frames == 0) {
    return Finding(kUsage, "--sample-frame-depth-for-cold-context must be at least 1");
  }
  ASSIGN_OR_RETURN(plan.cold_count, OptionalNumber(arguments, kSampleColdCountOption.name));
  ASSIGN_OR_RETURN(plan.cold_cutoff, arguments.Number("profile-summary-cutoff-cold",
                                                      sample::kColdCutoff, sample::kColdCutoff));
  if (arguments.Has("convert-sample-profile-layout")) {
    ASSIGN_OR_RETURN(const size_t flat,
                     arguments.Choice("convert-sample-profile-layout", {"nest", "flat"}));
    plan.layout = flat != 0 ? SampleMergePlan::Layout::kFlat : SampleMergePlan::Layout::kNest;
  }
  if (const std::string text = arguments.Value("function").value_or(""); !text.empty()) {
    ASSIGN_OR_RETURN(plan.keep, sample::ContextPattern::Compile(text));
  }
  if (const std::string text = arguments.Value("no-function").value_or(""); !text.empty()) {
    ASSIGN_OR_RETURN(plan.drop, sample::ContextPattern::Compile(text));
  }
  ASSIGN_OR_RETURN(plan.size_limit, arguments.Number("output-size-limit", 0));
  ASSIGN_OR_RETURN(plan.names, BorrowedNames(arguments, "profiled-binary"));
  if (const auto path = arguments.Value("prof-sym-list")) {
    ASSIGN_OR_RETURN(plan.symbols, ReadSampleSymbolList(*path));
  }
  return plan;
}

// LLVM goes on in these cases, so scripts may depend on that.
void SayIdleSampleOptions(const Arguments& arguments, const SampleMergePlan& plan, bool contexts_in,
                          bool contexts_out) {
  const auto idle = [&](bool condition, absl::string_view name, absl::string_view reason) {
    if (condition && arguments.Flag(name)) {
      Say(absl::StrCat(Dashed(name), " has no effect ", reason));
    }
  };
  const bool ext = plan.write.encoding == sample::Encoding::kExtBinary;
  for (const char* name : {"compress-all-sections", "split-layout", "gen-partial-profile"}) {
    idle(!ext, name, "without --extbinary");
  }
  idle(!ext && !contexts_out, "use-md5", "without --extbinary, unless the profile has contexts");
  for (const char* name : {"sample-merge-cold-context", "sample-trim-cold-context"}) {
    idle(!contexts_in, name, "on a profile without contexts");
  }
  idle(plan.layout != SampleMergePlan::Layout::kNest, "generate-merged-base-profiles",
       "without --convert-sample-profile-layout=nest");
  idle(true, "sparse", "on sample profiles");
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
    sample::Nest(profile, arguments.Flag("generate-merged-base-profiles"), conflicts);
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
  Progress progress("merging", inputs.size());
  options.on_input_done = [&] { progress.Advance(); };
  return sample::Merge(inputs, options);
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
  if (arguments.Flag("drop-profile-symbol-list")) profile.symbol_list.clear();
  profile.symbol_list.merge(plan.symbols);
  const bool partial = arguments.Flag("gen-partial-profile");
  if (profile.traits.partial && !partial) {
    Say("an input is marked as partial, but the output is not: --gen-partial-profile marks it");
  }
  profile.traits.partial = partial;
  profile.traits.flow_sensitive |= arguments.Flag("profile-isfs");
}

Result<int> RunSampleMerge(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::vector<WeightedInput> inputs, GatherInputs(arguments));
  if (arguments.Flag("dump-input-file-list")) return ListMergeInputs(inputs);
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
    .options = WithRefusals(
        WithMergeOptions({
            kSampleSelector,
            {"extbinary", "", "Write the extensible binary encoding (default)"},
            {"text", "", "Write text"},
            {"binary", "", "Write the raw binary encoding"},
            {"use-md5", "", "Write GUIDs for names; with --text and contexts, in hex"},
            {"compress-all-sections", "", "Compress with zlib"},
            {"split-layout", "", "Put the functions without inlinees in a section of their own"},
            {"extbinary-write-vtable-type-prof", "", "Keep vtable counts; needs LLVM 22 to read"},
            {"gen-partial-profile", "", "Mark the profile as covering only part of the program"},
            {"profile-isfs", "", "Mark the discriminators as flow-sensitive"},
            {"prof-sym-list", "FILE", "Add these symbols, one on each line, to the symbol list"},
            {"drop-profile-symbol-list", "", "Leave out the inputs' symbol lists"},
            {"convert-sample-profile-layout", "LAYOUT",
             "`nest` contexts as inlinees, or make all `flat`"},
            {"generate-merged-base-profiles", "",
             "When nesting, also add inlinees to their own profiles"},
            {"sample-merge-cold-context", "", "Shorten cold contexts and add them up"},
            {"sample-trim-cold-context", "", "Drop cold contexts"},
            {"sample-frame-depth-for-cold-context", "K",
             "Frames that a cold context keeps (default: 1)"},
            kSampleColdCountOption,
            {"profile-summary-cutoff-cold", "PPM", "The summary's cold cutoff (default: 999999)"},
            {"function", "REGEX", "Keep only the functions or contexts that match"},
            {"no-function", "REGEX", "Leave out those that match"},
            {"output-size-limit", "BYTES", "Drop the coldest functions until the output fits"},
            kSampleRemappingOption,
            {"profiled-binary", "EXE", kSampleBinaryOption.help},
            kSampleNamesOption,
            {"dump-input-file-list", "", "List the inputs with their weights, and stop"},
            {"sparse", "", "Has no effect on sample profiles, as in LLVM"},
            {"gcc", "", "LLVM cannot write GCC's format either", "", true},
            {"profile-summary-contextless", "", "the summary always sums a function's contexts", "",
             true},
            {"profile-symbol-list-cutoff", "N", "symbol lists are read whole", "", true},
            kSamplePassOption,
        }),
        {{kNotForSamples,
          {"instr", "binary-file", "correlate", "debug-file-directory", "debug-info", "debuginfod",
           "instr-prof-cold-threshold", "keep-vtable-symbols",
           "max-debug-info-correlation-warnings", "memprof-full-schema", "memprof-random-hotness",
           "memprof-random-hotness-seed", "memprof-version", "suppl-min-size-threshold",
           "supplement-instr-with-sample", "temporal-profile-max-trace-length",
           "temporal-profile-trace-reservoir-size", "write-prev-version",
           "zero-counter-threshold"}}}),
    .run = RunSampleMerge,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet

// profvet profgen: stands in for llvm-profgen.

#include "sample/profgen/profgen.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/output_guards.h"
#include "debugtools/sample_options.h"
#include "debugtools/terminal.h"
#include "os/parallel.h"
#include "sample/io/writer.h"
#include "sample/profgen/rules.h"

namespace profvet::profgen_command {
namespace {

namespace profgen = sample::profgen;

constexpr Option kProgram = Reads({"binary", "EXE", "The program or library that was sampled"});
constexpr Option kDebugBinary = Reads({"debug-binary", "FILE", "Its debug information, if apart"});
constexpr Option kPerfScript =
    Reads({"perfscript", "FILE", "Read the output of `perf script`; - is standard input", "ps"});
constexpr Option kPerfData = Reads({"perfdata", "FILE", "Read this recording through perf", "pd"});
constexpr Option kCountersIn =
    Reads({"unsymbolized-profile", "FILE", "Read what --skip-symbolization wrote", "up"});
constexpr Option kSampleProfile =
    Reads({"llvm-sample-profile", "FILE", "Read a profile, and only pre-inline, trim and nest it"});
constexpr Option kPid{"pid", "N", "Use only this process"};
constexpr Option kIgnoreStacks{"ignore-stack-samples", "", "Make a profile without contexts"};
constexpr Option kUseDwarf{"use-dwarf-correlation", "", "Count lines, even if there are probes"};
constexpr Option kFromSymbols{"load-function-from-symbol", "",
                              "With probes, take functions from symbols too (default: on)"};
constexpr Option kShowMappings{"show-mmap-events", "", "Print each mapping"};

constexpr Option kFormat{"format", "FORMAT", "extbinary (default), text or binary"};
constexpr Option kUseMd5{"use-md5", "", "Write GUIDs for names: extbinary, or text with contexts"};
constexpr Option kSymbolList{"populate-profile-symbol-list", "", "List all functions in extbinary"};
constexpr Option kSkipSymbolization{"skip-symbolization", "", "Write counts of addresses"};
constexpr Option kUseOffset{"use-offset", "", "Those addresses are offsets (default: on)"};
constexpr Option kFirstSegment{"use-first-loadable-segment-as-base", "",
                               "Offsets are from the first segment, not the first with code"};

constexpr Option kCompressRecursion{"compress-recursion", "N",
                                    "Fold repeats of up to N frames (default: -1, any)"};
constexpr Option kContextDepth{"csprof-max-context-depth", "N",
                               "Keep the last N callers (default: -1, all)"};
constexpr Option kCallDepth{"csprof-max-unsymbolized-context-depth", "N",
                            "With probes, the same for calls that were not inlined"};
constexpr Option kInferFrames{"infer-missing-frames", "",
                              "With probes, put tail calls back (default: on)"};
constexpr Option kSearchDepth{"max-search-depth", "N", "The most tail calls in a row"};
constexpr Option kFillZero{"fill-zero-for-all-funcs", "", "Give unsampled functions counts of 0"};
constexpr Option kUpdateTotals{"update-total-samples", "", "Make each total the sum of its lines"};

constexpr Option kPreinliner{"csspgo-preinliner", "", "Run the pre-inliner (default: on)"};
constexpr Option kReplay{"csspgo-replay-preinline", "", "It inlines what the program had inlined"};
constexpr Option kContextCost{"use-context-cost-for-preinliner", "",
                              "It takes sizes from the machine code (default: on)"};
constexpr Option kHotInline{"sample-profile-hot-inline-threshold", "N",
                            "Scales the size that it inlines (default: 1500)"};
constexpr Option kMarkAll{"mark-all-context-preinlined", "", "Mark every profile as one to inline"};
constexpr Option kMergeCold{"csprof-merge-cold-context", "",
                            "Merge cold contexts (default: on without the pre-inliner)"};
constexpr Option kColdDepth{"csprof-max-cold-context-depth", "N",
                            "The frames that they keep (default: 1)"};
constexpr Option kTrimCold{"trim-cold-profile", "", "Leave out what is cold"};
constexpr Option kNest{"gen-cs-nested-profile", "", "Write contexts as inlinees (default: on)"};
constexpr Option kMergedBases{"generate-merged-base-profiles", "",
                              "Add those to their functions' own profiles too"};
constexpr Option kHotCount{"profile-summary-hot-count", "N",
                           "The hot threshold (default: from the summary)"};
constexpr Option kHotCutoff{"profile-summary-cutoff-hot", "N", "Its cutoff (default: 990000)"};
constexpr Option kColdCutoff{"profile-summary-cutoff-cold", "N", "Its cutoff (default: 999999)"};
constexpr Option kShowDensity{"show-density", "", "Print the samples for each line of hot code"};
constexpr Option kLeastDensity{"profile-density-threshold", "N",
                               "Remark on fewer than this (default: 50)"};
constexpr Option kDensityCutoff{"profile-density-cutoff-hot", "N",
                                "The millionths of the samples that are hot (default: 990000)"};

constexpr uint64_t kWholeCutoff = 1000000;

bool OnByDefault(const Arguments& arguments, const Option& option) {
  return !arguments.Has(option) || arguments.Flag(option);
}

// -1 stands for no limit.
Result<size_t> Limit(const Arguments& arguments, const Option& option) {
  return arguments.Value(option) == "-1" ? SIZE_MAX : arguments.Number(option, SIZE_MAX);
}

Status ChooseInput(const Arguments& arguments, profgen::Job& job) {
  using enum profgen::InputKind;
  size_t inputs = 0;
  for (const auto& [option, kind] : {std::pair(kPerfScript, kScript),
                                     {kPerfData, kRecording},
                                     {kCountersIn, kUnsymbolized},
                                     {kSampleProfile, kProfile}}) {
    for (const std::string& path : arguments.Values(option)) {
      job.kind = kind;
      job.input = path;
      ++inputs;
    }
  }
  if (inputs != 1 || !arguments.Paths().empty()) {
    return Finding(kUsage,
                   "give one input, with --perfscript, --perfdata, --unsymbolized-profile or "
                   "--llvm-sample-profile");
  }
  if (job.kind == kProfile && arguments.Flag(kSkipSymbolization)) {
    return Finding(kUsage, "--skip-symbolization needs samples, not a profile");
  }
  if (arguments.Values(kProgram).size() != 1)
    return Finding(kUsage, "give one program with --binary");
  job.program = {*arguments.Value(kProgram), arguments.Value(kDebugBinary),
                 arguments.Flag(kUseDwarf), OnByDefault(arguments, kFromSymbols)};
  return {};
}

Status ChooseReading(const Arguments& arguments, profgen::ScriptOptions& script) {
  if (arguments.Has(kPid)) {
    ASSIGN_OR_RETURN(script.only_pid, arguments.Number(kPid, 0, INT32_MAX));
  }
  ASSIGN_OR_RETURN(const uint64_t threads, arguments.Number(kThreadsOption, 0));
  constexpr uint64_t kMostThreads = 16;  // One of them at a time reads, which feeds no more.
  script.threads = std::min<uint64_t>(threads == 0 ? AvailableThreads() : threads, kMostThreads);
  script.ignore_stacks = arguments.Flag(kIgnoreStacks);
  if (!arguments.Flag(kShowMappings)) return {};
  script.on_mapping = [](const profgen::Mapping& mapping) {
    Print(absl::StrCat("Mmap: Binary ", Printable(mapping.path), " loaded at 0x",
                       absl::Hex(mapping.address), ": \n"));
  };
  return {};
}

Status ChooseCounting(const Arguments& arguments, profgen::CountingOptions& counting) {
  ASSIGN_OR_RETURN(counting.limits.longest_repeat, Limit(arguments, kCompressRecursion));
  ASSIGN_OR_RETURN(counting.limits.callers, Limit(arguments, kContextDepth));
  ASSIGN_OR_RETURN(counting.longest_tail_calls, Limit(arguments, kSearchDepth));
  if (!OnByDefault(arguments, kInferFrames)) counting.longest_tail_calls = 0;
  counting.zeros_for_all_functions = arguments.Flag(kFillZero);
  counting.totals_from_lines = arguments.Flag(kUpdateTotals);
  return {};
}

Status ChooseFinish(const Arguments& arguments, profgen::FinishOptions& finish) {
  finish.preinline = OnByDefault(arguments, kPreinliner);
  if (arguments.Flag(kReplay)) finish.preinliner.policy = sample::PreInlineOptions::Policy::kReplay;
  ASSIGN_OR_RETURN(finish.preinliner.hot_threshold,
                   arguments.Number(kHotInline, finish.preinliner.hot_threshold));
  if (arguments.Has(kMergeCold)) finish.merge_cold = arguments.Flag(kMergeCold);
  ASSIGN_OR_RETURN(finish.cold_frames, arguments.Number(kColdDepth, 1));
  if (finish.cold_frames == 0)
    return Finding(kUsage, Dashed(kColdDepth.name) + " must be at least 1");
  finish.trim_cold = arguments.Flag(kTrimCold);
  finish.nest = OnByDefault(arguments, kNest);
  finish.copy_to_base = arguments.Flag(kMergedBases);
  finish.mark_all_preinlined = arguments.Flag(kMarkAll);
  ASSIGN_OR_RETURN(finish.hot_count, OptionalNumber(arguments, kHotCount));
  ASSIGN_OR_RETURN(finish.cold_count, OptionalNumber(arguments, kSampleColdCountOption));
  ASSIGN_OR_RETURN(finish.hot_cutoff,
                   arguments.Number(kHotCutoff, finish.hot_cutoff, sample::kColdCutoff));
  ASSIGN_OR_RETURN(finish.cold_cutoff,
                   arguments.Number(kColdCutoff, finish.cold_cutoff, sample::kColdCutoff));
  return {};
}

Result<profgen::Job> JobOf(const Arguments& arguments) {
  profgen::Job job;
  RETURN_IF_ERROR(ChooseInput(arguments, job));
  RETURN_IF_ERROR(ChooseReading(arguments, job.script));
  RETURN_IF_ERROR(ChooseCounting(arguments, job.counting));
  RETURN_IF_ERROR(ChooseFinish(arguments, job.finish));
  if (arguments.Flag(kFirstSegment)) job.base = profgen::AddressBase::kFirstPage;
  if (!OnByDefault(arguments, kUseOffset)) job.base = profgen::AddressBase::kZero;
  ASSIGN_OR_RETURN(job.unsymbolized_callers, Limit(arguments, kCallDepth));
  job.sizes_from_code = OnByDefault(arguments, kContextCost);
  job.list_symbols = arguments.Flag(kSymbolList);
  return job;
}

Result<sample::Encoding> EncodingOf(const Arguments& arguments) {
  using enum sample::Encoding;
  if (arguments.Value(kFormat) == "gcc") {
    return Finding(kUnsupported, "--format=gcc is not supported: LLVM cannot write it either");
  }
  ASSIGN_OR_RETURN(const size_t format, arguments.Choice(kFormat, {"extbinary", "text", "binary"}));
  constexpr sample::Encoding kEncodings[] = {kExtBinary, kText, kRawBinary};
  return arguments.Flag(kSkipSymbolization) ? kText : kEncodings[format];
}

Status RemarkOnDensity(const Arguments& arguments, const sample::Profile& profile,
                       Findings& warnings) {
  double wanted = 50;
  if (const auto text = arguments.Value(kLeastDensity); text && !absl::SimpleAtod(*text, &wanted)) {
    return Finding(kUsage, Dashed(kLeastDensity.name) + " takes a number, not " + Quoted(*text));
  }
  ASSIGN_OR_RETURN(const uint64_t cutoff,
                   arguments.Number(kDensityCutoff, sample::kHotCutoff, kWholeCutoff));
  const double density = profgen::Density(profile, cutoff);
  if (arguments.Flag(kShowDensity)) {
    Print(
        absl::StrFormat("Functions with density >= %.1f account for %.2f%% total sample counts.\n",
                        density, 100.0 * cutoff / kWholeCutoff));
  }
  if (density > 0 && density < wanted) {
    warnings.Add(
        {profgen::kFewSamples,
         absl::StrFormat("%.1f times as many samples would optimise better", wanted / density)});
  }
  return {};
}

Result<std::string> EncodedProfile(const Arguments& arguments, const profgen::Job& job,
                                   sample::Encoding encoding, profgen::Remarks& remarks) {
  ASSIGN_OR_RETURN(sample::Profile profile, profgen::MakeProfile(job, remarks));
  PrintSampleLosses(profile, remarks.conflicts);
  RETURN_IF_ERROR(RemarkOnDensity(arguments, profile, remarks.warnings));
  const bool has_guids = encoding == sample::Encoding::kExtBinary ||
                         (encoding == sample::Encoding::kText && profile.traits.contexts);
  if (arguments.Flag(kUseMd5) && !has_guids) {
    Say("--use-md5 has no effect: it is for extbinary, and for text with "
        "--gen-cs-nested-profile=0 from samples with stacks");
  }
  return sample::Write(profile, {encoding, arguments.Flag(kUseMd5)}, remarks.warnings);
}

Result<int> RunProfgen(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const profgen::Job job, JobOf(arguments));
  ASSIGN_OR_RETURN(const sample::Encoding encoding, EncodingOf(arguments));
  if (encoding != sample::Encoding::kText) {
    RETURN_IF_ERROR(RefuseBinaryOnTerminal(arguments.Value(kOutputOption).value_or("-"),
                                           "-o FILE or --format=text"));
  }
  profgen::Remarks remarks;
  const Result<std::string> file = arguments.Flag(kSkipSymbolization)
                                       ? profgen::MakeUnsymbolized(job, remarks)
                                       : EncodedProfile(arguments, job, encoding, remarks);
  PrintFindings(remarks.warnings.list());
  if (!remarks.account.empty()) Say(remarks.account);
  RETURN_IF_ERROR(file.status());
  RETURN_IF_ERROR(WriteSampleOutput(arguments, encoding, *file));
  return kExitClean;
}

const Registration kProfgenCommand({
    .name = "profgen",
    .usage = "--binary=EXE --perfscript=FILE [options]",
    .summary = "Make a sample profile from perf's branch samples, as llvm-profgen does",
    .details =
        R"(Samples with stacks give calling contexts. A program with pseudo-probes gets counts of those,
and any other counts of lines. A switch that is on by default is turned off with =0.

Examples:
  profvet profgen --binary=./server --perfdata=perf.data -o server.prof
  perf script --show-mmap-events -F pid,ip,brstack |
    profvet profgen --binary=./server --perfscript=- --use-md5 -o server.prof
)",
    .options = {kProgram,
                kDebugBinary,
                kPerfScript,
                kPerfData,
                kCountersIn,
                kSampleProfile,
                kPid,
                kIgnoreStacks,
                kUseDwarf,
                kFromSymbols,
                kShowMappings,
                kThreadsOption,
                kOutputOption,
                kFormat,
                kUseMd5,
                kSymbolList,
                kSkipSymbolization,
                kUseOffset,
                kFirstSegment,
                kCompressRecursion,
                kContextDepth,
                kCallDepth,
                kInferFrames,
                kSearchDepth,
                kFillZero,
                kUpdateTotals,
                kPreinliner,
                kReplay,
                kContextCost,
                kHotInline,
                kMarkAll,
                kMergeCold,
                kColdDepth,
                kTrimCold,
                kNest,
                kMergedBases,
                kHotCount,
                kHotCutoff,
                kSampleColdCountOption,
                kColdCutoff,
                kShowDensity,
                kLeastDensity,
                kDensityCutoff},
    .run = RunProfgen,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet::profgen_command

#include "debugtools/llvm_options.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/rules.h"

namespace profvet {
namespace {

// `names` are separated by spaces, and one that ends in = takes a value.
struct LlvmOptionRow {
  absl::string_view commands;  // Full names, separated by commas. Empty means all.
  Support support;
  absl::string_view reason;  // An option that is ignored without a reason draws no note.
  absl::string_view names;
};

constexpr absl::string_view kAllSampleCommands = "merge --sample,show --sample,overlap --sample";
constexpr absl::string_view kAllCovCommands = "cov export,cov report,cov show";
constexpr absl::string_view kNoMemProf = "profvet does not read MemProf heap profiles";
constexpr absl::string_view kOnlyForSamples = "it applies only with --sample";
constexpr absl::string_view kNotForSamples = "it does not apply to sample profiles";
constexpr absl::string_view kHelpNames = "help-hidden help-list help-list-hidden";

// A command's own option comes before these, and an earlier row before a later one.
constexpr LlvmOptionRow kLlvmOptionRows[] = {
    {"", Support::kIgnored, "", kHelpNames},
    {"", Support::kIgnored, "LLVM prints nothing for it either", "print-all-options print-options"},
    // The last of these picks the command, so the other kind stays on only as in --sample=1.
    {"merge,show,overlap", Support::kRefused, "give it without a value", "sample"},
    {kAllSampleCommands, Support::kRefused, "give it without a value", "instr"},
    {"merge", Support::kIgnored, "", "compbinary"},

    {"merge,merge --sample", Support::kRefused, "LLVM cannot write GCC's format either", "gcc"},
    {"merge --sample", Support::kRefused, kNotForSamples, "supplement-instr-with-sample="},
    {"merge", Support::kRefused,
     "profvet fetches nothing; name each program, or give --debug-file-directory", "debuginfod"},
    {"merge --sample", Support::kRefused,
     "LLVM 17 dropped the compact encoding; --extbinary --use-md5 replaces it", "compbinary"},
    {"show,show --sample", Support::kRefused, kNoMemProf, "memory"},
    {"show", Support::kRefused, kOnlyForSamples, "json"},
    {"show", Support::kRefused, "--hot-func-list takes its threshold from the summary",
     "profile-summary-cutoff-hot= profile-summary-hot-count="},
    {"show --sample", Support::kRefused, kNotForSamples, "debug-info="},
    {kAllSampleCommands, Support::kRefused, "symbol lists are read whole",
     "profile-symbol-list-cutoff="},
    // This switch is listed with a value, because =false changes the result too.
    {kAllSampleCommands, Support::kRefused, "the summary always sums a function's contexts",
     "profile-summary-contextless="},

    {"merge", Support::kIgnored, kOnlyForSamples,
     "compress-all-sections convert-sample-profile-layout= drop-profile-symbol-list "
     "gen-cs-nested-profile gen-partial-profile output-size-limit= prof-sym-list= "
     "sample-frame-depth-for-cold-context= sample-merge-cold-context sample-trim-cold-context "
     "split-layout use-md5"},
    {"merge,merge --sample", Support::kIgnored, kNoMemProf,
     "memprof-full-schema memprof-random-hotness memprof-random-hotness-seed= memprof-version="},
    {"merge,show", Support::kIgnored, kNoMemProf, "profiled-binary="},
    {"merge --sample", Support::kIgnored, "it belongs to --supplement-instr-with-sample",
     "instr-prof-cold-threshold= suppl-min-size-threshold= zero-counter-threshold="},
    {"merge --sample", Support::kIgnored, kNotForSamples,
     "binary-file= correlate= debug-file-directory= debug-info= debuginfod keep-vtable-symbols "
     "max-debug-info-correlation-warnings= temporal-profile-max-trace-length= "
     "temporal-profile-trace-reservoir-size= write-prev-version"},
    {"show", Support::kIgnored, kOnlyForSamples, "show-sec-info-only"},
    {"show --sample", Support::kIgnored, kNotForSamples,
     "binary-ids covered detailed-summary-cutoffs= ic-targets list-below-cutoff "
     "max-debug-info-correlation-warnings= memop-sizes profile-version show-vtables showcs "
     "temporal-profile-traces text value-cutoff="},
    {"overlap", Support::kIgnored, kOnlyForSamples, "similarity-cutoff="},
    {"overlap --sample", Support::kIgnored, kNotForSamples, "cs"},

    {kAllCovCommands, Support::kRefused,
     "profvet fetches nothing; name each program, or give --debug-file-directory", "debuginfod"},
    {kAllCovCommands, Support::kRefused, "it is for testing llvm-cov itself",
     "dump-collected-objects dump-collected-paths"},
    {"cov show", Support::kRefused, "it is now called --name-allowlist", "name-whitelist="},
    {"cov export,cov report", Support::kIgnored, "only `cov show` picks functions",
     "line-coverage-gt= line-coverage-lt= name= name-allowlist= name-regex= name-whitelist= "
     "region-coverage-gt= region-coverage-lt="},
    // Clients pass these to every command.
    {"cov report,cov show", Support::kIgnored, "", "summary-only"},
    {"cov export", Support::kIgnored, "",
     "Xdemangler= show-branch-summary show-instantiation-summary show-mcdc-summary "
     "show-region-summary use-color"},

    {"profgen", Support::kRefused, "profvet prints no disassembly; llvm-objdump does",
     "disassemble-functions= show-canonical-fname show-disassembly-only show-pseudo-probe "
     "show-source-locations"},
    {"profgen", Support::kRefused, "profvet does not place a kernel's code", "kernel"},
    {"profgen", Support::kRefused, "profvet does not count loads of vtables",
     "data-access-perftrace="},
    {"profgen", Support::kRefused, "profvet reads .dwo files, but no package of them", "dwp="},
    {"profgen", Support::kRefused, "the pre-inliner has only LLVM's default for it",
     "csspgo-preinliner-multiplier-for-previous-inlining= sample-profile-cold-inline-threshold= "
     "sample-profile-inline-growth-limit= sample-profile-inline-limit-max= "
     "sample-profile-inline-limit-min= sort-profiled-scc-member="},
    {"profgen", Support::kRefused, "the summary always sums a function's contexts",
     "profile-summary-contextless="},
    {"profgen", Support::kIgnored, "each reason to drop samples is always given, with its count",
     "show-detailed-warning"},
};

struct LlvmSwitchGroup {
  absl::string_view command;  // With and without --sample.
  absl::string_view names;
};

constexpr LlvmSwitchGroup kLlvmSwitchGroups[] = {
    {"merge", "binary compbinary extbinary gcc text"},
    {"merge", "instr sample"},
    {"show", "instr memory sample"},
    {"overlap", "instr sample"},
};

struct MissingLlvmCommand {
  absl::string_view name;
  absl::string_view reason;
  absl::string_view remedy;
};

constexpr MissingLlvmCommand kMissingLlvmCommands[] = {
    {"cov gcov", "profvet does not read gcov's files", "Use llvm-cov gcov, or gcov."},
    {"xray extract", "profvet reads the map from the program", "Give the program to --instr_map."},
    {"xray fdr-dump", "profvet has another layout for records", "Use `profvet xray dump`."},
    {"xray graph", "profvet draws no graph of a log", "Use `profvet xray stack`, or llvm-xray."},
    {"xray graph-diff", "profvet draws no graph of a log", "Use `profvet diff`, or llvm-xray."},
};

bool ListHas(absl::string_view list, char separator, absl::string_view item) {
  const std::vector<absl::string_view> items = absl::StrSplit(list, separator);
  return std::ranges::find(items, item) != items.end();
}

Option OptionSpelled(absl::string_view spelling, Support support, absl::string_view reason) {
  const bool takes_value = absl::ConsumeSuffix(&spelling, "=");
  return {
      .name = spelling, .value = takes_value ? "VALUE" : "", .help = reason, .support = support};
}

}  // namespace

bool FollowsLlvm(const Command& command) {
  return command.StandsIn() || absl::StartsWith(command.name, "xray ");
}

void AddLlvmOptions(Command& command) {
  std::vector<Option>& options = command.options;
  options.insert(options.end(), {kVersionOption, kColourOption});
  const std::string full_name = FullName(command);
  for (const LlvmOptionRow& row : kLlvmOptionRows) {
    if (!row.commands.empty() && !ListHas(row.commands, ',', full_name)) continue;
    for (const absl::string_view spelling : absl::StrSplit(row.names, ' ')) {
      options.push_back(OptionSpelled(spelling, row.support, row.reason));
    }
  }
  for (const auto& [name, names] : kLlvmSwitchGroups) {
    if (name != command.name) continue;
    for (Option& option : options) {
      if (option.value.empty() && ListHas(names, ' ', option.name)) option.group = names;
    }
  }
}

std::optional<Option> FindLlvmLibraryOption(absl::string_view name) {
  static const auto spellings = [] {
    static constexpr char kList[] =
#include "debugtools/llvm_library_options.inc"
        ;
    absl::flat_hash_map<absl::string_view, absl::string_view> by_name;
    for (const absl::string_view spelling :
         absl::StrSplit(kList, absl::ByAnyChar(" \n"), absl::SkipEmpty())) {
      by_name.emplace(absl::StripSuffix(spelling, "="), spelling);
    }
    return by_name;
  }();
  const auto found = spellings.find(name);
  if (found == spellings.end()) return std::nullopt;
  return OptionSpelled(found->second, Support::kIgnored, "it is for other parts of LLVM");
}

bool AsksForHelp(const Arguments& arguments) {
  return arguments.Flag(kHelpOption) ||
         std::ranges::any_of(arguments.given(), [](const GivenOption& given) {
           return ListHas(kHelpNames, ' ', given.option.name);
         });
}

std::optional<Finding> RefuseLlvmCommand(const std::vector<std::string>& words) {
  for (const auto& [name, reason, remedy] : kMissingLlvmCommands) {
    const std::vector<std::string> start = absl::StrSplit(name, ' ');
    if (std::ranges::mismatch(start, words).in1 != start.end()) continue;
    Finding finding(kUnsupported, absl::StrCat("`", name, "` is not supported: ", reason));
    finding.remedy = std::string(remedy);
    return finding;
  }
  return std::nullopt;
}

}  // namespace profvet

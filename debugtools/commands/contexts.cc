// profvet contexts: inspects and transforms the context trie of a sample profile.

#include "absl/strings/strip.h"
#include "base/lines.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/sample_options.h"
#include "debugtools/terminal.h"
#include "ops/sample_profiles.h"
#include "sample/contexts/code_sizes.h"
#include "sample/contexts/context_views.h"
#include "sample/contexts/loader_views.h"
#include "sample/contexts/preinliner.h"
#include "sample/io/losses.h"
#include "sample/io/rules.h"
#include "sample/io/writer.h"

namespace profvet::contexts_command {
namespace {

constexpr Option kFunctionOption{
    "function", "NAME", "List the contexts of this function: name, demangled name or GUID"};
constexpr Option kContextOption{"context", "FRAMES", "Print the trie from this context down"};
constexpr Option kCallGraphOption{"call-graph", "", "Print the profiled call graph for Graphviz"};
constexpr Option kOrderOption{"order", "",
                              "List the functions top-down, as the pre-inliner visits them"};
constexpr Option kBaseOption{"base", "", "Write a profile with every context promoted to its base"};
constexpr Option kPreinlineOption{"preinline", "",
                                  "Write a profile with only the contexts that are worth inlining"};
constexpr Option kReplayOption{"replay", "",
                               "Write a profile with only the contexts that were inlined"};
constexpr Option kImportsOption{
    "imports", "", "List what ThinLTO will import for the module of --module or --only"};
constexpr Option kPromotionsOption{"promotions", "",
                                   "List the indirect calls that the compiler will make direct"};
constexpr Option kOnlyOption{"only", "NAME",
                             "Load only the contexts of this symbol and its callees (repeatable)"};
constexpr Option kModuleOption =
    Reads({"module", "OBJECT", "The same, for each function that this ELF file defines"});
constexpr Option kHotInlineThresholdOption{"sample-profile-hot-inline-threshold", "N",
                                           "Scales the size that is inlined (default: 1500)"};
constexpr Option kCodeSizesOption{
    "use-context-cost-for-preinliner", "",
    "Pre-inline by the machine code in --binary (the default); =0: by sampled lines"};
constexpr Option kHotCountOption{"profile-summary-hot-count", "N",
                                 "The hot threshold (default: from the summary)"};
constexpr Option kRelativeHotnessOption{
    "sample-profile-icp-relative-hotness", "PERCENT",
    "The share that a call's later targets need to be promoted (default: 25)"};
constexpr Option kMostPromotionsOption{"sample-profile-icp-max-prom", "N",
                                       "The most promotions at one call (default: 3)"};
constexpr Option kTextOption{"text", "", "Write profiles as text, not extbinary"};
constexpr Option kUseMd5Option{"use-md5", "", "Print and write GUIDs for names"};

Status CheckContextsUsage(const Arguments& arguments) {
  if (arguments.Paths().size() != 1) return Finding(kUsage, "contexts takes one sample profile");
  const int writes = arguments.Flag(kBaseOption) + arguments.Flag(kPreinlineOption) +
                     arguments.Flag(kReplayOption);
  const int graphs = arguments.Flag(kCallGraphOption) + arguments.Flag(kOrderOption);
  const int views = arguments.Has(kFunctionOption) + arguments.Has(kContextOption) +
                    arguments.Flag(kImportsOption) + arguments.Flag(kPromotionsOption);
  if (writes + graphs + views > 1) {
    return Finding(kUsage,
                   "give only one of --function, --context, --call-graph, --order, --base, "
                   "--preinline, --replay, --imports and --promotions");
  }
  if (arguments.Flag(kJsonOption) && writes + graphs > 0) {
    return Finding(kUsage,
                   "--json is for the trie, --function, --context, --imports and --promotions");
  }
  if (arguments.Flag(kImportsOption) && !arguments.Has(kModuleOption) &&
      !arguments.Has(kOnlyOption)) {
    return Finding(kUsage,
                   "--imports needs the module's functions: give --module OBJECT or --only NAME");
  }
  return {};
}

// Empty if no module is named.
Result<std::set<sample::Guid>> FunctionsOfModule(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::vector<std::string> in_modules,
                   ops::FunctionsOfBinaries(arguments.Values(kModuleOption)));
  if (arguments.Has(kModuleOption) && in_modules.empty()) {
    return Finding(kUsage, "--module names a file that defines no functions");
  }
  std::set<sample::Guid> wanted;
  for (const std::string& name : in_modules) wanted.insert(sample::GuidOf(name));
  for (const std::string& name : arguments.Values(kOnlyOption)) {
    for (const auto spelling : sample::SpellingsOf(name)) wanted.insert(sample::GuidOf(spelling));
  }
  return wanted;
}

Result<sample::ParsedFile> LoadContexts(const Arguments& arguments,
                                        const std::set<sample::Guid>& wanted) {
  ASSIGN_OR_RETURN(const sample::Remapping remapping, RemappingOf(arguments));
  ASSIGN_OR_RETURN(const sample::Names names, BorrowedNames(arguments, kSampleBinaryOption));
  ASSIGN_OR_RETURN(
      sample::ParsedFile file,
      ReadSampleProfile(arguments.Paths()[0], {.only = remapping.WithOldNames(wanted)}));
  file.profile.names.Add(names);
  sample::ForgetOverflows(file.profile);
  if (arguments.Has(kRemappingOption)) {
    remapping.Apply(file.profile);
    sample::Conflicts conflicts;
    sample::Settle(file.profile.records, conflicts);
    PrintSampleLosses(file.profile, conflicts);
  }
  return file;
}

// Empty if the pre-inliner is to count sampled lines instead.
Result<sample::CodeSizes> SizesOfBinaries(const Arguments& arguments,
                                          const sample::Profile& profile) {
  if (!arguments.Flag(kPreinlineOption) || !arguments.Has(kSampleBinaryOption) ||
      (arguments.Has(kCodeSizesOption) && !arguments.Flag(kCodeSizesOption))) {
    return sample::CodeSizes();
  }
  Result<sample::CodeSizes> sizes =
      sample::CodeSizes::OfPrograms(arguments.Values(kSampleBinaryOption), profile);
  if (sizes.ok() ? !sizes->empty() : sizes.finding().rule == &kOutOfResources) return sizes;
  // A file that has no code to measure can still lend its names.
  Finding warning =
      sizes.ok()
          ? Finding(
                sample::kWrongBinary,
                "--binary has no linked code with debug information for the profile's functions")
          : sizes.finding();
  warning.severity = Severity::kWarning;
  warning.message += "; sizes are numbers of sampled lines instead";
  PrintFindings({warning});
  return sample::CodeSizes();
}

Result<std::string> ShowLoaderDecisions(const Arguments& arguments,
                                        std::set<sample::Guid> defined) {
  // The threshold comes from the whole profile, whichever module is compiled.
  ASSIGN_OR_RETURN(const sample::ParsedFile file, LoadContexts(arguments, {}));
  sample::LoaderOptions options;
  if (!defined.empty()) options.defined = std::move(defined);
  ASSIGN_OR_RETURN(options.hot,
                   arguments.Number(kHotCountOption, file.summary().Threshold(sample::kHotCutoff)));
  ASSIGN_OR_RETURN(options.relative_hotness,
                   arguments.Number(kRelativeHotnessOption, options.relative_hotness));
  ASSIGN_OR_RETURN(options.most_promotions,
                   arguments.Number(kMostPromotionsOption, options.most_promotions));
  if (file.profile.traits.probes) {
    for (const Option* option : {&kModuleOption, &kSampleBinaryOption}) {
      for (const std::string& path : arguments.Values(*option)) {
        RETURN_IF_ERROR(options.call_kinds.AddFile(path));
      }
    }
  }
  if (!sample::HasSamplesOfModule(file.profile, options)) {
    Finding warning(sample::kWrongBinary, "the profile has no function of the module");
    warning.cause =
        "The module never ran, or its functions are spelled differently in the profile.";
    warning.remedy = "Give --only mangled names. Compile --module with the profiled build's flags.";
    PrintFindings({warning});
  }
  const sample::Names shown = arguments.Flag(kUseMd5Option) ? sample::Names() : file.profile.names;
  const bool json = arguments.Flag(kJsonOption);
  if (arguments.Flag(kImportsOption)) {
    return (json ? sample::ShowImportsAsJson : sample::ShowImports)(
        sample::PredictImports(file.profile, options), options.hot, shown);
  }
  return (json ? sample::ShowPromotionsAsJson : sample::ShowPromotions)(
      sample::PredictPromotions(file.profile, options), options.hot, shown);
}

Status WritePromotedProfile(const Arguments& arguments, sample::Profile profile) {
  const auto encoding =
      arguments.Flag(kTextOption) ? sample::Encoding::kText : sample::Encoding::kExtBinary;
  RETURN_IF_ERROR(CheckSampleOutput(arguments, encoding));
  using Policy = sample::PreInlineOptions::Policy;
  sample::PreInlineOptions options;
  if (arguments.Flag(kBaseOption)) options.policy = Policy::kNothing;
  if (arguments.Flag(kReplayOption)) options.policy = Policy::kReplay;
  ASSIGN_OR_RETURN(options.cold_count, OptionalNumber(arguments, kSampleColdCountOption));
  ASSIGN_OR_RETURN(options.hot_threshold,
                   arguments.Number(kHotInlineThresholdOption, options.hot_threshold));
  ASSIGN_OR_RETURN(const sample::CodeSizes sizes, SizesOfBinaries(arguments, profile));
  if (!sizes.empty()) options.code_sizes = &sizes;
  sample::Conflicts conflicts;
  sample::PreInline(profile, options, conflicts);
  PrintSampleLosses(profile, conflicts);

  Findings warnings;
  ASSIGN_OR_RETURN(const std::string file,
                   sample::Write(profile, {encoding, arguments.Flag(kUseMd5Option)}, warnings));
  PrintFindings(warnings.list());
  return WriteSampleOutput(arguments, encoding, file);
}

Result<std::string> ShowCallsOfContexts(const Arguments& arguments, sample::Profile profile,
                                        const sample::Names& shown) {
  ASSIGN_OR_RETURN(const uint64_t cold,
                   arguments.Number(kSampleColdCountOption,
                                    sample::Summarize(profile).Threshold(sample::kColdCutoff)));
  const sample::CallGraph graph =
      profile.traits.contexts ? sample::CallGraphOf(sample::ContextTrie(std::move(profile.records)))
                              : sample::CallGraphOf(profile.records);
  if (arguments.Flag(kCallGraphOption)) return sample::ShowAsDot(graph, shown);
  return sample::ShowFunctionList(sample::TopDownOrder(graph, cold), shown);
}

Result<std::string> ShowContextNodes(const Arguments& arguments, sample::Profile profile,
                                     const sample::Names& shown) {
  const sample::ContextTrie trie(std::move(profile.records));
  const auto show = [&](const sample::NodeList& nodes, auto as_text) {
    return arguments.Flag(kJsonOption) ? sample::ShowNodesAsJson(nodes, shown)
                                       : as_text(nodes, shown);
  };
  if (const auto function = arguments.Value(kFunctionOption)) {
    const sample::NodeList nodes = sample::ContextsOfFunction(trie, *function, profile.names);
    if (!nodes.empty()) return show(nodes, sample::ShowContexts);
    Finding absent(kUsage, "the profile has no context of a function " + Quoted(*function));
    absent.remedy = "`profvet contexts FILE` shows them all.";
    return absent;
  }
  const sample::ContextTrie::Node* top = &trie.root();
  if (const auto text = arguments.Value(kContextOption)) {
    absl::string_view frames = *text;
    if (absl::ConsumePrefix(&frames, "[")) absl::ConsumeSuffix(&frames, "]");
    const Result<sample::Context> context = sample::ParseContext(frames, profile.names);
    if (!context.ok()) return Finding(kUsage, "--context: " + context.finding().message);
    top = trie.Find(*context);
    if (top == nullptr) return Finding(kUsage, "the profile has no context " + Quoted(*text));
  }
  return show(sample::Subtree(*top), sample::ShowTree);
}

Result<int> RunContexts(const Arguments& arguments) {
  RETURN_IF_ERROR(CheckContextsUsage(arguments));
  ASSIGN_OR_RETURN(const std::set<sample::Guid> defined, FunctionsOfModule(arguments));
  if (arguments.Flag(kImportsOption) || arguments.Flag(kPromotionsOption)) {
    ASSIGN_OR_RETURN(const std::string text, ShowLoaderDecisions(arguments, defined));
    RETURN_IF_ERROR(WriteSampleOutput(arguments, sample::Encoding::kText, text));
    return kExitClean;
  }
  ASSIGN_OR_RETURN(sample::ParsedFile file, LoadContexts(arguments, defined));
  sample::Profile& profile = file.profile;
  const bool calls = arguments.Flag(kCallGraphOption) || arguments.Flag(kOrderOption);
  if (!profile.traits.contexts && !calls) {
    Finding finding(kUsage, "the profile has no calling contexts");
    finding.remedy =
        "--call-graph, --order, --imports and --promotions work without. `profvet show --sample` "
        "prints it.";
    return Status(finding).In(arguments.Paths()[0]);
  }
  if (arguments.Flag(kBaseOption) || arguments.Flag(kPreinlineOption) ||
      arguments.Flag(kReplayOption)) {
    RETURN_IF_ERROR(WritePromotedProfile(arguments, std::move(profile)));
    return kExitClean;
  }
  const sample::Names shown = arguments.Flag(kUseMd5Option) ? sample::Names() : profile.names;
  ASSIGN_OR_RETURN(const std::string text, (calls ? ShowCallsOfContexts : ShowContextNodes)(
                                               arguments, std::move(profile), shown));
  RETURN_IF_ERROR(WriteSampleOutput(arguments, sample::Encoding::kText, text));
  return kExitClean;
}

const Registration kContextsCommand({
    .name = "contexts",
    .usage = "[options] FILE",
    .summary = "Inspect and transform the calling contexts of a sample profile",
    .details =
        R"(Without options, prints the context trie. Named and MD5 profiles give the same result.

Examples:
  profvet contexts --context 'main:3 @ parse' all.prof
  profvet contexts --function parse --binary ./server small.prof
  profvet contexts --call-graph all.prof | dot -Tsvg > calls.svg
  profvet contexts --preinline --binary ./server -o preinlined.prof small.prof
  profvet contexts --imports --module parser.o all.prof
  profvet contexts --promotions --binary ./server all.prof
)",
    .options = {kFunctionOption,
                kContextOption,
                kCallGraphOption,
                kOrderOption,
                kBaseOption,
                kPreinlineOption,
                kReplayOption,
                kImportsOption,
                kPromotionsOption,
                kOnlyOption,
                kModuleOption,
                kSampleColdCountOption,
                kHotCountOption,
                kRelativeHotnessOption,
                kMostPromotionsOption,
                kCodeSizesOption,
                kHotInlineThresholdOption,
                kOutputOption,
                kTextOption,
                kUseMd5Option,
                kJsonOption.WithHelp("Print the contexts, imports or promotions as JSON"),
                kSampleBinaryOption,
                kSampleNamesOption,
                kRemappingOption},
    .run = RunContexts,
});

}  // namespace
}  // namespace profvet::contexts_command

// profvet contexts: inspects and transforms the context trie of a sample profile.

#include "absl/strings/strip.h"
#include "base/lines.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/sample_options.h"
#include "debugtools/terminal.h"
#include "ops/sample_profiles.h"
#include "sample/contexts/context_views.h"
#include "sample/contexts/preinliner.h"
#include "sample/io/losses.h"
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
constexpr Option kOnlyOption{"only", "NAME",
                             "Load only the contexts of this symbol and its callees (repeatable)"};
constexpr Option kModuleOption =
    Reads({"module", "OBJECT", "The same, for each function that this ELF file defines"});
constexpr Option kHotInlineThresholdOption{"sample-profile-hot-inline-threshold", "N",
                                           "Scales the size that is inlined (default: 1500)"};
constexpr Option kTextOption{"text", "", "Write profiles as text, not extbinary"};
constexpr Option kUseMd5Option{"use-md5", "", "Print and write GUIDs for names"};

Status CheckContextsUsage(const Arguments& arguments) {
  if (arguments.Paths().size() != 1) return Finding(kUsage, "contexts takes one sample profile");
  const int writes = arguments.Flag(kBaseOption) + arguments.Flag(kPreinlineOption) +
                     arguments.Flag(kReplayOption);
  const int graphs = arguments.Flag(kCallGraphOption) + arguments.Flag(kOrderOption);
  if (writes + graphs + arguments.Has(kFunctionOption) + arguments.Has(kContextOption) > 1) {
    return Finding(kUsage,
                   "give only one of --function, --context, --call-graph, --order, --base, "
                   "--preinline and --replay");
  }
  if (arguments.Flag(kJsonOption) && writes + graphs > 0) {
    return Finding(kUsage, "--json is for the trie, --function and --context");
  }
  return {};
}

Result<sample::Profile> LoadContexts(const Arguments& arguments) {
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
  ASSIGN_OR_RETURN(const sample::Remapping remapping, RemappingOf(arguments));
  ASSIGN_OR_RETURN(const sample::Names names, BorrowedNames(arguments, kSampleBinaryOption));
  ASSIGN_OR_RETURN(
      sample::ParsedFile file,
      ReadSampleProfile(arguments.Paths()[0], {.only = remapping.WithOldNames(wanted)}));
  file.profile.names.Add(names);
  sample::ForgetOverflows(file.profile);
  if (arguments.Has(kSampleRemappingOption)) {
    remapping.Apply(file.profile);
    sample::Conflicts conflicts;
    sample::Settle(file.profile.records, conflicts);
    PrintSampleLosses(file.profile, conflicts);
  }
  return std::move(file.profile);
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
  ASSIGN_OR_RETURN(sample::Profile profile, LoadContexts(arguments));
  const bool calls = arguments.Flag(kCallGraphOption) || arguments.Flag(kOrderOption);
  if (!profile.traits.contexts && !calls) {
    Finding finding(kUsage, "the profile has no calling contexts");
    finding.remedy = "--call-graph and --order work without. `profvet show --sample` prints it.";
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
  profvet contexts --preinline -o preinlined.prof small.prof
)",
    .options = {kFunctionOption, kContextOption, kCallGraphOption, kOrderOption, kBaseOption,
                kPreinlineOption, kReplayOption, kOnlyOption, kModuleOption, kSampleColdCountOption,
                kHotInlineThresholdOption, kOutputOption, kTextOption, kUseMd5Option,
                kJsonOption.WithHelp("Print the contexts as JSON"), kSampleBinaryOption,
                kSampleNamesOption, kSampleRemappingOption},
    .run = RunContexts,
});

}  // namespace
}  // namespace profvet::contexts_command

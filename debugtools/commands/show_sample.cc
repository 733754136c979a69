// profvet show --sample

#include "base/lines.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/sample_options.h"
#include "debugtools/terminal.h"
#include "os/output_file.h"
#include "sample/io/selection.h"
#include "sample/io/show.h"

namespace profvet::show_sample_command {
namespace {

constexpr Option kFunctionOption{"function", "NAME",
                                 "Only this function (name, demangled name or GUID) or context"};
constexpr Option kAllFunctionsOption{"all-functions", "", "Every function (default)"};
constexpr Option kDetailedSummaryOption{"detailed-summary", "", "Add the summary"};
constexpr Option kHotFuncListOption{"hot-func-list", "", "Add a table of the hot functions"};
constexpr Option kTopNOption{"topn", "N", "The same, with only the N hottest"};
constexpr Option kSymbolsOption{"show-prof-sym-list", "", "Add the symbol list"};
constexpr Option kSectionsOption{"show-sec-info-only", "",
                                 "Only the sections of an extbinary profile"};
constexpr Option kShowFormatOption{"show-format", "FORMAT", "`text` (default) or `json`"};

Result<std::string> SampleReport(const Arguments& arguments, const sample::ParsedFile& file,
                                 bool json) {
  if (arguments.Flag(kSectionsOption)) {
    if (file.encoding == sample::Encoding::kExtBinary) {
      return sample::ShowSections(file.sections, file.size);
    }
    Say("--show-sec-info-only shows nothing: only extbinary profiles have sections");
    return "";
  }
  const auto show = json ? sample::ShowAsJson : sample::ShowFunctions;
  const std::string function = arguments.Value(kFunctionOption).value_or("");
  std::string text;
  if (function.empty() || arguments.Flag(kAllFunctionsOption)) {
    text = show(file.profile);
  } else {
    const sample::Profile selected = sample::SelectFunction(file.profile, function);
    if (selected.records.empty()) Say("the profile has no function " + Quoted(function));
    text = show(selected);
  }
  if (arguments.Flag(kSymbolsOption)) text += sample::ShowSymbolList(file.profile);
  if (arguments.Flag(kDetailedSummaryOption)) text += sample::ShowSummary(file.summary());
  ASSIGN_OR_RETURN(const uint64_t most, arguments.Number(kTopNOption, 0));
  if (most != 0 || arguments.Flag(kHotFuncListOption)) {
    text += sample::ShowHotFunctions(file.profile, file.summary(), most);
  }
  return text;
}

Result<int> RunSampleShow(const Arguments& arguments) {
  if (arguments.Paths().size() != 1) return Finding(kUsage, "show takes one file");
  ASSIGN_OR_RETURN(const size_t format, arguments.Choice(kShowFormatOption, {"text", "json"}));
  ASSIGN_OR_RETURN(const sample::Names names, BorrowedNames(arguments, kSampleBinaryOption));
  ASSIGN_OR_RETURN(const auto discriminators, DiscriminatorsOf(arguments));
  ASSIGN_OR_RETURN(sample::ParsedFile file,
                   ReadSampleProfile(arguments.Paths()[0], {.discriminators = discriminators}));
  file.profile.names.Add(names);
  ASSIGN_OR_RETURN(const std::string text,
                   SampleReport(arguments, file, format == 1 || arguments.Flag(kJsonOption)));
  RETURN_IF_ERROR(WriteFile(arguments.Value(kOutputOption).value_or("-"), text));
  return kExitClean;
}

const Registration kSampleShowCommand({
    .name = "show",
    .selector = "sample",
    .usage = "[options] FILE",
    .summary = "Print a sample profile",
    .details = R"(Examples:
  profvet show --sample --function=main all.prof
  profvet show --sample --topn=10 --binary=./server small.prof
  profvet show --sample --show-sec-info-only all.prof
)",
    .options = {kSampleSelector,
                kOutputOption,
                kFunctionOption,
                kAllFunctionsOption,
                {"counts", "", "The counts of each line (always shown)"},
                kDetailedSummaryOption,
                kHotFuncListOption,
                kTopNOption,
                kSymbolsOption,
                kSectionsOption,
                kFlowSensitiveOption,
                kDiscriminatorPassOption,
                kShowFormatOption,
                kJsonOption.WithHelp("The same as --show-format=json"),
                kSampleBinaryOption,
                kSampleNamesOption},
    .run = RunSampleShow,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet::show_sample_command

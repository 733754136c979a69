// profvet diff: differences in content between two profiles.

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/reports.h"
#include "debugtools/stand_in.h"
#include "debugtools/terminal.h"
#include "ops/family.h"

namespace profvet::diff_command {
namespace {

constexpr Option kFunctionOption{"function", "NAME",
                                 "Only this function: name, demangled name or name hash"};
constexpr Option kQuietOption{"quiet", "", "List no differences; just set the exit status", "q"};

std::string DifferenceLine(const Difference& difference) {
  const std::string function =
      difference.function.empty() ? "" : Demangle(difference.function) + ": ";
  return Printable(absl::StrCat(function, difference.field, ": ",
                                difference.left.value_or("absent"), " -> ",
                                difference.right.value_or("absent"))) +
         "\n";
}

Json DifferenceJson(const Difference& difference) {
  return {{"function", difference.function},
          {"field", difference.field},
          {"left", difference.left ? Json(*difference.left) : Json()},
          {"right", difference.right ? Json(*difference.right) : Json()}};
}

Result<int> RunDiff(const Arguments& arguments) {
  const std::vector<std::string> paths = arguments.Paths();
  if (paths.size() != 2) return Finding(kUsage, "diff takes two files");
  ops::SortedFiles files;
  for (const std::string& path : paths) {
    const Result<const ops::Family*> family = ops::FamilyOf(path);
    if (!family.ok()) return AsFatal(family.finding());
    if (files.groups.empty() || files.groups[0].family != *family) {
      files.groups.push_back({*family, {path}});
    }
  }
  ASSIGN_OR_RETURN(const ops::SortedFiles::Group group, ops::OnlyGroup(files));

  std::optional<FunctionQuery> function;
  if (const auto name = arguments.Value(kFunctionOption)) function.emplace(*name);
  const bool json = arguments.Flag(kJsonOption);
  const bool quiet = arguments.Flag(kQuietOption);
  JsonListPrinter list("differences");
  uint64_t count = 0;
  const auto show = [&](const Difference& difference) {
    if (function && !function->MatchesName(difference.function)) return;
    ++count;
    if (quiet) return;
    json ? list.Add(DifferenceJson(difference)) : Print(DifferenceLine(difference));
  };
  Findings warnings;
  const Status compared = group.family->diff(paths[0], paths[1], show, warnings);
  PrintFindings(warnings.list());
  if (!compared.ok()) return AsFatal(compared.finding());
  if (json) {
    list.Finish({{"left", paths[0]}, {"right", paths[1]}, {"equal", count == 0}});
  } else if (!quiet && count > 0) {
    Say(Plural(count, "difference"));
  }
  return count == 0 ? kExitClean : kExitFindings;
}

const Registration kDiffCommand({
    .name = "diff",
    .usage = "[options] A B",
    .summary = "Show how two profiles differ in content",
    .details = R"(The two may be of any version and encoding. Each line reads "what: in A -> in B".
Exits with 0 if the content is equal, 1 if it differs, and 2 if a file cannot be read.

Examples:
  profvet diff before.profdata after.profdata
  profvet diff --function main default.profraw expected.proftext
)",
    .options = {kFunctionOption, kQuietOption, kJsonOption},
    .run = RunDiff,
});

}  // namespace
}  // namespace profvet::diff_command

// profvet blame: which inputs gave a function its counts, and which tests reached a line.

#include "instr/check/blame.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/merge_inputs.h"
#include "debugtools/reports.h"
#include "debugtools/terminal.h"
#include "ops/family.h"
#include "ops/line_blame.h"
#include "os/input_file.h"
#include "os/parallel.h"

namespace profvet::blame_command {
namespace {

constexpr Option kFunctionOption{"function", "NAME", "Name, demangled name or hash"};
constexpr Option kLineOption{"line", "TEXT",
                             "FILE:N: list the tests that reached this source line"};
constexpr Option kTopOption{"top", "N",
                            "How many to list; 0 is all (default: 5; JSON and --line: all)"};

double PercentOfCounter(uint64_t value, const check::BlamedCounter& counter) {
  return 100.0 * static_cast<double>(value) / static_cast<double>(counter.total);
}

void PrintBlame(const check::BlamedFunction& function, const std::vector<std::string>& paths,
                uint64_t top) {
  Print(Printable(absl::StrCat(Demangle(function.function), function.variant.empty() ? "" : ", ",
                               function.variant, ": in ", function.inputs, " of ",
                               Plural(paths.size(), "input"))) +
        "\n");
  for (const check::BlamedCounter& counter : function.counters) {
    Print(absl::StrCat("  ", Printable(counter.label), ": total ", counter.total));
    if (counter.parts.size() > 1) Print(absl::StrCat(", median ", counter.median));
    Print("\n");
    size_t shown = 0;
    for (const auto& [input, value, outlier] : counter.parts) {
      if (shown == top) break;
      ++shown;
      Print(absl::StrFormat("    %6.2f%% %20d  %s%s\n", PercentOfCounter(value, counter), value,
                            Printable(paths[input]), outlier ? "  <- outlier" : ""));
    }
    if (shown < counter.parts.size()) {
      Print(absl::StrCat("    and ", Plural(counter.parts.size() - shown, "more input"), "\n"));
    }
  }
}

Json BlameJson(const check::BlamedFunction& function, const std::vector<std::string>& paths,
               uint64_t top) {
  Json counters = Json::array();
  for (const check::BlamedCounter& counter : function.counters) {
    Json shares = Json::array();
    for (const auto& [input, value, outlier] : counter.parts) {
      if (shares.size() == top) break;
      shares.push_back({{"file", paths[input]},
                        {"count", value},
                        {"percent", PercentOfCounter(value, counter)},
                        {"outlier", outlier}});
    }
    counters.push_back({{"counter", counter.label},
                        {"total", counter.total},
                        {"median", counter.median},
                        {"shares", shares}});
  }
  return {{"function", function.function},
          {"demangled", Demangle(function.function)},
          {"variant", function.variant},
          {"inputs", function.inputs},
          {"counters", counters}};
}

// One list for each path; an empty one, and a finding, if the file cannot be read.
std::vector<std::vector<Share>> ReadShares(const std::vector<std::string>& paths,
                                           const ops::ShareFinder& find, unsigned threads,
                                           Findings& findings) {
  std::vector<std::vector<Share>> shares(paths.size());
  const auto read = [&](size_t input) -> Status {
    ASSIGN_OR_RETURN(const std::string file, ReadFile(paths[input]));
    ASSIGN_OR_RETURN(shares[input], find(file).In(paths[input]));
    return {};
  };
  std::vector<Status> statuses(paths.size());
  ParallelFor(paths.size(), threads,
              [&](size_t input, unsigned) { statuses[input] = read(input); });
  for (const Status& status : statuses) {
    if (!status.ok()) findings.Add(status.finding());
  }
  return shares;
}

Result<int> RunLineBlame(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const ops::LineQuery query,
                   ops::LineQuery::Parse(*arguments.Value(kLineOption)));
  ASSIGN_OR_RETURN(const uint64_t top, arguments.Number(kTopOption, 0));
  ASSIGN_OR_RETURN(const unsigned threads, ThreadCount(arguments));
  ASSIGN_OR_RETURN(
      const ops::LineBlame blame,
      ops::BlameLine(query, arguments.Paths(), arguments.Values(kBinaryOption), threads));
  std::vector<std::pair<std::string, std::optional<uint64_t>>> tests(blame.tests.begin(),
                                                                     blame.tests.end());
  std::ranges::stable_sort(tests, std::greater(), [](const auto& test) { return test.second; });
  if (top != 0 && top < tests.size()) tests.resize(top);
  if (arguments.Flag(kJsonOption)) {
    JsonListPrinter list("tests");
    for (const auto& [name, count] : tests)
      list.Add({{"name", name}, {"count", count ? Json(*count) : Json()}});
    list.Finish({{"file", blame.file},
                 {"line", query.line},
                 {"reached_by", blame.tests.size()},
                 {"all_tests", blame.all_tests},
                 {"left_out", blame.left_out},
                 {"findings", ToJson(blame.findings)}});
  } else {
    PrintFindings(blame.findings.list());
    Print(absl::StrCat(
        Printable(blame.file), ":", query.line, ": reached by ", blame.tests.size(), " of ",
        Plural(blame.all_tests, "test"),
        blame.left_out > 0 ? absl::StrCat("; ", blame.left_out, " more could not be read") : "",
        "\n"));
    for (const auto& [name, count] : tests) {
      Print(absl::StrCat("  ", Printable(name), count ? " (" + Plural(*count, "time") + ")" : "",
                         "\n"));
    }
  }
  return blame.findings.Count(Severity::kError) > 0 ? kExitFindings : kExitClean;
}

Result<int> RunBlame(const Arguments& arguments) {
  if (arguments.Has(kFunctionOption) == arguments.Has(kLineOption)) {
    return Finding(kUsage, "blame needs --function NAME or else --line FILE:N");
  }
  if (arguments.Has(kLineOption)) return RunLineBlame(arguments);
  if (arguments.Has(kBinaryOption)) return Finding(kUsage, "--binary needs --line");
  const FunctionQuery query(*arguments.Value(kFunctionOption));
  const bool json = arguments.Flag(kJsonOption);
  ASSIGN_OR_RETURN(uint64_t top, arguments.Number(kTopOption, json ? 0 : 5));
  if (top == 0) top = UINT64_MAX;
  ASSIGN_OR_RETURN(const unsigned threads, ThreadCount(arguments));
  ASSIGN_OR_RETURN(const ops::SortedFiles files, ops::SortByFamily(arguments.Paths()));
  ASSIGN_OR_RETURN(const ops::SortedFiles::Group group, ops::OnlyGroup(files));
  if (group.family->blame == nullptr) return ops::DoesNotApply("blame", *group.family);

  Findings findings = files.warnings;
  for (const Finding& finding : files.unclaimed) findings.Add(finding);
  const std::vector<check::BlamedFunction> functions =
      check::Blame(ReadShares(group.paths, group.family->blame(query), threads, findings));
  const bool short_of_resources = findings.Count(kOutOfResources) > 0;
  if (!json || functions.empty() || short_of_resources) PrintFindings(findings.list());
  if (short_of_resources) return kExitFailed;
  if (functions.empty()) {
    Finding absent(kUsage, "no input has a function " + Quoted(query.text()));
    absent.remedy = "`profvet show --all-functions FILE` lists the names.";
    return absent;
  }
  JsonListPrinter list("functions");
  for (const check::BlamedFunction& function : functions) {
    json ? list.Add(BlameJson(function, group.paths, top)) : PrintBlame(function, group.paths, top);
  }
  if (json) list.Finish({{"files", files.total}, {"findings", ToJson(findings)}});
  return findings.Count(Severity::kError) > 0 ? kExitFindings : kExitClean;
}

const Registration kBlameCommand({
    .name = "blame",
    .usage = "--function NAME | --line FILE:N [options] PATH...",
    .summary = "Show which inputs gave a function its counts, or which tests reached a line",
    .details = R"(Outliers come first: counts that are implausible or over 100 times the median.
An input that cannot be read is reported and left out, and the exit status is then 1.
--line takes the indexes of `collect --index`, or with --binary one profile for each test.

Examples:
  profvet blame --function parse_header profiles/
  profvet blame --function 'ns::Parser::Next' --top 0 --json profiles/
  profvet blame --line src/parser.c:120 tests.index
  profvet blame --line parser.c:120 --binary app profiles/
)",
    .options = {kFunctionOption, kLineOption, kBinaryOption, kTopOption, kJsonOption,
                kThreadsOption},
    .run = RunBlame,
});

}  // namespace
}  // namespace profvet::blame_command

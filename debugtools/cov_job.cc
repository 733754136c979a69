#include "debugtools/cov_job.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "coverage/rules.h"
#include "debugtools/command.h"
#include "debugtools/cov_files.h"
#include "debugtools/cov_inputs.h"
#include "debugtools/cov_names.h"
#include "debugtools/merge_inputs.h"
#include "debugtools/terminal.h"
#include "os/descriptor.h"
#include "os/output_file.h"

namespace profvet {
namespace {

constexpr Option kCovNoProfileOption{"empty-profile", "", "Report as if nothing had run"};
constexpr Option kCovIdFolderOption = Reads(
    {"debug-file-directory", "DIR", "Look in DIR/.build-id for the profile's other programs"});
constexpr Option kCovCheckIdsOption{"check-binary-ids", "",
                                    "Fail if a program that wrote the profile is missing"};
constexpr Option kCovDumpOption{"dump", "", "List every warning, however many are alike"};
constexpr Option kCovColourOption{"use-color", "", "Colour the report (default: on a terminal)"};

struct CovColumn {
  Option option;
  bool coverage::Style::* shown;
};

constexpr CovColumn kCovColumns[] = {
    {{"show-region-summary", "", "Columns for regions (default; =false drops them)"},
     &coverage::Style::region_summary},
    {{"show-branch-summary", "", "Columns for branches (default; =false drops them)"},
     &coverage::Style::branch_summary},
    {{"show-instantiation-summary", "", "Columns for instantiations"},
     &coverage::Style::instantiation_summary},
    {{"show-mcdc-summary", "", "Columns for MC/DC"}, &coverage::Style::mcdc_summary},
};

struct CovOperands {
  std::vector<std::string> programs;
  std::vector<std::string> sources;
};

// The first operand is a program, unless it follows --sources. The others are sources.
CovOperands SortCovOperands(const Arguments& arguments) {
  CovOperands sorted{.sources = arguments.Paths()};
  const size_t before =
      arguments.PositionalBefore(kCovSourcesOption).value_or(sorted.sources.size());
  const std::vector<std::string> marked = arguments.Values(kCovSourcesOption);
  sorted.sources.insert(sorted.sources.begin() + before, marked.begin(), marked.end());
  if (before > 0) {
    sorted.programs.push_back(sorted.sources[0]);
    sorted.sources.erase(sorted.sources.begin());
  }
  std::ranges::move(arguments.Values(kCovObjectOption), std::back_inserter(sorted.programs));
  return sorted;
}

coverage::Style CovStyle(const Arguments& arguments, const std::string& output) {
  coverage::Style style;
  for (const auto& [option, shown] : kCovColumns) {
    if (arguments.Has(option)) style.*shown = arguments.Flag(option);
  }
  style.escape_source = output == "-" && isatty(STDOUT_FILENO) != 0;
  style.colour = arguments.Has(kCovColourOption) ? arguments.Flag(kCovColourOption)
                                                 : output == "-" && WantsColour(stdout);
  return style;
}

// The programs that wrote the profile and are not among `maps`, as far as they can be found.
Result<std::vector<std::string>> ProgramsByBuildId(const Arguments& arguments,
                                                   const coverage::ProfileCounts& counts,
                                                   const std::vector<coverage::CoverageMap>& maps) {
  std::vector<std::string> found;
  for (const std::string& id : counts.binary_ids()) {
    if (std::ranges::find(maps, id, &coverage::CoverageMap::build_id) != maps.end()) continue;
    const std::string hex = absl::BytesToHexString(id);
    const size_t before = found.size();
    for (const std::string& folder : arguments.Values(kCovIdFolderOption)) {
      std::string path =
          absl::StrCat(folder, "/.build-id/", hex.substr(0, 2), "/", hex.substr(2), ".debug");
      std::error_code error;
      if (found.size() == before && std::filesystem::exists(path, error)) found.push_back(path);
    }
    if (found.size() > before || !arguments.Flag(kCovCheckIdsOption)) continue;
    Finding finding(kUsage, "the profile has counts from a program with the build ID " + hex);
    finding.remedy = "Name that program with --object, or leave out --check-binary-ids.";
    return finding;
  }
  return found;
}

bool LacksNames(const coverage::CoverageMap& map) {
  return std::ranges::any_of(map.functions, [](const auto& it) { return it.name.empty(); });
}

struct CovInputs {
  coverage::ProfileCounts counts;
  std::vector<coverage::CoverageMap> maps;
  coverage::Coverage coverage;
};

Status ReadCovInputs(const Arguments& arguments, const std::vector<std::string>& programs,
                     CovInputs& inputs, Findings& findings) {
  const std::vector<std::string> profiles = arguments.Values(kCovProfileOption);
  if (profiles.empty() != arguments.Flag(kCovNoProfileOption)) {
    return Finding(kUsage, "give either --instr-profile or --empty-profile");
  }
  if (!programs.empty() || !arguments.Has(kCovIdFolderOption)) {
    ASSIGN_OR_RETURN(inputs.maps, ReadCovPrograms(arguments, programs, findings));
  }
  if (!profiles.empty()) {
    const bool with_names =
        arguments.Has(kCovIdFolderOption) || std::ranges::any_of(inputs.maps, LacksNames);
    ASSIGN_OR_RETURN(inputs.counts, ReadCovProfile(arguments, profiles, programs, with_names));
  }
  const coverage::ProfileCounts& counts = inputs.counts;
  ASSIGN_OR_RETURN(const auto more, ProgramsByBuildId(arguments, counts, inputs.maps));
  if (!more.empty() || inputs.maps.empty()) {
    ASSIGN_OR_RETURN(auto maps, ReadCovPrograms(arguments, more, findings));
    std::ranges::move(maps, std::back_inserter(inputs.maps));
  }
  inputs.coverage = coverage::Join(inputs.maps, counts, findings);
  const auto ran = [](const coverage::Function& function) { return function.count() > 0; };
  if (!profiles.empty() && std::ranges::none_of(inputs.coverage.functions, ran)) {
    findings.Add(FileFinding(coverage::kNothingCovered, profiles[0],
                             "has no counts for any function of the programs"));
  }
  return {};
}

}  // namespace

std::vector<Option> WithCovOptions(std::vector<Option> own) {
  own.insert(own.begin(), {kCovProfileOption, kCovNoProfileOption});
  own.insert(own.end(), {kCovSourcesOption, kCovIgnoreOption, kCovEquivalenceOption});
  own = WithCovInputOptions(std::move(own));
  own.insert(own.end(), {kCovIdFolderOption, kCovCheckIdsOption, kCovDumpOption});
  return own;
}

std::vector<Option> WithCovTableOptions(std::vector<Option> own) {
  for (const CovColumn& column : kCovColumns) own.push_back(column.option);
  own.insert(own.end(), {kCovColourOption, kCovDemangleOption, kCovDemanglerOption});
  return own;
}

bool NamesCovSources(const Arguments& arguments) {
  return !SortCovOperands(arguments).sources.empty();
}

Result<int> RunCovJob(const Arguments& arguments, const std::string& output,
                      absl::FunctionRef<Status(coverage::Report&, Findings&)> write) {
  const CovOperands operands = SortCovOperands(arguments);
  Findings findings = arguments.Flag(kCovDumpOption) ? Findings(Findings::kUnlimited) : Findings();
  CovInputs inputs;
  const auto run = [&]() -> Status {
    RETURN_IF_ERROR(ReadCovInputs(arguments, operands.programs, inputs, findings));
    coverage::Report report{.coverage = inputs.coverage, .style = CovStyle(arguments, output)};
    ASSIGN_OR_RETURN(report.threads, ThreadCount(arguments));
    RETURN_IF_ERROR(ChooseCovFiles(arguments, operands.sources, report, findings));
    return write(report, findings);
  };
  const Status status = run();
  PrintFindings(findings.list());
  RETURN_IF_ERROR(status);
  return kExitClean;
}

Status WriteCovOutput(const std::string& path,
                      absl::FunctionRef<Status(coverage::TextBuffer&)> write) {
  ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  coverage::TextBuffer out([&file](Bytes piece) { return file.Write(piece); });
  RETURN_IF_ERROR(write(out));
  RETURN_IF_ERROR(out.Flush());
  return file.Commit();
}

}  // namespace profvet

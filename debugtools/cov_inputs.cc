#include "debugtools/cov_inputs.h"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "coverage/load.h"
#include "coverage/rules.h"
#include "debugtools/command.h"
#include "debugtools/merge_inputs.h"
#include "debugtools/stand_in.h"
#include "debugtools/terminal.h"
#include "debugtools/vetting.h"
#include "instr/io/read.h"
#include "ops/correlation.h"
#include "ops/merge.h"
#include "os/descriptor.h"
#include "os/read_buffer.h"

namespace profvet {
namespace {

constexpr Option kCovFolderOption{"compilation-dir", "DIR",
                                  "The folder to which the mapping's relative paths are joined"};

Result<ops::MergeRequest> CovMergeRequest(const Arguments& arguments,
                                          const std::vector<std::string>& paths,
                                          const std::vector<std::string>& programs) {
  ops::MergeRequest request;
  std::vector<WeightedInput> named(paths.size());
  for (size_t i = 0; i < paths.size(); ++i) named[i].path = paths[i];
  Findings folder_warnings;
  ASSIGN_OR_RETURN(const std::vector<WeightedInput> files, ExpandFolders(named, &folder_warnings));
  if (files.empty()) return FileFinding(kUsage, paths[0], "holds no profiles");
  request.inputs = ops::InputsAt(files);
  request.folder_warnings = folder_warnings.list();
  ASSIGN_OR_RETURN(request.options.threads, ThreadCount(arguments));
  ASSIGN_OR_RETURN(std::vector<correlate::Program> correlated, CorrelatedPrograms(arguments));
  // Not both: without a build ID, a program and its debug file would pass for two writers.
  if (correlated.empty()) {
    ASSIGN_OR_RETURN(request.correlator, ops::CorrelatorForPrograms(programs));
  } else {
    request.correlator = std::make_shared<correlate::Correlator>(std::move(correlated));
  }
  return request;
}

// Returns an indexed profile.
Result<std::string> MergeForCov(const ops::MergeRequest& request) {
  ops::MergeResult result = ops::Merge(request);
  PrintExamination(result, request.policy);
  Findings findings = result.findings;
  std::optional<Finding> beyond_salvage;
  for (const ops::InputResult& input : result.inputs) {
    for (Finding finding : input.findings) {
      if (ops::LacksItsProgram(finding)) {
        finding.remedy =
            "Name the unstripped build of each program and library that wrote a profile, with "
            "--binary-file or --debug-info.";
      }
      if (input.state == ops::InputResult::kInvalid &&
          (request.policy.salvage || ops::LacksItsProgram(finding) || finding.rule == &kIoError)) {
        beyond_salvage = finding;
      }
      findings.Add(std::move(finding));
    }
  }
  PrintFindings(findings.list());
  RETURN_IF_ERROR(result.failure);
  if (result.file) return *std::move(result.file);
  Finding finding(kMalformed, absl::StrCat(result.tally.invalid, " of ",
                                           Plural(request.inputs.size(), "profile"),
                                           " cannot be read, so there is no report"));
  finding.cause = "A report without their counts would show lines that ran as not covered.";
  finding.remedy = "Give --salvage to use what can be proved of them, and to see what is lost.";
  if (beyond_salvage) {
    finding.rule = beyond_salvage->rule;
    finding.remedy =
        absl::StrCat("Follow the advice for ", beyond_salvage->file, ", or leave it out.");
  }
  return finding;
}

}  // namespace

std::vector<Option> WithCovInputOptions(std::vector<Option> own) {
  own.insert(own.end(), {kCovObjectOption, kCovArchOption, kCovFolderOption, kThreadsOption});
  own = WithCorrelationOptions(WithVettingOptions(std::move(own)));
  std::erase_if(own, [](const Option& option) { return option.name == kMergeReportOption.name; });
  return own;
}

Result<coverage::ProfileCounts> ReadCovProfile(const Arguments& arguments,
                                               const std::vector<std::string>& paths,
                                               const std::vector<std::string>& programs,
                                               bool with_names) {
  ASSIGN_OR_RETURN(const ops::MergePolicy policy, ParseMergePolicy(arguments, {}));
  std::error_code error;
  if (paths.size() == 1 && !policy.examines() && !std::filesystem::is_directory(paths[0], error)) {
    ReadBuffer buffer;
    ASSIGN_OR_RETURN(const Bytes file, buffer.Read(paths[0]));
    const Result<instr::Encoding> encoding = instr::DetectEncoding(file).In(paths[0]);
    if (!encoding.ok()) return AsFatal(encoding.finding());
    if (*encoding == instr::Encoding::kIndexed) {
      return coverage::ProfileCounts::FromIndexed(file, with_names).In(paths[0]);
    }
  }
  ASSIGN_OR_RETURN(ops::MergeRequest request, CovMergeRequest(arguments, paths, programs));
  request.policy = policy;
  // The programs lend their records to damaged files, if they are of a kind that can.
  for (const std::string& path : policy.salvage ? programs : std::vector<std::string>()) {
    ASSIGN_OR_RETURN(const auto file, program::OpenIfObject(path));
    if (file && file->linked() && file->FindSection(format::kRecordsSection) != nullptr) {
      request.binaries.push_back(path);
    }
  }
  ASSIGN_OR_RETURN(const std::string merged, MergeForCov(request));
  return coverage::ProfileCounts::FromIndexed(merged, with_names);
}

Result<std::vector<coverage::CoverageMap>> ReadCovPrograms(const Arguments& arguments,
                                                           const std::vector<std::string>& paths,
                                                           Findings& findings) {
  if (paths.empty()) return Finding(kUsage, "name the program that wrote the profile");
  coverage::LoadOptions options{arguments.Value(kCovFolderOption).value_or(""),
                                arguments.Values(kCovArchOption)};
  ASSIGN_OR_RETURN(options.threads, ThreadCount(arguments));
  ASSIGN_OR_RETURN(std::vector<coverage::CoverageMap> maps, coverage::LoadMaps(paths, options));
  const auto is_empty = [](const coverage::CoverageMap& map) { return map.functions.empty(); };
  if (std::ranges::all_of(maps, is_empty)) {
    return FileFinding(coverage::kNoCoverageMap, paths[0],
                       paths.size() == 1 ? "has no coverage mapping"
                                         : "has no coverage mapping, nor has any other program");
  }
  // It is usual for some members of an archive to have none.
  for (const coverage::CoverageMap& map : maps) {
    if (!is_empty(map) || std::ranges::find(paths, map.path) == paths.end()) continue;
    Finding finding = FileFinding(coverage::kNoCoverageMap, map.path, "has no coverage mapping");
    finding.severity = Severity::kWarning;
    findings.Add(std::move(finding));
  }
  return maps;
}

}  // namespace profvet

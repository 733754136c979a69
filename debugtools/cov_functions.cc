#include "debugtools/cov_functions.h"

#include <fnmatch.h>

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/lines.h"
#include "base/rules.h"
#include "coverage/summary.h"
#include "debugtools/cov_files.h"
#include "os/input_file.h"

namespace profvet {
namespace {

constexpr Option kCovNameOption{"name", "TEXT",
                                "Only functions whose mangled names hold TEXT (repeatable)"};
constexpr Option kCovNameRegexOption{"name-regex", "REGEX", "Or match REGEX (repeatable)"};
constexpr Option kCovAllowlistOption =
    Reads({"name-allowlist", "FILE", "Or match a line `allowlist_fun:GLOB` of FILE (repeatable)"});

struct CovThreshold {
  Option option;
  coverage::Tally coverage::Summary::* tally;
  bool below;
  double percent = 0;
};

constexpr CovThreshold kCovThresholds[] = {
    {{"line-coverage-lt", "PERCENT", "Only functions with less of their lines covered"},
     &coverage::Summary::lines,
     true},
    {{"line-coverage-gt", "PERCENT", "Or with more"}, &coverage::Summary::lines, false},
    {{"region-coverage-lt", "PERCENT", "Or with less of their regions covered"},
     &coverage::Summary::regions,
     true},
    {{"region-coverage-gt", "PERCENT", "Or with more"}, &coverage::Summary::regions, false},
};

// The file is one of LLVM's special case lists, which may have sections and entries for others.
Status AddAllowedNames(Bytes file, std::vector<std::string>& globs) {
  ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(file));
  bool applies = true;
  while (const std::optional<absl::string_view> next = lines.Next()) {
    absl::string_view line = absl::StripLeadingAsciiWhitespace(*next);
    if (absl::StartsWith(line, "[") && absl::EndsWith(line, "]")) {
      const std::string section = absl::AsciiStrToLower(line.substr(1, line.size() - 2));
      applies = fnmatch(section.c_str(), "llvmcov", 0) == 0;
    } else if (!absl::StrContains(line, ':')) {
      return lines.Error("expected allowlist_fun:GLOB, not " + Quoted(line));
    } else if (applies && absl::StartsWithIgnoreCase(line, "allowlist_fun:")) {
      globs.emplace_back(absl::StripLeadingAsciiWhitespace(line.substr(line.find(':') + 1)));
    }
  }
  return {};
}

Result<std::vector<CovThreshold>> GivenCovThresholds(const Arguments& arguments) {
  std::vector<CovThreshold> given;
  for (CovThreshold threshold : kCovThresholds) {
    const std::optional<std::string> value = arguments.Value(threshold.option);
    if (!value) continue;
    if (!absl::SimpleAtod(absl::StripSuffix(*value, "%"), &threshold.percent)) {
      return Finding(kUsage, absl::StrCat(Dashed(threshold.option.name),
                                          " takes a percentage, not ", Quoted(*value)));
    }
    given.push_back(threshold);
  }
  return given;
}

}  // namespace

std::vector<Option> WithCovFunctionOptions(std::vector<Option> own) {
  own.insert(own.end(), {kCovNameOption, kCovNameRegexOption, kCovAllowlistOption});
  for (const CovThreshold& threshold : kCovThresholds) own.push_back(threshold.option);
  return own;
}

Status ChooseCovFunctions(const Arguments& arguments, coverage::Report& report) {
  const std::vector<std::string> parts = arguments.Values(kCovNameOption);
  ASSIGN_OR_RETURN(const AnyPattern patterns, AnyPattern::Parse(arguments, kCovNameRegexOption));
  std::vector<std::string> globs;
  for (const std::string& path : arguments.Values(kCovAllowlistOption)) {
    ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
    RETURN_IF_ERROR(AddAllowedNames(file, globs).In(path));
  }
  const bool by_name =
      !parts.empty() || arguments.Has(kCovNameRegexOption) || arguments.Has(kCovAllowlistOption);
  ASSIGN_OR_RETURN(const std::vector<CovThreshold> thresholds, GivenCovThresholds(arguments));
  if (!by_name && thresholds.empty()) return {};

  const auto is_named = [&](const std::string& name) {
    return std::ranges::any_of(parts, [&](auto& it) { return absl::StrContains(name, it); }) ||
           std::ranges::any_of(
               globs, [&](auto& it) { return fnmatch(it.c_str(), name.c_str(), 0) == 0; }) ||
           patterns.FoundIn(name);
  };
  coverage::SegmentBuilder builder;
  const auto passes = [&](const coverage::Function& function) {
    const coverage::Summary summary = coverage::SummarizeFunction(function, builder);
    return std::ranges::any_of(thresholds, [&](const CovThreshold& threshold) {
      const double percent = (summary.*threshold.tally).Percent();
      return threshold.below ? percent < threshold.percent : percent > threshold.percent;
    });
  };
  report.chosen.emplace();
  for (const coverage::Function& function : report.coverage.functions) {
    report.chosen->push_back((!by_name || is_named(std::string(function.name))) &&
                             (thresholds.empty() || passes(function)));
  }
  return {};
}

}  // namespace profvet

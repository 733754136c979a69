#include "debugtools/cov_files.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/lines.h"
#include "base/rules.h"
#include "coverage/rules.h"
#include "os/descriptor.h"

namespace profvet {
namespace {

// With a slash at its end, unless it is the current folder.
std::string AsFolderPrefix(absl::string_view path) {
  const std::string folder = coverage::WithoutDots(path);
  return folder.empty() || folder == "/" ? folder : folder + "/";
}

std::string AbsoluteWithoutDots(const std::string& path) {
  std::error_code error;
  return coverage::WithoutDots(std::filesystem::absolute(path, error).string());
}

Result<std::vector<std::string>> LocalSourcePaths(const Arguments& arguments,
                                                  const coverage::Coverage& coverage) {
  std::vector<std::pair<std::string, std::string>> moves;
  for (const std::string& value : arguments.Values(kCovEquivalenceOption)) {
    const std::pair<std::string, std::string> move = absl::StrSplit(value, absl::MaxSplits(',', 1));
    if (move.first.empty() || move.second.empty()) {
      return Finding(kUsage, "--path-equivalence takes FROM,TO, not " + Quoted(value));
    }
    moves.emplace_back(AsFolderPrefix(move.first), AsFolderPrefix(move.second));
  }
  std::vector<std::string> paths;
  if (moves.empty()) return paths;
  for (const coverage::SourceFile& file : coverage.files) {
    const std::string path = coverage::WithoutDots(file.path);
    const auto move =
        std::ranges::find_if(moves, [&](auto& it) { return absl::StartsWith(path, it.first); });
    paths.push_back(move == moves.end() ? file.path
                                        : move->second + path.substr(move->first.size()));
  }
  return paths;
}

}  // namespace

Result<AnyPattern> AnyPattern::Parse(const Arguments& arguments, const Option& option) {
  AnyPattern any;
  for (const std::string& text : arguments.Values(option)) {
    if (text.empty()) continue;  // To llvm-cov, it matches nothing.
    ASSIGN_OR_RETURN(Pattern pattern, Pattern::Compile(text));
    any.patterns_.push_back(std::move(pattern));
  }
  return any;
}

bool AnyPattern::FoundIn(absl::string_view text) const {
  return std::ranges::any_of(patterns_, [&](auto& it) { return it.FoundIn(std::string(text)); });
}

Status ChooseCovFiles(const Arguments& arguments, const std::vector<std::string>& sources,
                      coverage::Report& report, Findings& findings) {
  const std::vector<coverage::SourceFile>& files = report.coverage.files;
  ASSIGN_OR_RETURN(const AnyPattern ignored, AnyPattern::Parse(arguments, kCovIgnoreOption));
  ASSIGN_OR_RETURN(report.local_paths, LocalSourcePaths(arguments, report.coverage));
  report.files.clear();
  // A source may be named as the program has it, or as it is here.
  std::multimap<std::string, uint32_t> by_path;
  for (uint32_t file = 0; file < files.size(); ++file) {
    if (sources.empty()) {
      if (!ignored.FoundIn(files[file].path)) report.files.push_back(file);
      continue;
    }
    by_path.emplace(AbsoluteWithoutDots(files[file].path), file);
    if (!report.local_paths.empty())
      by_path.emplace(AbsoluteWithoutDots(report.local_paths[file]), file);
  }
  std::vector<bool> taken(files.size());
  for (const std::string& source : sources) {
    const std::string path = AbsoluteWithoutDots(source);
    const std::string folder = AsFolderPrefix(path);
    const bool is_file = by_path.contains(path);
    auto match = by_path.lower_bound(is_file ? path : folder);
    const auto matches = [&] {
      return match != by_path.end() &&
             (is_file ? match->first == path : absl::StartsWith(match->first, folder));
    };
    if (!matches()) {
      findings.Add(FileFinding(coverage::kMissingSource, source, "is in none of the programs"));
    }
    for (; matches(); ++match) {
      if (taken[match->second] || ignored.FoundIn(match->first)) continue;
      taken[match->second] = true;
      report.files.push_back(match->second);
    }
  }
  return {};
}

}  // namespace profvet

#include "ops/line_blame.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/lines.h"
#include "base/rules.h"
#include "coverage/listing.h"
#include "coverage/load.h"
#include "coverage/test_index.h"
#include "instr/io/read.h"
#include "ops/correlation.h"
#include "ops/family.h"
#include "ops/rules.h"
#include "os/input_file.h"
#include "os/parallel.h"
#include "program/libraries.h"

namespace profvet::ops {
namespace {

Finding BadLineQuery(std::string message, std::string remedy) {
  Finding finding(kUsage, std::move(message));
  finding.remedy = std::move(remedy);
  return finding;
}

Result<std::string> SourceNamed(const std::string& name, const std::set<std::string>& sources) {
  std::error_code error;
  std::string absolute = coverage::WithoutDots(std::filesystem::absolute(name, error).string());
  if (sources.contains(absolute)) return absolute;
  const std::string tail = "/" + coverage::WithoutDots(name);
  std::vector<std::string> found;
  for (const std::string& source : sources) {
    if (absl::EndsWith("/" + source, tail)) found.push_back(source);
  }
  if (found.size() == 1) return found.front();
  if (found.empty()) {
    return BadLineQuery("no instrumented code is in a source named " + Quoted(name),
                        "Give the end of its path, as `profvet cov report` shows it.");
  }
  return BadLineQuery(absl::StrCat(Quoted(name), " could be ",
                                   absl::StrJoin(absl::MakeSpan(found).subspan(0, 5), " or ")),
                      "Give more of its path.");
}

// Nothing if the line has no count.
std::optional<uint64_t> CountOfLine(const coverage::Coverage& coverage, const std::string& path,
                                    uint32_t line) {
  std::optional<uint64_t> found;
  const std::optional<uint32_t> file = coverage.FindFile(path);
  if (!file) return found;
  coverage::SegmentBuilder builder;
  coverage::ForEachMappedRun(SegmentsOf(coverage, *file, builder),
                             [&](uint32_t first, uint32_t last, uint64_t count) {
                               if (first <= line && line <= last) found = count;
                             });
  return found;
}

Result<std::vector<coverage::CoverageMap>> MapsOfPrograms(
    const std::vector<std::string>& binaries) {
  ASSIGN_OR_RETURN(const std::vector<program::Module> modules, program::LoadModules(binaries));
  std::vector<coverage::CoverageMap> maps;
  RETURN_IF_ERROR(program::ForEachModuleFile(
      modules, [&](const program::Module&, const program::ObjectFile& file) -> Status {
        ASSIGN_OR_RETURN(maps.emplace_back(), coverage::LoadMap(file));
        return {};
      }));
  return maps;
}

// Returns whether the line has code.
bool BlameInIndex(const coverage::TestIndex& index, uint32_t line, LineBlame& blame) {
  const auto groups = index.files.find(blame.file);
  if (groups == index.files.end()) return false;
  const auto group = std::ranges::find_if(
      groups->second, [&](const auto& it) { return coverage::Includes(it.lines, line); });
  if (group == groups->second.end()) return false;
  for (const auto& [first, last] : group->tests) {
    for (uint32_t test = first; test <= last; ++test) blame.tests[index.tests[test]];
  }
  return true;
}

Result<instr::Profile> ReadProfileOfTest(const std::string& path,
                                         const correlate::Correlator* correlator) {
  if (correlator == nullptr) return instr::ReadProfileFile(path);
  ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  ASSIGN_OR_RETURN(const std::string restored, correlator->Restore(file).In(path));
  return instr::ReadProfile(restored).In(path);
}

Status BlameInProfiles(const std::vector<std::string>& paths,
                       const correlate::Correlator* correlator,
                       const std::vector<coverage::CoverageMap>& maps, uint32_t line,
                       unsigned threads, LineBlame& blame) {
  std::vector<std::optional<uint64_t>> counts(paths.size());
  std::vector<std::vector<Finding>> findings(paths.size());
  ParallelFor(paths.size(), threads, [&](size_t i, unsigned) {
    const Result<instr::Profile> profile = ReadProfileOfTest(paths[i], correlator);
    if (!profile.ok()) {
      findings[i] = {profile.finding()};
      findings[i][0].severity = Severity::kError;
      if (LacksItsProgram(findings[i][0])) {
        findings[i][0].remedy =
            "Name the unstripped build that wrote it with --binary, or merge it first, with "
            "--binary-file or --debug-info.";
      }
      return;
    }
    Findings passed_over;
    const auto counters = coverage::ProfileCounts::FromProfile(*profile);
    const coverage::Coverage coverage = coverage::Join(maps, counters, passed_over);
    counts[i] = CountOfLine(coverage, blame.file, line).value_or(0);
    for (const coverage::Mismatch& mismatch : coverage.mismatches) {
      findings[i].push_back(Status(mismatch.finding).In(paths[i]).finding());
      findings[i].back().severity = Severity::kWarning;
    }
  });
  for (size_t i = 0; i < paths.size(); ++i) {
    ++(counts[i] ? blame.all_tests : blame.left_out);
    if (counts[i].value_or(0) != 0) blame.tests[paths[i]] = counts[i];
    for (const Finding& finding : findings[i]) {
      if (finding.rule == &kOutOfResources) return finding;
      blame.findings.Add(finding);
    }
  }
  return {};
}

// Leaves the functions that can give the line a count, or take it away.
void KeepFunctionsAround(const std::string& path, uint32_t line, coverage::CoverageMap& map) {
  std::erase_if(map.functions, [&](const coverage::MappedFunction& function) {
    return std::ranges::none_of(function.regions, [&](const coverage::MappedRegion& region) {
      return region.start.line <= line && line <= region.end.line &&
             map.files[function.files[region.view]] == path;
    });
  });
}

}  // namespace

Result<LineQuery> LineQuery::Parse(const std::string& text) {
  const size_t colon = text.rfind(':');
  const uint64_t line = ParseDecimal(text.substr(colon + 1)).value_or(0);
  if (colon == 0 || colon == std::string::npos || line == 0 || line > coverage::kHighestLine) {
    return Finding(kUsage, "--line takes FILE:N, not " + Quoted(text));
  }
  return LineQuery{text.substr(0, colon), static_cast<uint32_t>(line)};
}

Result<LineBlame> BlameLine(const LineQuery& query, const std::vector<std::string>& paths,
                            const std::vector<std::string>& binaries, unsigned threads) {
  LineBlame blame;
  std::vector<coverage::TestIndex> indexes;
  std::vector<std::string> profiles;
  std::set<std::string> sources, tests;
  for (const std::string& operand : paths) {
    ASSIGN_OR_RETURN(const std::vector<std::string> files, ListFiles(operand, &blame.findings));
    for (const std::string& path : files) {
      ASSIGN_OR_RETURN(const std::string head, ReadHead(path));
      if (!coverage::TestIndex::Claims(head) && !(head.empty() && binaries.empty())) {
        profiles.push_back(path);
        continue;
      }
      ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
      ASSIGN_OR_RETURN(indexes.emplace_back(), coverage::TestIndex::Parse(file).In(path));
      const coverage::TestIndex& index = indexes.back();
      for (const auto& [source, groups] : index.files) sources.insert(source);
      tests.insert(index.tests.begin(), index.tests.end());
      for (const std::string& gap : index.gaps) {
        blame.findings.Add(Status(Finding(kIndexGap, gap)).In(path).finding());
      }
    }
  }
  if (indexes.empty() && profiles.empty()) {
    return Finding(kUsage, "blame needs a test index, or the profiles of single tests");
  }
  if (!profiles.empty() && binaries.empty()) {
    return Status(BadLineQuery("is no test index, and a profile knows no source lines",
                               "Name the program with --binary."))
        .In(profiles.front());
  }
  ASSIGN_OR_RETURN(std::vector<coverage::CoverageMap> maps, MapsOfPrograms(binaries));
  for (const coverage::CoverageMap& map : maps) sources.insert(map.files.begin(), map.files.end());
  if (sources.empty()) {
    return BadLineQuery("no program has a coverage mapping", "Build with -fcoverage-mapping.");
  }
  ASSIGN_OR_RETURN(blame.file, SourceNamed(query.file, sources));
  blame.all_tests = tests.size();

  for (coverage::CoverageMap& map : maps) KeepFunctionsAround(blame.file, query.line, map);
  Findings passed_over;
  bool has_code =
      CountOfLine(coverage::Join(maps, {}, passed_over), blame.file, query.line).has_value();
  for (const coverage::TestIndex& index : indexes)
    has_code |= BlameInIndex(index, query.line, blame);
  if (!has_code) {
    return BadLineQuery(absl::StrCat(blame.file, ":", query.line, " has no instrumented code"),
                        "`profvet cov show` tells which lines have a count.");
  }
  ASSIGN_OR_RETURN(const auto correlator, CorrelatorForPrograms(binaries));
  RETURN_IF_ERROR(BlameInProfiles(profiles, correlator.get(), maps, query.line, threads, blame));
  return blame;
}

}  // namespace profvet::ops

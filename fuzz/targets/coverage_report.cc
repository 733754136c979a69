// Property: any mapping and any profile give a finding or reports. The JSON is valid, lcov covers
// the lines that `cov diff` does, and no control character reaches a terminal. Each count equals a
// plain sum of counters, and the findings tell of just what is negative or left out.

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/cursor.h"
#include "base/json.h"
#include "coverage/annotate.h"
#include "coverage/covered_lines.h"
#include "coverage/export.h"
#include "coverage/rules.h"
#include "coverage/tables.h"
#include "fuzz/coverage/generator.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/harness/target.h"
#include "instr/io/read.h"

namespace profvet::fuzz::coverage_report {
namespace {

// lcov has a record for each line, so a few bytes of mapping can rightly give megabytes.
bool HasDistantLine(const coverage::CoverageMap& map) {
  return std::ranges::any_of(map.functions, [](const coverage::MappedFunction& function) {
    return std::ranges::any_of(function.regions, [](auto& it) { return it.end.line > 5000; });
  });
}

void RequireSound(const coverage::CoverageMap& map) {
  for (const coverage::MappedFunction& function : map.functions) {
    std::vector<int> uses(function.files.size());
    for (const coverage::MappedRegion& it : function.regions) {
      Require(function.files[it.view] < map.files.size() && it.start.line <= it.end.line &&
                  it.end.line <= coverage::kHighestLine &&
                  it.kind <= coverage::RegionKind::kCondition,
              "an accepted region has a kind and a place");
      Require(it.kind != coverage::RegionKind::kExpansion ||
                  (it.target != function.main_view && it.target != it.view &&
                   ++uses.at(it.target) == 1),
              "the views form a tree");
    }
  }
}

// `record` is null for a function that never ran. Gives whether any count is negative.
bool CheckCounts(const coverage::Function& function,
                 const coverage::ProfileCounts::Record* record) {
  using coverage::CountTerm;
  std::vector<__int128> sums;
  const auto value = [&](CountTerm term) -> __int128 {
    if (record == nullptr || term.kind == CountTerm::kZero) return 0;
    if (term.kind == CountTerm::kExpression) return sums.at(term.index);
    return Cursor(record->counters.substr(8 * size_t{term.index})).U64();
  };
  for (const auto& [left, right, subtract] : function.mapped->expressions) {
    const __int128 sum = subtract ? value(left) - value(right) : value(left) + value(right);
    sums.push_back(std::clamp(sum, -(__int128{1} << 120), __int128{1} << 120));
  }
  bool any_negative = false;
  size_t regions = 0, branches = 0;
  for (const coverage::MappedRegion& mapped : function.mapped->regions) {
    if (mapped.kind == coverage::RegionKind::kDecision) continue;
    const auto& it =
        IsBranch(mapped.kind) ? function.branches.at(branches++) : function.regions.at(regions++);
    const __int128 yes = value(mapped.count), no = value(mapped.false_count);
    Require(it.count == std::clamp<__int128>(yes, 0, UINT64_MAX) &&
                it.false_count == std::clamp<__int128>(no, 0, UINT64_MAX) &&
                it.negative == (yes < 0 || no < 0) && it.start <= it.end,
            "a count is the sum of its counters");
    any_negative |= it.negative;
  }
  return any_negative;
}

// The mapping has no names, so they come from the profile.
void CheckFindings(const coverage::Coverage& joined, const coverage::ProfileCounts& counts,
                   const Findings& findings) {
  size_t negative = 0, backwards = 0, lost_decisions = 0;
  for (const coverage::Function& function : joined.functions) {
    const coverage::MappedFunction& mapped = *function.mapped;
    const auto* record = counts.Find(mapped.name_hash, mapped.hash);
    const auto* namesake = counts.FindName(mapped.name_hash);
    negative += CheckCounts(function, record);
    for (const coverage::MappedRegion& it : mapped.regions) {
      it.kind == coverage::RegionKind::kDecision ? ++lost_decisions
                                                 : backwards += it.end < it.start;
    }
    lost_decisions -= function.decisions.size();
    const auto tells = [&](const Rule& rule) {
      return std::ranges::any_of(findings.list(), [&](const Finding& it) {
        return it.rule == &rule && it.severity == Severity::kWarning &&
               absl::EndsWith(it.function, function.name);
      });
    };
    Require(namesake ? absl::EndsWith(namesake->name, function.name)
                     : tells(coverage::kNamelessFunction),
            "a function has its name, or a warning");
    Require(record || !namesake || mapped.IsPlaceholder() || tells(coverage::kMismatchedFunction),
            "zeros for other code come with a warning");
  }
  for (const Finding& it : findings.list()) {
    lost_decisions -= it.rule == &coverage::kUnreadableDecision && it.message.ends_with("left out");
  }
  // Those of a function that gives way to a later copy have been reported too.
  Require(findings.Count(coverage::kNegativeCount) == negative &&
              findings.Count(coverage::kBadCoverageMap) >= backwards &&
              findings.Count(coverage::kMismatchedFunction) == joined.mismatches.size() &&
              static_cast<int64_t>(lost_decisions) <= 0,
          "the findings tell of all that is wrong");
}

// A profile in memory gives what its file does, also if each record is split in two.
void CheckInMemory(const coverage::CoverageMap& map, Bytes file, const coverage::Coverage& joined) {
  Result<instr::Profile> profile = instr::ReadProfile(file);
  if (!profile.ok()) return;
  const auto stored = RequireOk(coverage::ProfileCounts::FromIndexed(file), "it opens");
  std::vector<instr::Record> halves = profile->records;
  for (size_t i = 0; i < halves.size(); ++i) {
    instr::Record& record = profile->records[i];
    const auto* own = stored.Find(record.name.ref(), record.hash);
    const auto is_twin = [&](auto& it) { return it.name == record.name && it.hash == record.hash; };
    if (own == nullptr || std::ranges::count_if(halves, is_twin) > 1) return;
    for (size_t at = 0; at < record.counters.size(); ++at)
      record.counters[at] -= halves[i].counters[at] /= 2;
    for (size_t at = 0; at < record.bitmap.size(); ++at)
      record.bitmap[at] ^= halves[i].bitmap[at] &= 0x55;
  }
  profile->records.insert(profile->records.end(), halves.begin(), halves.end());
  const auto counts = coverage::ProfileCounts::FromProfile(*profile);
  Findings findings;
  const coverage::Coverage again = coverage::Join({&map, 1}, counts, findings);
  Require(again.one_byte_counters == joined.one_byte_counters &&
              counts.binary_ids() == stored.binary_ids(),
          "a profile in memory keeps its flags and IDs");
  coverage::TextBuffer ours, expected;
  WriteJson({.coverage = again}, {}, ours);
  WriteJson({.coverage = joined}, {}, expected);
  RequireSame(ours.text(), expected.text(), "a profile in memory gives the same counts");
}

void CheckExports(const coverage::Report& report) {
  coverage::TextBuffer json, lcov;
  WriteJson(report, {}, json);
  Require(Json::accept(json.text().begin(), json.text().end()), "the JSON is valid");
  WriteLcov(report, {}, lcov);
  uint64_t covered = 0, mapped = 0;
  for (const absl::string_view line : absl::StrSplit(lcov.text(), '\n')) {
    if (absl::StartsWith(line, "DA:")) ++mapped, covered += !absl::EndsWith(line, ",0");
  }
  Require(covered == CountLines(CoveredLines(report.coverage)) &&
              mapped == CountLines(MappedLines(report.coverage)),
          "lcov covers the same lines");
}

void CheckText(coverage::Report& report) {
  static const MemoryFile source("a\033[2J\r\n\n\tint b;\nc\nd\ne\nf\ng\nh\ni\nj\nk\nl\nm\nn");
  report.local_paths.assign(report.files.size(), source.path());
  report.style = {.region_counts = true,
                  .expansions = true,
                  .branches = coverage::BranchStyle::kPercent,
                  .decisions = true,
                  .mcdc_summary = true,
                  .escape_source = true};
  coverage::TextBuffer text;
  Findings findings;
  WriteFileTable(report, text);
  WriteFunctionTables(report, text);
  RequireOk(WriteAnnotated(report, text, findings), "the source is annotated");
  Require(std::ranges::none_of(text.text(),
                               [](uint8_t c) { return c < ' ' && c != '\n' && c != '\t'; }),
          "text has no control characters");
  report.style.colour = true;
  RequireOk(WriteAnnotated(report, text, findings), "the source is annotated");
}

// The input is the byte order, the two sections each after its size, and an indexed profile.
void Check(Bytes input) {
  Cursor cursor(input);
  const std::endian order = cursor.U8() == 0 ? std::endian::little : std::endian::big;
  const Bytes covmap = cursor.Take(cursor.U16());
  const Bytes covfun = cursor.Take(cursor.U16());
  const Result<coverage::CoverageMap> map = coverage::ParseCoverageMap(covmap, covfun, order);
  const auto counts = coverage::ProfileCounts::FromIndexed(cursor.rest());
  if (!map.ok() || !counts.ok()) return;
  RequireSound(*map);
  Findings findings(Findings::kUnlimited);
  const coverage::Coverage joined = coverage::Join({&*map, 1}, *counts, findings);
  CheckFindings(joined, *counts, findings);
  if (HasDistantLine(*map)) return;
  CheckInMemory(*map, cursor.rest(), joined);
  coverage::Report report{.coverage = joined};
  for (uint32_t file = 0; file < joined.files.size(); ++file) report.files.push_back(file);
  CheckExports(report);
  CheckText(report);
}

std::string Generate(Random& random) {
  const GeneratedCoverage generated = GenerateCoverage(random, {.unsound = random.OneIn(2)});
  ByteWriter out;
  out.U8(generated.order == std::endian::little ? 0 : 1);
  for (const std::string& section : {generated.objects[0].covmap, generated.objects[0].covfun}) {
    out.U16(section.size());
    out.Append(section);
  }
  out.Append(generated.profile);
  return out.Take();
}

const Registration kTarget({
    .name = "coverage_report",
    .covers = "lib/coverage/[a-z_]+\\.",
    .run = Check,
    .generate = Generate,
    .mutate = MutateFields,
});

}  // namespace
}  // namespace profvet::fuzz::coverage_report

// Property: any mapping and any profile give a finding or reports. The JSON is valid, lcov covers
// the lines that `cov diff` does, and no control character reaches a terminal.

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/cursor.h"
#include "base/json.h"
#include "coverage/annotate.h"
#include "coverage/covered_lines.h"
#include "coverage/export.h"
#include "coverage/tables.h"
#include "fuzz/coverage/generator.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::coverage_report {
namespace {

// lcov has a record for each line, so a few bytes of mapping can rightly give megabytes.
bool HasDistantLine(const coverage::CoverageMap& map) {
  return std::ranges::any_of(map.functions, [](const coverage::MappedFunction& function) {
    return std::ranges::any_of(function.regions, [](auto& it) { return it.end.line > 5000; });
  });
}

void CheckExports(const coverage::Report& report) {
  coverage::TextBuffer json, lcov;
  WriteJson(report, {}, json);
  Require(Json::accept(json.text().begin(), json.text().end()), "the JSON is valid");
  WriteLcov(report, {}, lcov);
  uint64_t covered = 0;
  for (const absl::string_view line : absl::StrSplit(lcov.text(), '\n')) {
    if (absl::StartsWith(line, "DA:") && !absl::EndsWith(line, ",0")) ++covered;
  }
  Require(covered == CountLines(CoveredLines(report.coverage)), "lcov covers the same lines");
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
  Findings findings;
  const coverage::Coverage joined = coverage::Join({&*map, 1}, *counts, findings);
  if (HasDistantLine(*map)) return;
  coverage::Report report{.coverage = joined};
  for (uint32_t file = 0; file < joined.files.size(); ++file) report.files.push_back(file);
  CheckExports(report);
  CheckText(report);
}

std::string Generate(Random& random) {
  const GeneratedCoverage generated = GenerateCoverage(random);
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

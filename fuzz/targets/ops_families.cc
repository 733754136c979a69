// Property: each file goes to the family that its bytes and name call for, and the hooks of the
// instrumentation family do what the plain calls do. `--max-stale` equals a plain model.

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/md5.h"
#include "base/rules.h"
#include "fuzz/campaign/target_folder.h"
#include "fuzz/generate/encode.h"
#include "fuzz/generate/outcome.h"
#include "fuzz/harness/memory_file.h"
#include "ops/comparison.h"
#include "ops/instrumentation.h"
#include "ops/merge.h"
#include "ops/rules.h"

namespace profvet::fuzz::ops_families {
namespace {

using absl::StrCat;
using enum ops::Likeness;

void CheckSniffing(Random& random) {
  const auto [head, likeness] =
      random.Pick<std::pair<std::string, ops::Likeness>>({{"\x81rforpl\xff", kCertain},
                                                          {"\xfflprofi\x81", kCertain},
                                                          {"\x81rforpm\xff", kCertain},
                                                          {"\x81r", kLikely},
                                                          {"\1...forp", kLikely},
                                                          {"\1..lprof", kLikely},
                                                          {"\1....forp", kNone},
                                                          {"....forp", kNone},
                                                          {":ir\n", kLikely},
                                                          {"f\n0x1\n2\n", kLikely},
                                                          {"f\n1\nx\n", kNone},
                                                          {"f\nx\n1\n", kNone},
                                                          {"\xff\xfe", kNone},
                                                          {"", kNone}});
  const std::string path = random.Pick({"a", "a.profraw", "a.PROFDATA", "a.proftext"});
  Require(ops::kInstrFamily.sniff(path, head) == std::max(likeness, path == "a" ? kNone : kFaint),
          "a file is known by its start, or else by its name");
}

void CheckSorting(Random& random) {
  const Scratch scratch = MustMakeScratch();
  std::vector<std::pair<std::string, std::vector<std::string>>> groups;
  std::vector<Finding> unclaimed;
  std::vector<std::string> paths = {scratch.folder()};
  const uint64_t total = random.Below(4);
  for (uint64_t i = 0; i < total; ++i) {
    const auto [content, family] =
        random.Pick<std::pair<std::string, std::string>>({{":ir\n", "instrumentation profiles"},
                                                          {"main:1:1\n 1: 1\n", "sample profiles"},
                                                          {"", ""},
                                                          {"\177ELF", ""}});
    const std::string path = scratch.Path(StrCat(i));
    MustPutFile(path, content);
    if (random.OneIn(4)) paths.push_back(path);
    if (content.empty()) {
      unclaimed.push_back(Expected(kEmptyFile, "the file is empty", {.file = path}));
    } else if (family.empty()) {
      unclaimed.push_back(Expected(kUnknownFormat, "is neither a profile nor a trace",
                                   {.file = path, .remedy = "*.profraw", .offset = 0}));
    } else {
      auto group = std::ranges::find(groups, family, [](const auto& it) { return it.first; });
      if (group == groups.end()) group = groups.insert(group, {family, {}});
      group->second.push_back(path);
    }
  }
  if (total == 0 && random.OneIn(2)) paths.clear();
  const Result<ops::SortedFiles> sorted = ops::SortByFamily(paths);
  if (total == 0) {
    const char* why = paths.empty() ? "" : ": the folders are empty";
    return RequireSameFindings(FindingsOf(sorted.status()),
                               {{kUsage, StrCat("no input files", why)}}, "there must be an input");
  }
  Require(sorted.ok() && sorted->total == total &&
              std::ranges::equal(sorted->groups, groups,
                                 [](const auto& ours, const auto& it) {
                                   return ours.family->name == it.first && ours.paths == it.second;
                                 }),
          "each file goes to its family, once");
  RequireSameFindings(sorted->unclaimed, unclaimed, "foreign files are noticed");
  std::vector<Finding> refusal;
  if (groups.empty()) {
    refusal = {unclaimed[0]};
    refusal[0].severity = Severity::kError;
  } else if (groups.size() > 1) {
    refusal = {Expected(kUsage,
                        StrCat("the inputs mix ", groups[0].first, " (", groups[0].second[0],
                               ") with ", groups[1].first, " (", groups[1].second[0], ")"),
                        {.remedy = "one kind"})};
  }
  RequireSameFindings(FindingsOf(ops::OnlyGroup(*sorted).status()), refusal,
                      "a job takes one kind");
}

std::string ReadersOf(const Dialect& dialect) {
  constexpr int kFirstWithIndexed[] = {0, 9, 9, 9, 9, 9, 11, 12, 15, 16, 17, 18, 19, 22, 23};
  if (dialect.encoding == instr::Encoding::kText) return "llvm-profdata; a compiler";
  if (dialect.encoding == instr::Encoding::kRaw) {
    constexpr int kFirstWithRaw[] = {0, 0, 0, 0, 9, 10, 0, 13, 14, 18, 19, 23};
    return StrCat("llvm-profdata of LLVM ", kFirstWithRaw[dialect.version]);
  }
  return StrCat("the compilers and tools of LLVM ", kFirstWithIndexed[dialect.version],
                " and later", dialect.version > 5 ? "; for an older one" : "$");
}

void CheckHooks(Random& random) {
  const Dialect dialect = GenerateDialect(random);
  std::string bytes = GenerateSpecimen(random, dialect).file;
  const std::string readers =
      RequireOk(ops::kInstrFamily.readers(MemoryFile(bytes).path()), "reads");
  RequireSame((readers + "$").substr(0, ReadersOf(dialect).size()), ReadersOf(dialect),
              "the releases that read a file are named");
  if (random.OneIn(2)) bytes.resize(random.Below(bytes.size()));
  const MemoryFile file(bytes);
  const MemoryFile output;
  const ops::MergeResult merged =
      ops::Merge({.inputs = {{file.path()}}, .policy = {FailureMode::kWarn, true}});
  const Result<SalvageReport> report = ops::kInstrFamily.salvage({{file.path()}, output.path()});
  if (merged.tally.merged > 0 && !merged.file) {
    return RequireSameFindings(FindingsOf(report.status()), FindingsOf(merged.failure),
                               "fails alike");
  }
  Findings all;
  for (const Finding& finding : merged.AllFindings()) all.Add(finding);
  RequireSameFindings(RequireOk(report, "salvage runs").findings.list(), all.list(), "all is said");
  Require(report->wrote_output == (merged.tally.merged > 0) && report->files.size() == 1 &&
              output.Read() == (report->wrote_output ? *merged.file : ""),
          "salvage writes the merge, unless nothing is left");
}

std::string PlainPercent(uint64_t part, uint64_t whole) {
  if (part > 0 && part * 1000 < whole) return "<0.1%";
  if (part < whole && part * 1000 > whole * 999) return ">99.9%";
  return absl::StrFormat("%.1f%%", 100.0 * part / std::max<uint64_t>(whole, 1));
}

void CheckStaleLimit(Random& random) {
  ops::Comparison comparison{.unit = "count"};
  // Of the discarded, unknown, matching and other functions.
  std::map<char, uint64_t> weights, functions;
  uint64_t whole = 0;
  for (uint64_t left = random.Below(4); left > 0; --left) {
    const uint64_t fit = random.Below(8);
    const uint64_t weight = random.Pick({0, 1, 1, 3, 999, 4000});
    comparison.Add({static_cast<ops::Fit>(fit), weight});
    weights["mdoddoou"[fit]] += weight;
    ++functions["mdoddoou"[fit]];
    whole += weight;
  }
  const bool nothing_fits = functions['m'] + functions['u'] == 0 && functions['d'] > 0;
  const uint64_t scale = std::max<uint64_t>(whole, 1);
  const uint64_t stale = nothing_fits ? scale : weights['d'];
  const uint64_t quarters = random.Below(5);
  Findings findings;
  const uint64_t obstacle = random.Below(3);
  if (obstacle > 0) {
    findings.Add(Expected(ops::kNotCompared, "",
                          {.cause = "Its cause.",
                           .remedy = "Its remedy.",
                           .severity = obstacle == 1 ? Severity::kNote : Severity::kWarning}));
  }
  std::vector<Finding> expected = findings.list();
  if (4 * (stale + weights['u']) > quarters * scale) {
    const std::string unknown =
        ", and " + PlainPercent(weights['u'], whole) + " could not be compared";
    Finding& error = expected.emplace_back(
        ops::kTooStale,
        StrCat(PlainPercent(stale, scale), " of the counts would be discarded",
               weights['u'] > 0 ? unknown : "", "; --max-stale is ", 25 * quarters, "%"));
    if (4 * stale <= quarters * scale) {
      error.cause = obstacle == 2 ? "Its cause." : "no longer lists";
      error.remedy = obstacle == 2 ? "Its remedy." : "before stripping";
    }
  } else if (functions['m'] == 0 && whole == weights['u'] && stale == 0) {
    expected.push_back(Expected(ops::kTooStale,
                                "no profile could be compared, so --max-stale cannot be upheld",
                                {.cause = "empty", .remedy = "accepts"}));
  }
  const bool within = expected.size() == findings.list().size();
  Require(ops::ApplyStaleLimit({comparison}, 25.0 * quarters, findings).empty() != within,
          "the stale and the unknown weight are held to the limit");
  RequireSameFindings(findings.list(), expected, "a profile that is too stale is told why");
}

void Check(Bytes choices) {
  Random random(Md5Hash(choices));
  for (int i = 0; i < 8; ++i) {
    CheckSniffing(random);
    CheckStaleLimit(random);
  }
  random.OneIn(2) ? CheckSorting(random) : CheckHooks(random);
}

const Registration kTarget({
    .name = "ops_families",
    .covers = "lib/ops/(comparison|family|instrumentation)",
    .run = Check,
    .largest_input = 64,
});

}  // namespace
}  // namespace profvet::fuzz::ops_families

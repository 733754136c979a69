#include "sample/profgen/accounts.h"

#include <algorithm>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/lines.h"
#include "base/names.h"
#include "sample/profgen/rules.h"

namespace profvet::sample::profgen {
namespace {

constexpr std::pair<Fate, absl::string_view> kReasonsToDrop[] = {
    {Fate::kDamaged, "with a damaged line"},
    {Fate::kNoBranches, "without branch records"},
    {Fate::kOtherProcess, "of other processes"},
    {Fate::kOtherBuild, "of another build"},
    {Fate::kOutsideProgram, "outside the program"},
    {Fate::kNoStack, "without a stack"},
    {Fate::kPrologueOrEpilogue, "in a prologue or epilogue"},
};

Finding Explained(const Rule& rule, std::string message, std::string remedy) {
  Finding finding(rule, std::move(message));
  finding.remedy = std::move(remedy);
  return finding;
}

// Why the script does not place the program.
Finding WhyUnmapped(const Rule& rule, const ScriptReport& report, const Image& image,
                    std::optional<int64_t> only_pid) {
  const std::string name = Quoted(image.file_names[0]);
  if (report.other_build) {
    return Explained(
        rule,
        absl::StrCat("the recorded ", Quoted(report.other_build->path), " has build ID ",
                     absl::BytesToHexString(report.other_build->build_id), ", but ", name, " has ",
                     absl::BytesToHexString(image.build_id)),
        "Name the very build that ran with --binary.");
  }
  if (only_pid && !report.other_pids.empty()) {
    return Explained(
        rule,
        absl::StrCat("pid ", *only_pid, " has no mapping of ", name, "; those that do include ",
                     absl::StrJoin(report.other_pids, ", ")),
        "Give one of those to --pid, or leave it out.");
  }
  if (report.without_code) {
    return Explained(rule,
                     absl::StrCat("the mapping of ", Quoted(report.without_code->path),
                                  " has a file offset at which ", name, " has no code"),
                     "Name the very build that ran with --binary.");
  }
  if (!report.other_files.empty()) {
    return Explained(
        rule,
        absl::StrCat("no mmap event names the program ", name, "; the mapped files include ",
                     absl::StrJoin(report.other_files, ", ")),
        "Name the program that ran with --binary, under the file name that it ran by.");
  }
  return Explained(rule,
                   absl::StrCat("the script has no mmap event, so no mapping says where ",
                                image.position_independent ? "the position-independent (PIE) " : "",
                                name, " was loaded"),
                   "Give `perf script` --show-mmap-events.");
}

std::string DescribeMisfit(const Fit& fit) {
  return absl::StrCat(fit.misplaced_branches, " of ", fit.branches_from_code,
                      " sampled branches start where the program has no branch instruction");
}

Finding WhyUnused(const ScriptReport& report, const Image& image, std::optional<int64_t> only_pid) {
  const uint64_t all = report.all_samples();
  const uint64_t damaged = report.samples(Fate::kDamaged);
  const uint64_t without_branches = report.samples(Fate::kNoBranches);
  if (all > 0 && damaged == all) {
    return Explained(kNoSamples, "no line can be read as a sample with branch records",
                     std::string(kDamagedLine.remedy));
  }
  if (all == damaged + without_branches) {
    return Explained(kNoSamples, "the script has no branch records",
                     "Record with `perf record -b` on a processor that keeps them, and give `perf "
                     "script` -F pid,ip,brstack.");
  }
  if (!report.program_is_mapped) return WhyUnmapped(kNoSamples, report, image, only_pid);
  if (report.fit.misplaced_branches > 0) {
    return Explained(kNoSamples, DescribeMisfit(report.fit), std::string(kCodeMismatch.remedy));
  }
  if (report.samples(Fate::kPrologueOrEpilogue) + report.samples(Fate::kNoStack) > 0) {
    return Explained(kNoSamples, "no sample has a stack that can be trusted",
                     "Record for longer, or give `perf script` -G to leave the stacks out.");
  }
  return Explained(kNoSamples,
                   absl::StrCat("no sampled branch lies in ", Quoted(image.file_names[0])),
                   "Record while it runs, or name the library that does the work with --binary.");
}

}  // namespace

std::string Account(const ScriptReport& report) {
  std::string text = absl::StrCat("used ", report.samples(Fate::kUsed), " of ",
                                  Plural(report.all_samples(), "sample"));
  absl::string_view separator = "; dropped ";
  for (const auto& [fate, reason] : kReasonsToDrop) {
    if (report.samples(fate) == 0) continue;
    absl::StrAppend(&text, std::exchange(separator, ", "), report.samples(fate), " ", reason);
  }
  if (report.fit.impossible_ranges > 0) {
    absl::StrAppend(&text, "; left out ", report.fit.impossible_ranges, " of ",
                    Plural(report.fit.ranges, "range"), " that cannot have run without a branch");
  }
  return text;
}

Status Judge(const ScriptReport& report, const Image& image, std::optional<int64_t> only_pid,
             Findings& warnings) {
  for (const Finding& finding : report.damage.list()) warnings.Add(finding);
  if (report.samples(Fate::kUsed) == 0) return WhyUnused(report, image, only_pid);
  const Fit& fit = report.fit;
  if (!report.program_is_mapped) {
    // Addresses that lie in the code by chance are no samples of it.
    if (fit.misplaced_branches > fit.branches_from_code / 2) {
      return WhyUnmapped(kNoSamples, report, image, only_pid);
    }
    warnings.Add(WhyUnmapped(kNoMapping, report, image, only_pid));
  }
  // An interrupt looks like a branch from any instruction, so a few are no sign of trouble.
  if (fit.misplaced_branches > fit.branches_from_code / 20) {
    warnings.Add({kCodeMismatch, DescribeMisfit(fit)});
  }
  return {};
}

}  // namespace profvet::sample::profgen

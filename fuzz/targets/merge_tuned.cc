// Property: the vector, threaded merger leaves out the same inputs as the plain one, reports the
// same losses, and writes a file with the same profile, on any instruction set that this processor
// has. Among the inputs are damaged copies and other builds of a program, which must not be taken
// for its known layout.

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/threshold.h"
#include "fuzz/generate/inputs.h"
#include "fuzz/generate/losses.h"
#include "fuzz/generate/model.h"
#include "fuzz/generate/workload.h"
#include "fuzz/harness/target.h"
#include "instr/io/read.h"
#include "instr/merge/encode.h"
#include "instr/merge/rules.h"

namespace profvet::fuzz::merge_tuned {
namespace {

void AddAlteredCopy(Workload& workload, Random& random) {
  WeightedFile copy = random.Pick(workload);
  if (random.OneIn(3) || copy.file.empty()) {
    copy.file = random.OneIn(8) ? "" : MutateProfileFile(copy.file, random);
  } else {
    char& byte = random.Pick(copy.file);
    byte ^= 1 << random.Below(8);
  }
  workload.push_back(std::move(copy));
}

// `records` has the index in `paths` of each record's input, in rising order.
std::string Listed(const std::vector<size_t>& records, const std::vector<std::string>& paths) {
  std::vector<std::string> names;
  for (const size_t input : std::set(records.begin(), records.end())) names.push_back(paths[input]);
  const std::string three = absl::StrJoin(absl::MakeSpan(names).subspan(0, 3), ", ");
  return names.size() > 3 ? absl::StrCat(three, " and more (", records.size(), " in all)") : three;
}

void CheckLosses(const Findings& findings, const PlainLosses& losses,
                 const std::vector<std::string>& paths) {
  Require(findings.Count(merge::kCounterOverflow) == losses.overflows &&
              findings.Count(merge::kValueSiteCut) == losses.cut_sites,
          "each overflow and each cut site is reported");
  for (const auto& [rule, mismatches] : {std::pair(&merge::kCounterMismatch, &losses.of_counters),
                                         std::pair(&merge::kBitmapMismatch, &losses.of_bitmaps),
                                         std::pair(&merge::kValueSiteMismatch, &losses.of_sites)}) {
    Require(findings.Count(*rule) == mismatches->size(), "each mismatch is reported");
    for (const Finding& finding : findings.list()) {
      if (finding.rule != rule || finding.count > 1) continue;
      const auto is_told = [&](const PlainLosses::Mismatch& one) {
        return one.function.text() == finding.function &&
               absl::StrContains(finding.message, " from " + Listed(one.kept, paths) + ";") &&
               absl::EndsWith(finding.message, " from " + Listed(one.dropped, paths));
      };
      Require(std::ranges::any_of(*mismatches, is_told), "a mismatch names both sides' inputs");
    }
  }
}

// The file is made as the program makes it, straight from the sums.
void CheckFile(merge::Merged& merged, const instr::Profile& expected, unsigned threads) {
  const Result<instr::IndexedWriter> writer = merge::PlanIndexed(merged, std::nullopt, threads);
  if (!writer.ok()) {
    Require(!instr::WriteIndexed(expected, instr::OldestIndexedVersionFor(expected)).ok(),
            "the merger chooses a version that holds the sum");
    return;
  }
  const std::string file = RequireOk(writer->ToString(), "a planned file is written");
  const instr::Profile read = RequireOk(instr::ReadProfile(file), "the output is accepted");
  instr::Profile kept = AsIndexedKeepsIt(expected, read.origin.version);
  if ((kept.flags & format::kTemporal) == 0) {
    kept.traces.clear();
    kept.trace_stream_size = 0;
  }
  RequireSameContent(read, kept, "the output holds what the plain merger gives");

  const size_t cap = std::exchange(threshold_cap, SIZE_MAX);
  const Result<std::string> whole = instr::WriteIndexed(read, read.origin.version);
  threshold_cap = cap;
  RequireSame(file, RequireOk(whole, "the output can be written again"),
              "pieces and threads do not change a byte");
}

void Check(Bytes choices) {
  Random random = Random::Replaying(choices);
  const bool threaded = random.OneIn(4);
  merge::Options options{.keep_huge_counters = random.OneIn(4)};
  const uint64_t copies = random.Below(4);
  Random alterations(random.U64());
  Workload workload = GenerateWorkload(random);
  for (uint64_t i = 0; i < copies; ++i) AddAlteredCopy(workload, alterations);
  options.threads = threaded && alterations.OneIn(2) ? 3 : 1;
  options.kernels = &alterations.Pick(merge::AvailableKernels());
  const std::vector<merge::Input> inputs = InputsOf(workload);

  std::vector<WeightedProfile> valid;
  std::vector<std::string> valid_paths;
  std::vector<bool> is_valid;
  for (const auto& [file, weight] : workload) {
    Result<instr::Profile> profile = instr::ReadProfile(file);
    is_valid.push_back(profile.ok() && (options.keep_huge_counters || !PlainRefuses(*profile)));
    if (!is_valid.back()) continue;
    valid.push_back({*std::move(profile), weight});
    valid_paths.push_back(inputs[is_valid.size() - 1].path);
  }
  PlainLosses losses;
  instr::Profile expected = PlainMerge(valid, losses);

  merge::Merged merged = merge::Summation(workload.size(), options).Finish(inputs);
  for (size_t i = 0; i < workload.size(); ++i) {
    Require((merged.inputs[i].state == merge::InputOutcome::kMerged) == is_valid[i],
            "the tuned merger leaves out the same inputs");
  }
  Require(merged.status.ok() != PlainConflict(valid), "the tuned merger sees the same conflicts");
  CheckLosses(merged.findings, losses, valid_paths);
  if (alterations.OneIn(4)) {
    instr::MakeSparse(merged.flat);
    PlainSparse(expected);
  }
  instr::Profile decoded = merged.profile;
  decoded.records = instr::Unflatten(merged.flat, options.threads);
  RequireSameContent(decoded, expected, "the tuned merger equals the plain one");
  CheckFile(merged, expected, options.threads);
}

const Registration kTarget({
    .name = "merge_tuned",
    .covers = "lib/instr/merge/",
    .run = Check,
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::merge_tuned

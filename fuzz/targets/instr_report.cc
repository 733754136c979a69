// Property: the report of `profvet show` can be made for any accepted profile, with any options. No
// name reaches it with a control character, and each build ID is in it with two digits a byte.
// The profile overlaps itself whole, again with no control character.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/md5.h"
#include "fuzz/generate/inputs.h"
#include "fuzz/harness/target.h"
#include "fuzz/reference/plain_merge.h"
#include "instr/io/overlap.h"
#include "instr/io/read.h"
#include "instr/io/report.h"

namespace profvet::fuzz::instr_report {
namespace {

instr::ReportOptions GenerateOptions(Random& random) {
  instr::ReportOptions options{.function = random.OneIn(2) ? "a" : "",
                               .top = random.Below(3),
                               .value_cutoff = random.OneIn(3) ? random.Interesting() : 0,
                               .list_below_cutoff = random.OneIn(4),
                               .covered = random.OneIn(8),
                               .text = random.OneIn(8)};
  for (bool* option :
       {&options.all_functions, &options.context_sensitive, &options.counts, &options.values[0],
        &options.values[1], &options.values[2], &options.hot_functions, &options.detailed_summary,
        &options.binary_ids, &options.version, &options.traces}) {
    *option = random.OneIn(2);
  }
  if (random.OneIn(4)) options.cutoffs = {random.Below(1000), 999999};
  return options;
}

void Check(Bytes file) {
  const Result<instr::Profile> profile = instr::ReadProfile(file);
  if (!profile.ok()) return;
  Random random(Md5Hash(file));
  const instr::ReportOptions options = GenerateOptions(random);
  if (options.text) return void(instr::Report(*profile, options));
  const instr::Profile sum = PlainMerge({{*profile}});
  const std::string overlap =
      instr::OverlapReport(sum, sum, {"\a", "b", options.context_sensitive, options.function});
  Require(!absl::StrContains(overlap, "\n  # of functions mismatch") &&
              !absl::StrContains(overlap, "\n  # of functions only"),
          "a profile matches itself");
  const std::string report = instr::Report(*profile, options);
  Require(
      std::ranges::none_of(report + overlap,
                           [](char c) { return absl::ascii_iscntrl(c) && c != '\n' && c != '\t'; }),
      "a report holds no control characters");
  if (!options.binary_ids || options.covered) return;
  for (const std::string& id : profile->binary_ids) {
    std::string line = "\n";
    for (const uint8_t byte : id) {
      line += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
    }
    Require(absl::StrContains(report, line + "\n"), "a build ID has two digits for each byte");
  }
}

const Registration kTarget({
    .name = "instr_report",
    .covers = "lib/instr/io/(report|overlap)",
    .run = Check,
    .generate = GenerateProfileFile,
    .mutate = MutateProfileFile,
    .dictionary = ProfileDictionary(),
    .largest_input = 4096,
});

}  // namespace
}  // namespace profvet::fuzz::instr_report

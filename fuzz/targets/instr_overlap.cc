// Property: a profile overlaps itself with no function mismatched or missing, and its overlap with
// any other can be reported with no control characters.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "fuzz/generate/workload.h"
#include "fuzz/harness/target.h"
#include "instr/io/overlap.h"

namespace profvet::fuzz::instr_overlap {
namespace {

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  const std::vector<WeightedProfile> runs = Decode(GenerateWorkload(random));
  const instr::Profile base = PlainMerge({runs.front()});
  instr::OverlapOptions options{.context_sensitive = random.OneIn(4)};
  const std::string itself = instr::OverlapReport(base, base, options);
  Require(!absl::StrContains(itself, "mismatch") && !absl::StrContains(itself, "only in"),
          "a profile matches itself");

  if (random.OneIn(2)) options.function = "a";
  if (random.OneIn(2)) options.value_cutoff = random.Interesting();
  const std::string report = instr::OverlapReport(base, runs.back().profile, options);
  Require(std::ranges::none_of(report, [](char c) { return absl::ascii_iscntrl(c) && c != '\n'; }),
          "a report holds no control characters");
}

const Registration kTarget({
    .name = "instr_overlap",
    .covers = "lib/instr/io/overlap",
    .run = Check,
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::instr_overlap

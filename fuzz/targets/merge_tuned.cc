// Property: the vector, threaded merger leaves out the same inputs as the plain one, and gives the
// same profile, with each instruction set that this processor has. Among the inputs are damaged
// copies and other builds of a program, which must not be taken for its known layout.

#include "fuzz/generate/inputs.h"
#include "fuzz/generate/model.h"
#include "fuzz/generate/workload.h"
#include "fuzz/harness/target.h"
#include "instr/io/read.h"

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

void Check(Bytes choices) {
  Random random = Random::Replaying(choices);
  merge::Options options{.threads = random.OneIn(4) ? 3U : 1U,
                         .keep_huge_counters = random.OneIn(4)};
  const uint64_t copies = random.Below(4);
  Random alterations(random.U64());
  Workload workload = GenerateWorkload(random);
  for (uint64_t i = 0; i < copies; ++i) AddAlteredCopy(workload, alterations);

  std::vector<WeightedProfile> valid;
  std::vector<bool> is_valid;
  for (const auto& [file, weight] : workload) {
    Result<instr::Profile> profile = instr::ReadProfile(file);
    is_valid.push_back(profile.ok() && (options.keep_huge_counters || !PlainRefuses(*profile)));
    if (is_valid.back()) valid.push_back({*std::move(profile), weight});
  }
  const instr::Profile expected = PlainMerge(valid);

  for (const merge::Kernels& kernels : merge::AvailableKernels()) {
    options.kernels = &kernels;
    const merge::Merged merged = merge::Merge(InputsOf(workload), options);
    for (size_t i = 0; i < workload.size(); ++i) {
      Require((merged.inputs[i].state == merge::InputOutcome::kMerged) == is_valid[i],
              "the tuned merger leaves out the same inputs");
    }
    Require(merged.status.ok() != PlainConflict(valid), "the tuned merger sees the same conflicts");
    RequireSameContent(merged.profile, expected, "the tuned merger equals the plain one");
  }
}

const Registration kTarget({
    .name = "merge_tuned",
    .covers = "lib/instr/merge/",
    .run = Check,
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::merge_tuned

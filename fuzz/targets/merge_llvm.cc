// Property: libLLVM merges what profvet merges, to the same content, but for the functions and
// value sites that a listed erratum spoils.

#include <algorithm>

#include "fuzz/errata/merging.h"
#include "fuzz/errata/reading.h"
#include "fuzz/generate/model.h"
#include "fuzz/generate/workload.h"
#include "fuzz/harness/target.h"
#include "fuzz/oracle/instr.h"
#include "instr/io/read.h"

namespace profvet::fuzz::merge_llvm {
namespace {

void Check(Bytes choices) {
  Random random = Random::Replaying(choices);
  Workload workload = GenerateWorkload(random, kOracleRelease);
  std::erase_if(workload, [](const WeightedFile& input) { return !LlvmMergesAsRead(input.file); });
  const merge::Merged ours = merge::Merge(InputsOf(workload), {.keep_huge_counters = true});
  const Result<std::string> file = LlvmMerge(workload, LlvmOutput::kIndexed);
  if (!ours.status.ok()) {
    Require(!file.ok(), "profvet merges what LLVM merges");
    return;
  }
  const instr::Profile theirs =
      RequireOk(instr::ReadProfile(RequireOk(file, "LLVM merges what profvet merges")),
                "profvet reads LLVM's merge");
  RequireSameButErrata(ours.profile, theirs, Decode(workload), "the merge equals LLVM's");
}

const Registration kTarget({
    .name = "merge_llvm",
    .covers = "lib/instr/merge/",
    .run = Check,
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::merge_llvm

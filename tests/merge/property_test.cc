// Seeded races of the tuned merger against the plain one.

#include <gtest/gtest.h>

#include "fuzz/generate/model.h"
#include "fuzz/generate/workload.h"
#include "instr/raw_writer.h"
#include "merge/encode.h"
#include "tests/support/results.h"

namespace profvet::merge {
namespace {

void ExpectPlainResult(const fuzz::Workload& workload, const Options& options) {
  std::vector<fuzz::WeightedProfile> decoded = fuzz::Decode(workload);
  std::erase_if(decoded, [](const auto& input) { return fuzz::PlainRefuses(input.profile); });
  const Merged merged = Merge(fuzz::InputsOf(workload), options);
  ASSERT_EQ(merged.status.ok(), !fuzz::PlainConflict(decoded));
  ASSERT_EQ(fuzz::Dump(merged.profile), fuzz::Dump(fuzz::PlainMerge(decoded)));
}

TEST(TunedMerger, EqualsThePlainOneWithEachKernel) {
  for (uint64_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    fuzz::Random random(seed);
    const fuzz::Workload workload = fuzz::GenerateWorkload(random);
    for (const Kernels& kernels : AvailableKernels()) {
      ExpectPlainResult(workload,
                        {.threads = 1 + static_cast<unsigned>(seed % 4), .kernels = &kernels});
    }
  }
}

TEST(TunedMerger, WritesTheSameBytesInAnyOrderOnAnyThreads) {
  const auto bytes = [](const fuzz::Workload& workload, unsigned threads) {
    Merged merged = Merge(fuzz::InputsOf(workload), {.threads = threads});
    return Must(Encode(merged));
  };
  for (uint64_t seed = 1000; seed < 1150; ++seed) {
    fuzz::Random random(seed);
    fuzz::Workload workload = fuzz::GenerateWorkload(random);
    const std::string first = bytes(workload, 1);
    random.Shuffle(workload);
    ASSERT_TRUE(bytes(workload, 3) == first) << seed;
  }
}

TEST(TunedMerger, KeepsItsSumsWhenThereAreMoreLayoutsThanItRemembers) {
  fuzz::Workload workload(1);
  for (uint64_t program = 0; program < 1100; ++program) {
    const instr::Profile profile{
        .records = {{.name = instr::Name("f"), .hash = program, .counters = {1}}}};
    workload.push_back({Must(instr::WriteRaw(profile))});
    workload[0].file += workload.back().file;
  }
  ExpectPlainResult(workload, {.threads = 2});
}

}  // namespace
}  // namespace profvet::merge

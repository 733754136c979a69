// Property: from the samples of a simulated run, the unwinder finds the true stack of each range
// and branch, as far as the samples show it, however the work is cut up.

#include "fuzz/harness/target.h"
#include "fuzz/profgen/execution.h"

namespace profvet::fuzz::profgen_unwind {
namespace {

void Run(Bytes input) {
  Random random = Random::Replaying(input);
  const MadeUpProgram program(random);
  const sample::profgen::ScriptOptions options{.piece_size = random.Between(4096, 9000),
                                               .most_steps = random.Pick<size_t>({1 << 20, 1})};
  const SampledRun run = SampleRuns(program, random);
  const ScriptOutcome outcome = ReadMadeUpScript(run.script, program, options);
  RequireSame(Listing(outcome.counts), Listing(run.counts), "the contexts are the true ones");
  Require(outcome.samples == run.samples, "every sample is accounted for");
  Require(outcome.used == run.used, "every sound sample is used");
}

const Registration kTarget({
    .name = "profgen_unwind",
    .covers = "lib/sample/profgen/unwinder",
    .run = Run,
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::profgen_unwind

// Property: a reader finds in the runtime's output just what was counted, once, whether it is
// written to a buffer or in several writes to a file, some of which fail.

#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/reference/plain_merge.h"
#include "fuzz/runtime/made_module.h"
#include "instr/io/read.h"
#include "runtime/core/buffer.h"

namespace profvet::fuzz::runtime_write {
namespace {

instr::Profile Read(Bytes bytes) {
  return RequireOk(instr::ReadProfile(bytes), "the output is readable");
}

void CheckBuffers(const ModuleShape& shape, Random& random) {
  MadeModule made(shape, 0, random.Pick({24, 1, 2, 4, 5}));
  made.CountAtRandom(random);
  Require(RecordsFitVersion(made.module()), "records fit their own version");
  const std::string bytes = made.Write();
  const instr::Profile read = Read(bytes);
  RequireSame(DescribeCounts(read), DescribeCounts(made.model()),
              "a buffer holds what was counted");
  Require(read.binary_ids == made.model().binary_ids, "a buffer holds the build ID");

  std::vector<char> plain(PlanImage(made.module(), 0).end, 'x');
  WriteWithoutValues(made.module(), plain.data());
  Require(bytes.starts_with(std::string(plain.begin(), plain.end())),
          "only value data is left out");
}

void CheckFile(const ModuleShape& shape, Random& random) {
  MadeModule made(shape, 0, 24);
  const MemoryFile file;
  std::optional<uint64_t> start;
  for (uint64_t left = random.Below(5); left > 0; --left) {
    made.CountAtRandom(random);
    const uint64_t step = random.Below(4);
    if (step == 0) made.tally().BeforeFork();
    if (step == 1) made.tally().Write([](const runtime::Counts&) { return false; });
    if (step == 2) start.reset();
    if (step >= 2) Require(made.WriteTo(file.descriptor(), start).ok(), "a write succeeds");
  }
  Require(made.WriteTo(file.descriptor(), start).ok(), "a write succeeds");
  Require(!made.tally().HasNewCounts() && !made.tally().HasPendingCounts(), "nothing stays behind");
  RequireSame(DescribeCounts(PlainMerge({{Read(file.Read())}})), DescribeCounts(made.model()),
              "the file holds each count once");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  const ModuleShape shape = GenerateModuleShape(random);
  (random.OneIn(2) ? CheckFile : CheckBuffers)(shape, random);
}

const Registration kTarget({
    .name = "runtime_write",
    .covers = "lib/runtime/core/(image|tally|value_sites|file_append)",
    .run = Check,
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::runtime_write

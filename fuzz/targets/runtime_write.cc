// Property: a reader finds in the runtime's output just what was counted, once, whether it is
// written to a buffer or in several writes to a file, some of which fail and some of which
// meet other threads or processes that count.

#include <sys/resource.h>

#include <atomic>
#include <thread>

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
  runtime::Module misread = made.module();
  misread.version = random.Pick({7, 8, 10, 11});
  misread.fields = format::RecordFieldsOf(misread.raw_version(), 8);
  Require(misread.fields.stride == made.module().fields.stride || !RecordsFitVersion(misread),
          "records fit no version with another layout");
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
  runtime::Tally& tally = made.tally();
  const MemoryFile file;
  std::optional<uint64_t> start;
  const runtime::MergeOptions options{.page = random.Pick({0U, 0U, 4096U}),
                                      .in_use = random.OneIn(3)};
  const auto store = [&](const runtime::Counts& counts) {
    return made.StoreIn(file.descriptor(), start, counts, options).ok();
  };
  if (random.OneIn(3)) MadeModule(shape, 0, 24).WriteTo(file.descriptor(), start, options);
  for (uint64_t left = random.Below(6); left > 0; --left) {
    made.CountAtRandom(random);
    const uint64_t step = random.Below(7);
    if (step < 2) tally.BeforeFork();
    if (step == 1) tally.WritePending(store);
    if (step == 2) tally.Write([](const runtime::Counts&) { return false; });
    if (random.OneIn(3)) start.reset();
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit tight{random.Below(file.Read().size() + 2000), usual.rlim_max};
    if (step == 3) setrlimit(RLIMIT_FSIZE, &tight);
    const auto store_while_others_count = [&](const runtime::Counts& counts) {
      if (step == 4) made.CountAtRandom(random);
      // These writes note how far they have got, so a failure at their end repeats nothing.
      const bool is_noted =
          counts.shared() || (start && !options.in_use && !made.module().one_byte());
      Require(store(counts), "a write succeeds");
      return step != 5 || !is_noted;
    };
    if (step == 3) tally.Write(store);
    if (step > 3) tally.Write(store_while_others_count);
    setrlimit(RLIMIT_FSIZE, &usual);
  }
  made.CountAtRandom(random);
  instr::Profile expected = made.model();
  // What other threads count during a fork is not the child's to write.
  if (random.OneIn(4)) {
    tally.BeforeFork();
    made.CountAtRandom(random);
    tally.AfterForkInChild();
    // But each write carries all bits, since setting one twice does no harm.
    for (instr::Record& it : expected.records)
      it.bitmap = made.model().records[it.hash - 100].bitmap;
  }
  tally.Write(store, random.OneIn(2));
  Require(!tally.HasNewCounts() && !tally.HasPendingCounts(), "nothing stays behind");
  RequireSame(DescribeCounts(PlainMerge({{Read(file.Read())}})), DescribeCounts(expected),
              "the file holds each count once");
}

// Another process counts in its mapping of the file, while this one merges into it.
void CheckSharedMapping(const ModuleShape& shape, Random& random) {
  MadeModule made(shape, 0, 24);
  const MemoryFile file;
  std::optional<uint64_t> start;
  Require(made.WriteTo(file.descriptor(), start).ok(), "a write succeeds");
  const uint64_t offset = PlanImage(made.module(), 0).counters;
  void* pages = mmap(nullptr, offset + 8, PROT_WRITE, MAP_SHARED, file.descriptor(), 0);
  std::atomic_ref counter(static_cast<uint64_t*>(pages)[offset / 8]);
  std::atomic<uint64_t> counted = 0;
  std::jthread other([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++counted) ++counter;
  });
  while (counted == 0) std::this_thread::yield();
  const uint64_t merges = random.Between(1, 20);
  for (uint64_t left = merges; left > 0; --left) {
    made.Count(0, 0, 1);
    Require(made.WriteTo(file.descriptor(), start, {.in_use = true}).ok(), "a write succeeds");
  }
  other = {};
  Require(counter == counted + merges, "a merge undoes no count in a mapping");
  munmap(pages, offset + 8);
}

// A pool's file is replaced only if it is an empty profile, its padding, and zeros.
void CheckRemains(const ModuleShape& shape, Random& random) {
  const MadeModule made(shape, 0, 24);
  const uint64_t padding = random.Below(5000), flaw = random.Below(12);
  std::string bytes(runtime::kLargestHeader, '\0');
  bytes.resize(
      runtime::EncodeHeader({.magic = format::kRawMagic64 + (flaw == 0),
                             .version = shape.version ^ (flaw == 1 ? format::kTemporal : 0),
                             .num_records = flaw == 2,
                             .padding_before_counters = padding + (flaw == 3),
                             .num_counters = flaw == 4},
                            bytes.data()));
  bytes += std::string(padding, 'x') + std::string(flaw == 3 ? 0 : random.Pick({0, 8, 9000}), '\0');
  if (flaw == 5) bytes += 'x';
  const MemoryFile file(bytes);
  const runtime::Update update =
      ClearRemains({file.descriptor(), bytes.size()}, made.module(), {.refusal = "it is foreign"});
  Require(update.ok() == (flaw > 5) && file.Read() == (update.ok() ? "" : bytes),
          "only what a killed writer left is replaced");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  const ModuleShape shape = GenerateModuleShape(random);
  if (random.OneIn(8)) CheckRemains(shape, random);
  if (random.OneIn(16) && format::CounterSize(shape.version) == 8)
    CheckSharedMapping(shape, random);
  (random.OneIn(3) ? CheckBuffers : CheckFile)(shape, random);
}

const Registration kTarget({
    .name = "runtime_write",
    .covers = "lib/runtime/core/(image|tally|value_sites|file_|module)",
    .run = Check,
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::runtime_write

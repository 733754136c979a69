// Seeded races of the tuned merger against the plain one.

#include <gtest/gtest.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/threshold.h"
#include "fuzz/generate/model.h"
#include "fuzz/generate/workload.h"
#include "instr/io/indexed_reader.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_writer.h"
#include "instr/merge/encode.h"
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

TEST(TunedMerger, WritesTheSameBytesInAnyOrderOnAnyThreadsInAnyPieces) {
  const auto bytes = [](const fuzz::Workload& workload, unsigned threads) {
    Merged merged = Merge(fuzz::InputsOf(workload), {.threads = threads});
    return Must(Encode(merged));
  };
  const absl::Cleanup restore = [] { threshold_cap = SIZE_MAX; };
  for (uint64_t seed = 1000; seed < 1150; ++seed) {
    fuzz::Random random(seed);
    fuzz::Workload workload = fuzz::GenerateWorkload(random);
    threshold_cap = SIZE_MAX;
    const std::string first = bytes(workload, 1);
    threshold_cap = random.Pick<size_t>({1, 20, 1000, 4000});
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

// Enough functions for every shard of the table, and for several threads at the end.
instr::Profile ManyFunctions(uint64_t first, uint64_t count, size_t counters = 2) {
  instr::Profile profile;
  for (uint64_t i = first; i < first + 3000; ++i) {
    profile.records.push_back({.name = instr::Name(absl::StrCat("f", i)),
                               .counters = std::vector<uint64_t>(counters, count + i)});
  }
  return profile;
}

TEST(TunedMerger, AddsRunsOfIndexedFilesToRawOnes) {
  fuzz::Workload workload;
  for (uint64_t i = 0; i < 9; ++i) {
    workload.push_back({Must(instr::WriteIndexed(ManyFunctions(i / 3 * 1000, i), 12)), 1 + i % 2});
  }
  workload.push_back({Must(instr::WriteRaw(ManyFunctions(500, 7)))});
  for (const unsigned threads : {1, 3}) ExpectPlainResult(workload, {.threads = threads});
}

TEST(TunedMerger, GoesByTheNameWhereAnIndexedFileStoresAWrongRef) {
  const std::string good = Must(instr::WriteIndexed(ManyFunctions(0, 1), 12));
  std::string wrong = good;
  ASSERT_TRUE(Must(instr::IndexedFile::Open(good))
                  .ForEachRecord([&](const instr::IndexedRecord& record) {
                    Store(&wrong[record.item_offset], ~record.stored_name_ref);
                  })
                  .ok());
  for (const unsigned threads : {1, 2}) ExpectPlainResult({{good}, {wrong}}, {.threads = threads});
}

TEST(IndexedWriter, StopsAtThePieceThatCannotBeWritten) {
  const absl::Cleanup restore = [] { threshold_cap = SIZE_MAX; };
  threshold_cap = 1;
  fuzz::Random random(1);
  const instr::Profile profile = fuzz::PlainMerge(fuzz::Decode(fuzz::GenerateWorkload(random)));
  const instr::IndexedWriter writer = Must(instr::IndexedWriter::Plan(
      {}, Must(instr::Flatten(profile.records)), format::kNewestIndexedVersion, 3));
  size_t pieces = 0;
  ASSERT_TRUE(writer.Write([&](Bytes) { return ++pieces, Status(); }).ok());
  for (size_t failing = 1; failing <= pieces; ++failing) {
    size_t calls = 0;
    EXPECT_FALSE(writer
                     .Write([&](Bytes) {
                       return ++calls == failing ? Status(instr::CannotHold("full")) : Status();
                     })
                     .ok());
    EXPECT_EQ(calls, failing);
  }
}

TEST(TunedMerger, KeepsIndexedSumsThatOutgrowAThread) {
  instr::Profile profile = ManyFunctions(0, 1, 1);
  profile.records.resize(5);
  for (instr::Record& record : profile.records) record.counters.resize(1100000, 3);
  const std::string file = Must(instr::WriteIndexed(profile, 12));
  const Merged merged = Merge({{.content = file}, {.weight = 2, .content = file}});
  for (instr::Record& record : profile.records) {
    for (uint64_t& count : record.counters) count *= 3;
  }
  EXPECT_TRUE(instr::SameContent(merged.profile, profile));
}

}  // namespace
}  // namespace profvet::merge

// The runtime's core, on made-up sections.

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "base/md5.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/runtime/made_module.h"
#include "instr/io/read.h"
#include "runtime/core/buffer.h"
#include "runtime/core/name_hash.h"
#include "tests/support/results.h"

namespace profvet::fuzz {
namespace {

using format::kMemopSize;

const ModuleShape kOneSite{.functions = {{.sites = {0, 1, 0}}}};

instr::Record FirstRecord(Bytes profile) { return Must(instr::ReadProfile(profile)).records[0]; }

TEST(NameHash, IsTheLibrarysAtEveryLength) {
  for (size_t size = 0; size < 200; ++size) {
    const std::string name = Random(size).String(size);
    EXPECT_EQ(runtime::HashName(name), Md5Hash(name)) << size;
  }
}

TEST(MemopBucket, KeepsSmallSizesAndPowersOfTwo) {
  const std::pair<uint64_t, uint64_t> cases[] = {
      {0, 0}, {8, 8}, {9, 9}, {15, 9}, {16, 16}, {31, 17}, {511, 257}, {512, 512}, {1024, 513}};
  for (const auto& [size, bucket] : cases) EXPECT_EQ(runtime::MemopBucket(size), bucket) << size;
}

TEST(Merging, SaturatesInBuffersAndFiles) {
  MadeModule made(kOneSite, 0, 24);
  made.Count(0, 0, uint64_t{3} << 62);
  made.CountValue(0, kMemopSize, 0, 5, uint64_t{3} << 62);
  const std::string once = made.Write();
  const MemoryFile file(once);
  std::optional<uint64_t> start = 0;
  ASSERT_TRUE(made.WriteTo(file.descriptor(), start).ok());
  ASSERT_EQ(MergeFromBuffer(made.module(), made.store(), once), nullptr);
  for (const std::string& sum : {file.Read(), made.Write()}) {
    EXPECT_EQ(FirstRecord(sum).counters[0], UINT64_MAX - 2);
    EXPECT_EQ(FirstRecord(sum).sites[kMemopSize][0], instr::ValueSite({{5, UINT64_MAX}}));
  }
}

TEST(Merging, AFullSiteOfAPoolKeepsTheMostFrequentValues) {
  MadeModule first(kOneSite, 0, 255);
  for (uint64_t size = 0; size < 255; ++size) first.CountValue(0, kMemopSize, 0, size, size + 10);
  MadeModule second(kOneSite, 0, 255);
  second.CountValue(0, kMemopSize, 0, 300, 1);
  second.CountValue(0, kMemopSize, 0, 301, 1000);
  const MemoryFile file(first.Write());
  std::optional<uint64_t> start = 0;
  ASSERT_TRUE(second.WriteTo(file.descriptor(), start).ok());
  instr::ValueSite expected = first.model().records[0].sites[kMemopSize][0];
  expected[0] = {301, 1000};
  EXPECT_EQ(FirstRecord(file.Read()).sites[kMemopSize][0], expected);
}

TEST(Merging, ValueDataDoesNotGrowOverALaterProfile) {
  MadeModule made(kOneSite, 0, 24);
  const std::string two = made.Write() + made.Write();
  const MemoryFile file(two);
  made.CountValue(0, kMemopSize, 0, 5, 1);
  std::optional<uint64_t> start = 0;
  EXPECT_STREQ(made.WriteTo(file.descriptor(), start).refusal, "other data follows its profile");
  EXPECT_EQ(file.Read(), two);
}

TEST(Merging, ValueDataGrowsIntoZerosThatFollowIt) {
  MadeModule made(kOneSite, 0, 24);
  const std::string before = made.Write();
  made.CountValue(0, kMemopSize, 0, 5, 1);
  for (const size_t zeros : {8, 16, 24}) {
    const MemoryFile file(before + std::string(zeros, '\0'));
    std::string expected = made.Write();
    const runtime::View values = runtime::View(expected).subspan(PlanImage(made.module(), 0).end);
    const runtime::Counts counts{.counters = made.module().counters.data(),
                                 .values = {values, true}};
    runtime::Placement placement;
    ASSERT_TRUE(MergeIntoProfile({file.descriptor(), before.size() + zeros}, made.module(), counts,
                                 {}, placement)
                    .ok());
    EXPECT_EQ(placement.image.end, expected.size());
    expected.resize(std::max(expected.size(), before.size() + zeros));
    EXPECT_EQ(file.Read(), expected);
  }
}

TEST(Tally, AnySingleCountBitOrValueIsNewUntilItIsPassedOnAndPendingUntilItIsWritten) {
  for (const uint64_t flags : {uint64_t{0}, uint64_t{format::kOneByteCounters}}) {
    MadeModule made({10 | flags, {{.counters = 4200, .bitmap_bytes = 3, .sites = {0, 1, 0}}}}, 0,
                    24);
    runtime::Tally& tally = made.tally();
    const auto pass_on_and_write = [&](uint64_t index, uint64_t count) {
      EXPECT_TRUE(tally.HasNewCounts() && !tally.HasPendingCounts());
      EXPECT_EQ(std::pair(tally.NewCount(index), tally.PendingCount(index)), std::pair(count, 0UL));
      tally.BeforeFork();
      EXPECT_TRUE(!tally.HasNewCounts() && tally.HasPendingCounts());
      EXPECT_EQ(std::pair(tally.NewCount(index), tally.PendingCount(index)), std::pair(0UL, count));
      EXPECT_TRUE(tally.WritePending([](const runtime::Counts&) { return true; }));
    };
    for (int round = 0; round < 2; ++round, tally.Reset()) {
      EXPECT_FALSE(tally.HasNewCounts());
      for (const size_t index : {0, 1, 2, 5, 7, 17, 40, 63, 511, 512, 4095, 4096, 4199}) {
        made.Count(0, index, 1);
        pass_on_and_write(index, 1);
      }
      for (char& byte : made.module().bitmap) {
        byte = 4;
        pass_on_and_write(0, 0);
      }
      for (const uint64_t size : {1, 2, 3, 1}) {
        made.CountValue(0, kMemopSize, 0, size, 1);
        pass_on_and_write(0, 0);
      }
    }
  }
}

TEST(Tally, AFirstWriteThatFailsLeavesEvenOneBitPendingButNotInAChildForkedMeanwhile) {
  for (const bool in_child : {false, true}) {
    MadeModule made({.functions = {{.bitmap_bytes = 1}}}, 0, 24);
    made.module().bitmap[0] = 1;
    made.tally().Write([&](const runtime::Counts&) {
      if (in_child) made.tally().AfterForkInChild();
      return false;
    });
    EXPECT_EQ(made.tally().HasPendingCounts(), !in_child);
  }
}

TEST(ValueStore, AValueThatDisplacesAWrittenOneIsWrittenInFull) {
  MadeModule made(kOneSite, 0, 1);
  const MemoryFile file;
  std::optional<uint64_t> start;
  for (const uint64_t size : {3, 5}) {
    made.CountValue(0, kMemopSize, 0, size, size);
    ASSERT_TRUE(made.WriteTo(file.descriptor(), start).ok());
  }
  EXPECT_EQ(FirstRecord(file.Read()).sites[kMemopSize][0], instr::ValueSite({{3, 3}, {5, 5}}));
}

TEST(ValueStore, HoldsAsManyValuesAtASiteAsTheStockRuntime) {
  MadeModule made({.functions = {{}, {.sites = {1, 0, 0}}}}, 0, 0);
  EXPECT_EQ(made.store().limit(), 24);
  made.CountValue(1, 0, 0, 0, 1);  // The compiler has made no site for this function.
  EXPECT_EQ(made.store().limit(), 255);
  for (const uint32_t limit : {1, 255, 256}) {
    made.store().SetLimit(limit);
    EXPECT_EQ(made.store().limit(), std::min(limit, 255U));
  }
}

// Each thread has values of its own, so no two increments meet, but all compete for the slots.
TEST(ValueThreads, NoValueIsLostWhileOthersAreAddedAndWritten) {
  constexpr uint32_t kThreads = 4;
  constexpr uint32_t kValues = 6;
  constexpr uint16_t kSites = 600;
  constexpr uint64_t kRounds = 5;
  MadeModule made({.functions = {{}, {.sites = {0, kSites, 0}}}}, 0, kThreads * kValues);
  std::atomic<uint32_t> running = kThreads;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (uint32_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      for (uint64_t step = 0; step < kRounds * kValues * kSites; ++step) {
        runtime::ValueGroup** sites = made.store().SitesOf(made.module(), made.module().record(1));
        runtime::CountValue(made.store(), sites[step / kValues % kSites],
                            thread * kValues + step % kValues);
      }
      --running;
    });
  }
  const MemoryFile file;
  std::optional<uint64_t> start;
  while (running > 0) ASSERT_TRUE(made.WriteTo(file.descriptor(), start).ok());
  ASSERT_TRUE(made.WriteTo(file.descriptor(), start).ok());

  instr::ValueSite expected;
  for (uint64_t value = 0; value < kThreads * kValues; ++value) {
    expected.push_back({value, kRounds});
  }
  instr::Profile profile = Must(instr::ReadProfile(file.Read()));
  for (instr::ValueSite& site : profile.records[1].sites[kMemopSize]) {
    instr::SortByCount(site);
    ASSERT_EQ(site, expected);
  }
}

TEST(ValueThreads, AContestedFullSiteStaysWellFormed) {
  MadeModule made(kOneSite, 0, 5);
  runtime::ValueGroup*& site = *made.store().SitesOf(made.module(), made.module().record(0));
  const auto count = [&] {
    for (uint64_t step = 0; step < 20000; ++step) {
      runtime::CountValue(made.store(), site, step % 2 == 0 ? 100 : step % 23);
    }
  };
  {
    const std::jthread threads[] = {std::jthread(count), std::jthread(count), std::jthread(count)};
  }
  instr::ValueSite values = FirstRecord(made.Write()).sites[kMemopSize][0];
  instr::SortByCount(values);
  EXPECT_LE(values.size(), 5);
  EXPECT_EQ(values[0].value, 100);
  EXPECT_LE(values[0].count, 30000);
}

}  // namespace
}  // namespace profvet::fuzz

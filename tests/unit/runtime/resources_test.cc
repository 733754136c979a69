// The runtime's core where disk space or memory runs out, a kill may come, or a relative writes.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <atomic>
#include <deque>

#include "fuzz/harness/memory_file.h"
#include "fuzz/runtime/made_module.h"
#include "instr/io/read.h"
#include "runtime/core/buffer.h"
#include "runtime/core/file_writes.h"
#include "tests/support/lowered_limit.h"
#include "tests/support/results.h"

static std::atomic<int> mappings_before_failure = -1;
static std::atomic<int64_t> mapped_bytes = 0;
static std::function<void()> after_reading_a_pipe;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names, for --wrap.
extern "C" {
decltype(mmap) __real_mmap;
decltype(munmap) __real_munmap;
decltype(readv) __real_readv;

void* __wrap_mmap(void* at, size_t size, int access, int flags, int fd, off_t offset) {
  if (mappings_before_failure-- == 0) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  mapped_bytes += size;
  return __real_mmap(at, size, access, flags, fd, offset);
}

int __wrap_munmap(void* at, size_t size) {
  mapped_bytes -= size;
  return __real_munmap(at, size);
}

ssize_t __wrap_readv(int fd, const iovec* pieces, int count) {
  const ssize_t done = __real_readv(fd, pieces, count);
  if (after_reading_a_pipe) after_reading_a_pipe();
  return done;
}
}
// NOLINTEND(bugprone-reserved-identifier)

namespace profvet::fuzz {
namespace {

// A module, too large for the static scratch memory, and the file that it writes to.
struct LargeRun : MadeModule {
  explicit LargeRun(uint32_t site_limit = 24)
      : MadeModule({.functions = {{.counters = 5000, .bitmap_bytes = 20000, .sites = {0, 5000}}}},
                   0, site_limit) {}

  void Work() {
    for (const size_t place : {0, 2000, 4999}) {
      Count(0, place, 3);
      CountValue(0, format::kMemopSize, place, 5, 2);
    }
  }
  runtime::Update Save() { return WriteTo(file.descriptor(), start); }
  bool SavePending() {
    return tally().WritePending(
        [&](const runtime::Counts& it) { return StoreIn(file.descriptor(), start, it).ok(); });
  }
  std::string Saved() const { return DescribeCounts(Must(instr::ReadProfile(file.Read()))); }

  MemoryFile file;
  std::optional<uint64_t> start;
};

TEST(NoMemory, WhicheverMappingFailsEachCountIsWrittenOnceAndNothingLeaks) {
  const int64_t mapped_before = mapped_bytes;
  for (int failing = 0, left = -1; left < 0; ++failing) {
    LargeRun run;
    left = failing;
    for (const char step : std::string("wwfpfw")) {
      run.Work();
      mappings_before_failure = left;
      if (step == 'w') run.Save();
      if (step == 'f') run.tally().BeforeFork();
      if (step == 'p' && run.SavePending()) {
        EXPECT_FALSE(run.tally().HasPendingCounts());
      }
      left = mappings_before_failure.exchange(-1);
    }
    ASSERT_TRUE(run.Save().ok());
    ASSERT_EQ(run.Saved(), DescribeCounts(run.model())) << failing;
  }
  EXPECT_EQ(mapped_bytes, mapped_before);
}

TEST(NoMemory, AChildStillLeavesItsParentsCountsAndABufferSaysSo) {
  for (const int failing : {0, 1}) {
    LargeRun run;
    run.Work();
    mappings_before_failure = 0;
    EXPECT_EQ(WriteWithValues(run.module(), run.store(), {}), 0);
    mappings_before_failure = failing;
    run.tally().AfterForkInChild();
    EXPECT_FALSE(run.tally().HasNewCounts());
    EXPECT_FALSE(run.SavePending());
  }
}

TEST(NoMemory, ForACopyOfTheCountersDoesNotStopAWriteUnlessTheyAreMapped) {
  for (const bool mapped : {false, true}) {
    MadeModule made({.functions = {{}}}, 0, 24);
    made.Count(0, 0, 7);
    if (mapped) made.tally().LeaveOutSections();
    const MemoryFile file;
    std::optional<uint64_t> start;
    mappings_before_failure = 0;
    EXPECT_EQ(made.WriteTo(file.descriptor(), start).error, mapped ? ENOMEM : 0);
    mappings_before_failure = -1;
    EXPECT_EQ(runtime::Load<uint64_t>(made.module().counters.data()), mapped ? 7 : 0);
  }
}

TEST(Kills, FindValueDataReadableAfterEachStepOfAMerge) {
  // Blocks of 34 KB, then of 66 KB, so that each moves in a step of its own.
  MadeModule made({.functions = std::vector<FunctionShape>(4, {.sites = {0, 2000, 0}})}, 0, 24);
  const MemoryFile file;
  std::optional<uint64_t> start;
  std::vector<std::string> states;
  after_reading_a_pipe = [&] { states.push_back(file.Read()); };
  for (const uint64_t size : {1, 2}) {
    for (size_t site = 0; site < 8000; ++site) made.CountValue(site % 4, 1, site / 4, size, 2);
    EXPECT_TRUE(made.WriteTo(file.descriptor(), start).ok());
  }
  after_reading_a_pipe = nullptr;
  ASSERT_EQ(states.size(), 4);
  for (size_t step = 0; step < 4; ++step) {
    const instr::Profile profile = Must(instr::ReadProfile(states[step]));
    ASSERT_EQ(profile.records.size(), 4);
    for (size_t index = 0; index < 4; ++index) {
      EXPECT_EQ(profile.records[index].sites[1].back().size(), index + step < 3 ? 1 : 2);
    }
  }
}

TEST(Kills, CannotTearAnAppendedHeaderSinceItLiesWithinAPage) {
  constexpr uint64_t kLast = 8192 - runtime::kLargestHeader;
  const std::pair<uint64_t, uint64_t> cases[] = {
      {1, 8}, {kLast, kLast}, {kLast + 1, 8192}, {8192, 8192}};
  for (const auto& [size, place] : cases) {
    MadeModule made({.functions = {{}}}, 0, 24);
    const MemoryFile file(std::string(size, '\0'));
    std::optional<uint64_t> start;
    ASSERT_TRUE(made.WriteTo(file.descriptor(), start).ok());
    EXPECT_EQ(file.Read(), std::string(place, '\0') + made.Write()) << size;
  }
}

TEST(Scratch, GivesZerosOfItsOwnHoweverManyAreInUse) {
  for (const size_t size : {1, 512, 513, 1500, 4096, 4097}) {
    const int64_t mapped_before = mapped_bytes;
    std::deque<runtime::Scratch> all;
    for (char fill = 1; fill < 70; ++fill) {
      ASSERT_TRUE(runtime::IsAll(all.emplace_back(size).region(), 0)) << size;
      std::ranges::fill(all.back().region(), fill);
      EXPECT_TRUE(size > 4096 || fill > 8 || mapped_bytes == mapped_before) << size;
    }
    for (char fill = 1; fill < 70; ++fill, all.pop_front()) {
      EXPECT_TRUE(runtime::IsAll(all.front().region(), fill)) << size;
    }
    EXPECT_EQ(mapped_bytes, mapped_before);
  }
}

TEST(GatheredWrites, PutAnyNumberOfPiecesInTheirPlaces) {
  const std::string source = Random(1).String(400);
  for (const size_t gap : {0, 1, 4096, 4097}) {
    const MemoryFile file;
    runtime::GatheredWrites writes(file.descriptor());
    std::string expected;
    for (size_t piece = 0; piece < 130; ++piece) {
      expected.append(piece % 50 == 1 ? 0 : gap, '\0');
      writes.Put(expected.size(), runtime::View(source).subspan(3 * piece, 2));
      expected.append(source, 3 * piece, 2);
    }
    EXPECT_EQ(writes.Flush(), 0);
    EXPECT_TRUE(file.Read() == expected) << gap;
  }
}

TEST(DiskSpace, AFileMayReachTheSizeLimitButNotPassIt) {
  LargeRun run;
  const auto save_within = [&](rlim_t bytes) {
    const LoweredLimit limit(RLIMIT_FSIZE, bytes);
    return run.Save().error;
  };
  for (const size_t size : {1, 2}) {  // A new profile, and then a merge that makes it grow.
    run.CountValue(0, format::kMemopSize, 0, size, 2);
    for (const int lacking : {1, 0}) {
      const std::string before = run.file.Read();
      EXPECT_EQ(save_within(run.Write().size() - lacking), lacking * EFBIG);
      EXPECT_EQ(run.file.Read() == before, lacking == 1);
    }
  }
  EXPECT_EQ(run.Saved(), DescribeCounts(run.model()));
}

// A store to a hole of a mapped file raises SIGBUS on a full disk.
TEST(DiskSpace, IsFoundForCountersAndBitmapBeforeAnythingIsAdded) {
  for (const uint64_t start : {0, 3000, 70000}) {
    LargeRun run;
    const runtime::Image image = PlanImage(run.module(), 0);
    // The byte after the profile stops the merge at the value data.
    const std::string bytes = run.Write() + "x";
    const int fd = run.file.descriptor();
    runtime::WriteAt(fd, start, runtime::View(bytes).first(image.counters));
    runtime::WriteAt(fd, start + image.names, runtime::View(bytes).subspan(image.names));
    run.Work();
    run.start = start;
    ASSERT_STREQ(run.WriteTo(fd, run.start, {.in_use = true}).refusal,
                 "other data follows its profile");
    const auto next_hole = [&](uint64_t at) { return lseek(fd, start + at, SEEK_HOLE) - start; };
    EXPECT_GE(next_hole(image.counters + 3 * 4096), image.counters + 4 * 4096) << start;
    EXPECT_GE(next_hole(image.counters + 9 * 4096), bytes.size()) << start;
    EXPECT_TRUE(run.file.Read().substr(start) == bytes);
  }
}

TEST(Family, PendingValuesOfAFullSiteAreTheMostFrequent) {
  LargeRun run(200);
  for (uint64_t size = 0; size < 400; ++size) {
    if (size == 200) run.store().ResetCounts();
    run.CountValue(0, format::kMemopSize, 0, size, size + 2);
    if (size % 200 == 199) run.tally().BeforeFork();
  }
  ASSERT_TRUE(run.SavePending());
  instr::ValueSite site = Must(instr::ReadProfile(run.file.Read())).records[0].sites[1][0];
  instr::SortByCount(site);
  ASSERT_EQ(site.size(), 255);
  EXPECT_EQ(site.back().value, 400 - 255);
}

// Forks a child that begins a write, and calls `in_write` in it.
template <typename InWrite>
pid_t StartRelative(LargeRun& run, const InWrite& in_write) {
  run.tally().BeforeFork();
  const pid_t child = fork();
  if (child != 0) return child;
  run.tally().AfterForkInChild();
  run.tally().Write([&](const runtime::Counts&) { return in_write(); });
  _exit(0);
}

TEST(Family, WhatARelativeThatDiedInItsWriteLeftIsWrittenByTheNext) {
  LargeRun run;
  for (int round = 0; round < 2; ++round) {
    run.Work();
    waitpid(StartRelative(run, []() -> bool { _exit(0); }), nullptr, 0);
    ASSERT_TRUE(run.SavePending());
    EXPECT_EQ(run.Saved(), DescribeCounts(run.model()));
  }
}

TEST(Family, AWriteWaitsForThatOfARelative) {
  runtime::Region shared = runtime::MapZeros(1, MAP_SHARED);
  const std::atomic_ref child_is_writing(shared[0]);
  const std::string status = "/proc/self/task/" + std::to_string(gettid()) + "/stat";
  const Descriptor own_status(open(status.c_str(), O_RDONLY));
  const auto fail_once_the_parent_waits = [&] {
    child_is_writing = 1;
    for (char text[100] = {}; child_is_writing != 0 && strstr(text, ") S ") == nullptr;) {
      if (pread(own_status.get(), text, sizeof text - 1, 0) < 0) break;
    }
    return false;
  };
  // The wait is limited, so on a stalled machine one try may not be enough.
  bool saved = false;
  for (int tries = 0; tries < 3 && !saved; ++tries) {
    LargeRun run;
    run.Work();
    const pid_t child = StartRelative(run, fail_once_the_parent_waits);
    while (child_is_writing == 0) sched_yield();
    saved = run.SavePending() && run.Saved() == DescribeCounts(run.model());
    child_is_writing = 0;
    waitpid(child, nullptr, 0);
  }
  EXPECT_TRUE(saved);
  runtime::Unmap(shared);
}

}  // namespace
}  // namespace profvet::fuzz

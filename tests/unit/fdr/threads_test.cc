// These also run under TSan.

#include <gtest/gtest.h>

#include <numeric>
#include <set>
#include <thread>

#include "fdr/buffer_queue.h"
#include "fdr/thread_log.h"
#include "fuzz/fdr/logger_driver.h"
#include "fuzz/xray/plain_reader.h"

namespace profvet::fdr {
namespace {

constexpr uint32_t kThreads = 16;

std::vector<std::jthread> StartThreads(const std::function<void(uint32_t)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (uint32_t number = 0; number < kThreads; ++number) threads.emplace_back(work, number);
  return threads;
}

struct FilledQueue : BufferQueue {
  explicit FilledQueue(uint32_t buffers) : cells(CellsFor(buffers)) {
    Reset(cells.data(), buffers);
  }

  std::vector<Cell> cells;
};

TEST(BufferQueue, IsFirstInFirstOutOverManyLaps) {
  for (const uint32_t buffers : {1, 2, 3, 4, 5}) {
    FilledQueue queue(buffers);
    uint32_t buffer = 0;
    for (uint32_t i = 0; i < 100; ++i) {
      ASSERT_TRUE(queue.Pop(buffer));
      ASSERT_EQ(buffer, i % buffers);
      queue.Push(buffer);
    }
    for (uint32_t i = 0; i < buffers; ++i) ASSERT_TRUE(queue.Pop(buffer));
    EXPECT_FALSE(queue.Pop(buffer));
  }
}

TEST(BufferQueue, GivesEachBufferToOneThreadAtATimeAndLosesNone) {
  for (const uint32_t buffers : {3U, kThreads}) {
    FilledQueue queue(buffers);
    std::vector<uint64_t> uses(buffers);  // Not atomic: the queue must order the accesses.
    std::atomic<uint64_t> refusals = 0;
    constexpr uint64_t kRounds = 10'000;
    StartThreads([&](uint32_t) {
      for (uint64_t round = 0; round < kRounds; ++round) {
        uint32_t buffer = 0;
        if (!queue.Pop(buffer)) {
          ++refusals;
          continue;
        }
        ++uses[buffer];
        queue.Push(buffer);
      }
    });
    EXPECT_EQ(std::accumulate(uses.begin(), uses.end(), refusals.load()), kThreads * kRounds);
    EXPECT_TRUE(refusals == 0 || buffers < kThreads);
    std::multiset<uint32_t> left;
    for (uint32_t buffer = 0; queue.Pop(buffer);) left.insert(buffer);
    EXPECT_EQ(left.size(), buffers);
    EXPECT_EQ(std::set(left.begin(), left.end()).size(), buffers);
  }
}

// Writes calls that are kept and calls that are erased. A kept event's id and TSC tell its number.
void LogNumberedEvents(ThreadLog& log, uint64_t number) {
  const Stamp now{number * 100, static_cast<uint16_t>(number / 5)};
  log.Function(now, wire::kTailExit, number % 1000 + 1);
  log.Function(now, wire::kEntry, 0);
  log.Function(now, wire::kExit, 0);
}

TEST(Recorder, FlushesAndRestartsWhileThreadsAreLogging) {
  static constinit Recorder recorder;
  std::atomic<bool> stop = false;
  std::atomic<uint64_t> logged = 0;
  auto threads = StartThreads([&](uint32_t thread) {
    ThreadLog log;
    for (uint64_t number = 0; !stop; ++number) {
      if (log.Follow(recorder, {1, thread})) {
        log.Function({number * 100, static_cast<uint16_t>(number / 5)}, wire::kTailExit,
                     number % 1000 + 1);
        logged.fetch_add(1, std::memory_order_relaxed);
      }
      if (number % 64 == 0) std::this_thread::yield();
      if (number % 501 == 0) log.Leave();
    }
    log.Leave();
  });
  for (int generation = 0; generation < 40; ++generation) {
    EXPECT_TRUE(recorder.Start({.buffer_size = 160,
                                .buffers = generation % 2 == 0 ? 4 * kThreads : kThreads / 2,
                                .ticks_per_second = 1}));
    for (const uint64_t goal = logged + 2000; logged < goal;) std::this_thread::yield();
    recorder.current()->Close();
    const fuzz::DecodedXrayLog decoded = fuzz::DecodeXrayLog(fuzz::ReadOut(*recorder.current()));
    EXPECT_EQ(fuzz::DescribeFindings(decoded.errors), "");
    EXPECT_FALSE(decoded.events.empty());
    EXPECT_TRUE(std::ranges::all_of(decoded.events, [](const xray::Event& event) {
      return event.id == event.tsc / 100 % 1000 + 1;
    }));
    recorder.Retire();
  }
  stop = true;
}

TEST(Recorder, LosesNoEventWhenEveryThreadHasABuffer) {
  static constinit Recorder recorder;
  constexpr uint64_t kEvents = 1000;
  ASSERT_TRUE(recorder.Start(
      {.buffer_size = 256, .buffers = 4000, .threshold_ticks = 10, .ticks_per_second = 1}));
  StartThreads([&](uint32_t thread) {
    ThreadLog log;
    ASSERT_TRUE(log.Follow(recorder, {1, thread}));
    for (uint64_t number = 0; number < kEvents; ++number) LogNumberedEvents(log, number);
    log.Leave();
  });
  recorder.current()->Close();
  fuzz::DecodedXrayLog decoded = fuzz::DecodeXrayLog(fuzz::ReadOut(*recorder.current()));
  recorder.Retire();
  EXPECT_EQ(fuzz::DescribeFindings(decoded.findings), "");
  ASSERT_EQ(decoded.events.size(), kThreads * kEvents);
  for (size_t i = 0; i < decoded.events.size(); ++i) {
    ASSERT_EQ(decoded.events[i].tsc, i % kEvents * 100);
  }
}

}  // namespace
}  // namespace profvet::fdr

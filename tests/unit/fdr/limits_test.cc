// The logger at the edges of its memory, its records and its options.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "fdr/options.h"
#include "fdr/processor.h"
#include "fdr/recorder.h"
#include "fuzz/fdr/logger_driver.h"
#include "fuzz/xray/log_builder.h"
#include "fuzz/xray/plain_reader.h"

namespace profvet::fdr {
namespace {

// A sanitizer may map zeros of its own where pages have just been freed.
bool HoldsMark(const char* place) {
  const auto address = reinterpret_cast<uintptr_t>(place);
  return msync(reinterpret_cast<void*>(address - address % getpagesize()), 1, MS_ASYNC) == 0 &&
         *place == 'x';
}

// Memory that outlasts the ring would be somebody else's.
TEST(Ring, FullBuffersAndTheirPiecesLieInMemoryThatGoesWithTheLastReference) {
  Ring ring;
  for (const uint32_t buffers : {1, 3}) {
    for (uint64_t size = 3900; size < 4100; ++size) {
      ASSERT_TRUE(ring.Open({.buffer_size = size, .buffers = buffers}, -1));
      wire::RingSlot* last = nullptr;
      for (uint32_t taken = 0; taken < buffers; ++taken) {
        last = ring.Take();
        ASSERT_EQ(last->sequence, taken);
      }
      Ring::DataOf(last)[size - 1] = 'x';
      Ring::Publish(last, size);
      ring.Close();
      ring.FirstPiece();
      const Piece piece = ring.NextPiece();
      ASSERT_EQ(piece.size, 16 + size);
      ASSERT_TRUE(ring.TryRetain());
      for (const bool held : {true, false}) {
        ring.Release();
        ASSERT_EQ(HoldsMark(Ring::DataOf(last) + size - 1), held) << size;
        ASSERT_EQ(HoldsMark(static_cast<const char*>(piece.data) + piece.size - 1), held) << size;
        ASSERT_EQ(ring.spare(), !held);
      }
      ASSERT_FALSE(ring.TryRetain());
    }
  }
}

TEST(Recorder, AClosedGenerationKeepsItsRecordsAndTakesNoMore) {
  static constinit Recorder recorder;
  ASSERT_TRUE(recorder.Start({.buffer_size = 128, .buffers = 1}));
  Ring& ring = *recorder.current();
  wire::RingSlot* slot = ring.Take();
  Ring::Publish(slot, 64);
  ring.Return(slot);
  recorder.CountDrop(wire::kReentry);
  ring.Close();
  recorder.CountDrop(wire::kReentry);
  EXPECT_EQ(ring.Take(), nullptr);
  EXPECT_EQ(recorder.Join(), nullptr);
  EXPECT_EQ(fuzz::ReadOut(ring).size(), 32 + 16 + 64);
  recorder.Retire();
  EXPECT_EQ(recorder.Dropped(wire::kReentry), 1);
  EXPECT_TRUE(ring.spare());
}

TEST(LoggerLimits, EachKindOfCallTakesIdsOf28BitsAndNoMore) {
  using enum xray::Kind;
  fuzz::LoggerDriver driver;
  for (const xray::Kind kind : {kEntry, kExit, kTailExit, kEntryWithArgument}) {
    xray::Event largest{.kind = kind, .id = 0xfffffff, .process = fuzz::FdrBuilder::kProcess};
    if (kind == kEntryWithArgument) largest.arguments = {1};
    xray::Event beyond = largest;
    ++beyond.id;
    driver.Start(128, 1);
    for (const xray::Event& event : {largest, beyond, largest}) driver.Log(event);
    EXPECT_EQ(fuzz::DecodeXrayLog(driver.Flush()).events, std::vector(2, largest));
  }
}

TEST(LoggerLimits, ACallWithTheLargestIdAndDeltaCanBeErased) {
  fuzz::LoggerDriver driver;
  for (const uint64_t beyond : {0, 1}) {
    driver.Start(128, 1, UINT64_MAX);
    driver.Log({.kind = xray::Kind::kEntry, .id = 0xfffffff});
    driver.Log({.kind = xray::Kind::kExit, .id = 0xfffffff, .tsc = wire::kLargestDelta + beyond});
    EXPECT_EQ(fuzz::DecodeXrayLog(driver.Flush()).events.size(), 2 * beyond);
  }
}

TEST(Processor, HasAnInvariantTscIfTheKernelSaysSo) {
  std::ifstream description("/proc/cpuinfo");
  for (std::string word; description >> word;) {
    if (word == "nonstop_tsc") {
      ASSERT_TRUE(TscIsInvariant());
    }
  }
}

TEST(FdrOptions, TakeTheirLimitsAndNothingBeyond) {
  const std::pair<std::string, bool> cases[] = {
      {"buffer_size=128 buffer_max=1", true},
      {"buffer_size=1073741824 buffer_max=16777216", true},
      {"buffer_size=1073741825", false},
      {"buffer_max=16777217", false},
      {"grace_period_ms=18446744073709551615", true},
      {"grace_period_ms=18446744073709551616", false},
      {"grace_period_ms=/", false},
      {"grace_period_ms=':'", false},
      {"grace_period_ms=", false},
      {"file_backed=YES no_file_flush=no", true},
      {"file_backed=tru", false},
      {"file_backed=", false}};
  for (const auto& [text, valid] : cases) {
    Options options;
    EXPECT_EQ(
        ParseOptions(text, options).problem == nullptr && CheckOptions(options).problem == nullptr,
        valid)
        << text;
  }
}

}  // namespace
}  // namespace profvet::fdr

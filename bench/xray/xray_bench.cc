// The parts of the logger, without a clock or a sled, and the reader on a log in memory.

#include <benchmark/benchmark.h>

#include <string>
#include <vector>

#include "fdr/thread_log.h"
#include "xray/check/verify.h"
#include "xray/report/account.h"

namespace profvet {
namespace {

namespace wire = format::xray;

// One thread's log on a ring of its own.
struct BenchLogger {
  explicit BenchLogger(const fdr::RingSettings& settings) {
    if (!recorder.Start(settings) || !log.Follow(recorder, {1, 1})) std::abort();
  }
  ~BenchLogger() {
    log.Leave();
    recorder.Retire();
  }

  void Call(uint32_t id, uint64_t ticks) {
    Event(wire::kEntry, id, 10);
    Event(wire::kExit, id, ticks);
  }

  void Event(wire::FunctionKind kind, uint32_t id, uint64_t ticks) {
    now.tsc += ticks;
    if (!log.TryFunction(now, kind, id)) log.Function(now, kind, id);
  }

  static inline constinit fdr::Recorder recorder;
  fdr::ThreadLog log;
  fdr::Stamp now;
};

void WriteFunctionRecords(benchmark::State& state) {
  std::vector<char> buffer(16384);
  for ([[maybe_unused]] auto iteration : state) {
    fdr::RecordWriter writer(buffer.data(), buffer.size());
    for (uint32_t id = 0; writer.Fits(wire::kFunctionRecordSize); ++id) {
      writer.Function(wire::kEntry, id, 20);
      benchmark::ClobberMemory();
    }
    benchmark::DoNotOptimize(buffer.data());
  }
  state.SetItemsProcessed(state.iterations() * buffer.size() / wire::kFunctionRecordSize);
}
BENCHMARK(WriteFunctionRecords);

// With the larger threshold every call is erased.
void LogCall(benchmark::State& state) {
  BenchLogger logger({.buffer_size = 16384,
                      .buffers = 100,
                      .threshold_ticks = static_cast<uint64_t>(state.range(0))});
  for ([[maybe_unused]] auto iteration : state) logger.Call(1, 20);
  state.SetItemsProcessed(2 * state.iterations());
}
BENCHMARK(LogCall)->ArgName("threshold")->Arg(0)->Arg(100);

// Each event fills a buffer.
void SwitchBuffer(benchmark::State& state) {
  BenchLogger logger({.buffer_size = 128, .buffers = 100});
  const char payload[48] = {};
  for ([[maybe_unused]] auto iteration : state) {
    logger.log.CustomEvent(logger.now, payload, sizeof payload);
  }
}
BENCHMARK(SwitchBuffer);

void QueuePopAndPush(benchmark::State& state) {
  static fdr::BufferQueue& queue = *[] {
    static fdr::BufferQueue::Cell cells[128];
    static fdr::BufferQueue filled;
    filled.Reset(cells, 100);
    return &filled;
  }();
  for ([[maybe_unused]] auto iteration : state) {
    if (uint32_t buffer = 0; queue.Pop(buffer)) queue.Push(buffer);
  }
}
BENCHMARK(QueuePopAndPush)->Threads(1)->Threads(2);

// 16 MB of calls to 100 functions.
xray::Log LogInMemory(Findings& findings) {
  BenchLogger logger({.buffer_size = 16384, .buffers = 1024, .ticks_per_second = 1'000'000'000});
  for (uint32_t i = 0; i < 1'000'000; ++i) logger.Call(1 + i % 100, 20 + i * 7919 % 500);
  fdr::Ring& ring = *BenchLogger::recorder.current();
  ring.Close();
  std::string bytes;
  for (fdr::Piece piece = ring.FirstPiece(); piece.data != nullptr; piece = ring.NextPiece()) {
    bytes.append(static_cast<const char*>(piece.data), piece.size);
  }
  return *OpenLog(xray::Source(std::move(bytes)), findings);
}

void Decode(benchmark::State& state) {
  Findings findings;
  const xray::Log log = LogInMemory(findings);
  xray::FunctionNames names;
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(Verify(log, names, findings));
  }
  state.SetBytesProcessed(state.iterations() * log.source.size());
}
BENCHMARK(Decode);

void DecodeAndAccount(benchmark::State& state) {
  Findings findings;
  const xray::Log log = LogInMemory(findings);
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(Account(log, findings));
  state.SetBytesProcessed(state.iterations() * log.source.size());
}
BENCHMARK(DecodeAndAccount);

}  // namespace
}  // namespace profvet

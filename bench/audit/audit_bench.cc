// The audit's own work for each process, with as many counters as the `coverage` workload's binary.

#include <benchmark/benchmark.h>

#include <string>

#include "audit/ledger/event_log.h"
#include "audit/ledger/ledger.h"

namespace profvet::audit {
namespace {

constexpr uint64_t kBenchCounters = 45000;

// One counter in sixteen is not zero.
std::string BenchSection() {
  std::string section(kBenchCounters * 8, '\0');
  for (uint64_t i = 0; i < kBenchCounters; i += 16) Store<uint64_t>(&section[i * 8], i % 1000 + 1);
  return section;
}

void ScanCounterSection(benchmark::State& state) {
  const std::string section = BenchSection();
  while (state.KeepRunning()) benchmark::DoNotOptimize(CountsOfWords(section));
  state.SetBytesProcessed(state.iterations() * section.size());
}
BENCHMARK(ScanCounterSection);

void JudgeOneProcess(benchmark::State& state) {
  const Counts memory = CountsOfWords(BenchSection());
  Ledger ledger({.find_layout = [](const Event&) { return nullptr; },
                 .report = [&](const Finding& it) { state.SkipWithError(it.message.c_str()); },
                 .process_ended = [](const ProcessAccount&) {}});
  Counts on_file;
  for (Pid pid = 1; state.KeepRunning(); ++pid) {
    Event write{.kind = EventKind::kWrite,
                .pid = pid,
                .module = 1,
                .path = "/pool",
                .before = on_file,
                .effect = WriteEffect::kMerged};
    write.after = on_file = Sum(on_file, memory);
    ledger.Add({.kind = EventKind::kStart, .pid = pid});
    ledger.Add({.kind = EventKind::kLoad, .pid = pid, .module = 1});
    ledger.Add({.kind = EventKind::kOpen, .pid = pid, .module = 1, .memory = memory});
    ledger.Add(write);
    ledger.Add({.kind = EventKind::kSnapshot, .pid = pid, .module = 1, .memory = on_file});
    ledger.Add({.kind = EventKind::kEnd, .pid = pid});
  }
}
BENCHMARK(JudgeOneProcess);

void EncodeSnapshot(benchmark::State& state) {
  const Event event{.kind = EventKind::kSnapshot, .memory = CountsOfWords(BenchSection())};
  while (state.KeepRunning()) benchmark::DoNotOptimize(EncodeEvent(event));
}
BENCHMARK(EncodeSnapshot);

}  // namespace
}  // namespace profvet::audit

// The audit's own work for each process, with as many counters as the `coverage` workload's binary.

#include <benchmark/benchmark.h>

#include <string>

#include "audit/ledger/ledger.h"
#include "audit/report/event_log.h"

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
  Ledger ledger({.find_counter_map = [](const auto&) { return nullptr; },
                 .report = [&](const Finding& it) { state.SkipWithError(it.message.c_str()); },
                 .process_ended = [](const ProcessAccount&) {}});
  Counts on_file;
  for (Pid pid = 1; state.KeepRunning(); ++pid) {
    events::Write write{.path = "/pool", .effect = WriteEffect::kMerged, .before = on_file};
    write.after = on_file = Sum(on_file, memory);
    ledger.Add({events::Start(), pid});
    ledger.Add({events::Load(), pid, 1});
    ledger.Add({events::Open{.look = {memory}}, pid, 1});
    ledger.Add({std::move(write), pid, 1});
    ledger.Add({events::Snapshot{{on_file}}, pid, 1});
    ledger.Add({events::End(), pid});
  }
}
BENCHMARK(JudgeOneProcess);

void EncodeSnapshot(benchmark::State& state) {
  const Event event{events::Snapshot{{CountsOfWords(BenchSection())}}};
  while (state.KeepRunning()) benchmark::DoNotOptimize(EncodeEvent(event));
}
BENCHMARK(EncodeSnapshot);

}  // namespace
}  // namespace profvet::audit

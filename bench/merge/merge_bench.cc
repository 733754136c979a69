// The stages of an instrumentation merge, one at a time. bench/merge/race times the whole.

#include <benchmark/benchmark.h>

#include "bench/synthesize/program.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_writer.h"
#include "instr/io/sections.h"
#include "instr/merge/merge.h"

namespace profvet::bench {
namespace {

constexpr uint64_t kFunctions = 20000;

void EachKernel(benchmark::internal::Benchmark* benchmark) {
  benchmark->DenseRange(0, static_cast<int64_t>(merge::AvailableKernels().size()) - 1);
}

void AddKernel(benchmark::State& state) {
  const merge::Kernels& kernels = merge::AvailableKernels()[state.range(0)];
  std::vector<uint64_t> sums(kFunctions * 2);
  const std::string counters(sums.size() * 8, '\x01');
  for ([[maybe_unused]] auto iteration : state) {
    kernels.add(absl::MakeSpan(sums), counters);
    benchmark::ClobberMemory();
  }
  state.SetLabel(kernels.name);
  state.SetBytesProcessed(state.iterations() * counters.size());
}
BENCHMARK(AddKernel)->Apply(EachKernel);

void LayoutComparison(benchmark::State& state) {
  const merge::Kernels& kernels = merge::AvailableKernels()[state.range(0)];
  const std::string a(kFunctions * 64, '\x01');
  const std::string b(a.size(), '\x01');
  const std::string mask(1024, '\xff');
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(kernels.equal_under_mask(a, b, mask));
  }
  state.SetLabel(kernels.name);
  state.SetBytesProcessed(state.iterations() * a.size());
}
BENCHMARK(LayoutComparison)->Apply(EachKernel);

void NameDecoding(benchmark::State& state) {
  std::vector<instr::Name> names;
  for (const instr::Record& record : SyntheticRun(kFunctions, 1).records) {
    names.push_back(record.name);
  }
  const std::string section = *instr::EncodeNames(names, true);
  for ([[maybe_unused]] auto iteration : state) {
    Cursor cursor(section);
    benchmark::DoNotOptimize(instr::ReadNames(cursor));
  }
  state.SetItemsProcessed(state.iterations() * kFunctions);
}
BENCHMARK(NameDecoding);

void ValueMerging(benchmark::State& state) {
  constexpr uint32_t kRuns = 50;
  std::vector<std::string> files;
  std::vector<merge::Input> inputs;
  files.reserve(kRuns);
  for (uint32_t run = 1; run <= kRuns; ++run) {
    files.push_back(
        *instr::WriteRaw(SyntheticRun(kFunctions / 10, run, 1), {.load_address = run << 16}));
    inputs.push_back({.content = files.back()});
  }
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(merge::Merge(inputs));
  state.SetItemsProcessed(state.iterations() * kRuns * kFunctions / 10 * 3);
}
BENCHMARK(ValueMerging);

void IndexedWriter(benchmark::State& state) {
  const instr::Profile profile = SyntheticRun(kFunctions, 1, 10);
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(instr::WriteIndexed(profile, 13));
  }
  state.SetItemsProcessed(state.iterations() * kFunctions);
}
BENCHMARK(IndexedWriter);

}  // namespace
}  // namespace profvet::bench

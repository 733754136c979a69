// Parsing, merging, writing and promotion of context-sensitive profiles. Items are contexts.

#include <benchmark/benchmark.h>

#include "bench/sample/workload.h"
#include "sample/contexts/preinliner.h"
#include "sample/io/reader.h"
#include "sample/io/writer.h"

namespace profvet::sample {
namespace {

constexpr size_t kContexts = 20000;

void Parsing(benchmark::State& state, WriteOptions options) {
  Findings warnings;
  const std::string file = *Write(Recording(kContexts, 1), options, warnings);
  for (auto _ : state) benchmark::DoNotOptimize(Parse(file));
  state.SetItemsProcessed(state.iterations() * kContexts);
  state.SetBytesProcessed(state.iterations() * file.size());
}
BENCHMARK_CAPTURE(Parsing, text, WriteOptions{.encoding = Encoding::kText});
BENCHMARK_CAPTURE(Parsing, extbinary, WriteOptions{});
BENCHMARK_CAPTURE(Parsing, md5_compressed, WriteOptions{.md5 = true, .compress = true});

void Writing(benchmark::State& state, WriteOptions options) {
  const Profile profile = Recording(kContexts, 1);
  Findings warnings;
  for (auto _ : state) benchmark::DoNotOptimize(Write(profile, options, warnings));
  state.SetItemsProcessed(state.iterations() * kContexts);
}
BENCHMARK_CAPTURE(Writing, text, WriteOptions{.encoding = Encoding::kText});
BENCHMARK_CAPTURE(Writing, extbinary, WriteOptions{});

void Merging(benchmark::State& state) {
  std::vector<Profile> profiles;
  profiles.reserve(8);
  for (uint64_t number = 0; number < 8; ++number) profiles.push_back(Recording(kContexts, number));
  for (auto _ : state) {
    RecordSum sum;
    for (const Profile& profile : profiles) {
      std::vector<RecordSum::Term> terms;
      terms.reserve(profile.records.size());
      for (const auto& [context, samples] : profile.records) terms.emplace_back(context, samples);
      sum.Add(terms);
    }
    std::vector<Record> records = std::move(sum).Take();
    Conflicts conflicts;
    Settle(records, conflicts);
    benchmark::DoNotOptimize(records);
  }
  state.SetItemsProcessed(state.iterations() * kContexts * profiles.size());
}
BENCHMARK(Merging);

void Promotion(benchmark::State& state, PreInlineOptions::Policy policy) {
  const Profile original = Recording(state.range(0), 1);
  for (auto _ : state) {
    state.PauseTiming();
    Profile profile = original;
    state.ResumeTiming();
    Conflicts conflicts;
    PreInline(profile, {.policy = policy}, conflicts);
    benchmark::DoNotOptimize(profile);
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK_CAPTURE(Promotion, base, PreInlineOptions::Policy::kNothing)
    ->Arg(kContexts)
    ->Arg(10 * kContexts);
BENCHMARK_CAPTURE(Promotion, preinline, PreInlineOptions::Policy::kByHotness)->Arg(kContexts);

}  // namespace
}  // namespace profvet::sample

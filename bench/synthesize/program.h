// The profile of an imaginary C++ program of any size.

#ifndef PROFVET_BENCH_SYNTHESIZE_PROGRAM_H_
#define PROFVET_BENCH_SYNTHESIZE_PROGRAM_H_

#include <random>

#include "absl/strings/str_cat.h"
#include "instr/io/profile.h"

namespace profvet::bench {

// Runs with different seeds differ only in their counts and values. Every `value_period`-th
// function has an indirect call site and a memory operation site; 0 means none.
inline instr::Profile SyntheticRun(uint64_t functions, uint64_t seed, uint64_t value_period = 0) {
  std::mt19937_64 random(seed);
  instr::Profile profile{.flags = value_period != 0 ? format::kIrLevel : 0};
  profile.records.reserve(functions);
  for (uint64_t i = 0; i < functions; ++i) {
    instr::Record& record = profile.records.emplace_back();
    record.name = instr::Name(
        absl::StrCat("_ZN7browser8renderer9component", i / 97, "14ImplementationINSt3__112basic_",
                     "stringIcNS_11char_traitsIcEENS_9allocatorIcEEEEE6method", i, "Ev"));
    record.hash = i * 24;
    record.counters.resize(1 + i % 7);
    for (uint64_t& counter : record.counters) counter = random() % 8 == 0 ? random() % 5000 : 0;
    if (value_period == 0 || i % value_period != 0) continue;
    const uint64_t target = profile.records[i - random() % std::min<uint64_t>(i + 1, 4)].name.ref();
    record.sites[format::kCallTarget] = {{{target, 1 + random() % 100}}};
    record.sites[format::kMemopSize] = {{{8, 1 + random() % 100}, {16U << random() % 5, 1}}};
  }
  return profile;
}

}  // namespace profvet::bench

#endif  // PROFVET_BENCH_SYNTHESIZE_PROGRAM_H_

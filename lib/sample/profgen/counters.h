// The counts of ranges and branches in each context: all that is kept of the samples.

#ifndef PROFVET_SAMPLE_PROFGEN_COUNTERS_H_
#define PROFVET_SAMPLE_PROFGEN_COUNTERS_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "sample/io/profile.h"
#include "sample/profgen/unwinder.h"

namespace profvet::sample::profgen {

// Sums repeats now and then, so its memory follows the number of distinct entries.
class CountList {
 public:
  void Add(const Counted& counted);
  void Settle();
  // Once settled: sorted by key(), with no key twice.
  const std::vector<Counted>& entries() const { return entries_; }

 private:
  std::vector<Counted> entries_;
};

struct Counts {
  CountList ranges;
  CountList branches;
};

// Both lists are empty without contexts, and for what ran in no known context.
struct ContextKey {
  std::vector<uint64_t> calls;  // With probes: the addresses of the callers' calls.
  Context frames;               // With lines: the whole context.

  bool operator==(const ContextKey&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const ContextKey& key) {
    for (const Frame& frame : key.frames) {
      hash = Hash::combine(std::move(hash), frame.function, frame.site.packed());
    }
    return Hash::combine(std::move(hash), key.calls);
  }
};

struct Counters {
  void Settle();

  bool contexts = false;
  absl::node_hash_map<ContextKey, Counts> by_context;
};

// Code from `start` up to but not including `end`, each instruction of which ran `count` times.
struct Run {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t count = 0;

  bool operator==(const Run&) const = default;
};

// What overlapping ranges add up to, in order. A range with count 0 is covered too.
std::vector<Run> RunsOf(const std::vector<Counted>& ranges);

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_COUNTERS_H_

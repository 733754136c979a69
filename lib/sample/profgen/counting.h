// Turns counts of addresses into counts of lines or of probes.

#ifndef PROFVET_SAMPLE_PROFGEN_COUNTING_H_
#define PROFVET_SAMPLE_PROFGEN_COUNTING_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "program/pseudo_probes.h"
#include "sample/profgen/counters.h"
#include "sample/profgen/recursion.h"
#include "sample/profgen/symbolizer.h"

namespace profvet::sample::profgen {

struct CountingOptions {
  ContextLimits limits;
  // The most tail calls in a row that are put back into a context. 0 puts back none.
  size_t longest_tail_calls = SIZE_MAX;
  bool zeros_for_all_functions = false;  // And not only for those that ran.
  bool totals_from_lines = false;
};

// The numbers, in the program's FunctionMap, of the functions that the counters touch. Ascending.
std::vector<uint32_t> SampledFunctions(const Counters& counters, const program::FunctionMap& map);

// The runs of `ranges`, and at count 0 the rest of each function in which one starts. A compiler
// takes 0 for cold, and a missing line for unknown.
std::vector<Run> RunsOfWholeFunctions(std::vector<Counted> ranges, const program::FunctionMap& map,
                                      bool all_functions);

// These give the records of a Profile. The counters must be settled.
std::vector<Record> CountLines(const Counters& counters, const CountingOptions& options,
                               Symbolizer& symbolizer);
// `trees` are those of the sampled functions.
std::vector<Record> CountProbes(const Counters& counters, const CountingOptions& options,
                                const program::ProbeTrees& trees, Symbolizer& symbolizer);

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_COUNTING_H_

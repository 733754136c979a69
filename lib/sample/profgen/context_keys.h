// Gathers what the unwinder counted under its stacks into contexts.

#ifndef PROFVET_SAMPLE_PROFGEN_CONTEXT_KEYS_H_
#define PROFVET_SAMPLE_PROFGEN_CONTEXT_KEYS_H_

#include "sample/profgen/counters.h"
#include "sample/profgen/recursion.h"
#include "sample/profgen/symbolizer.h"

namespace profvet::sample::profgen {

// With probes, or without contexts. A key is the addresses of the calls.
void CountByCalls(const Unwound& unwound, const ContextLimits& limits, Counters& counters);

// With lines. A key is the frames of the calls and of the code itself, so a range is split wherever
// it enters or leaves inlined code.
void CountByFrames(const Unwound& unwound, const ContextLimits& limits, Symbolizer& symbolizer,
                   Counters& counters);

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_CONTEXT_KEYS_H_

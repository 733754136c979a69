// The pre-inliner decides, from the profile alone, which contexts the compiler should inline. Those
// keep their place and get kShouldBeInlined; the samples of all others go to base profiles.

#ifndef PROFVET_SAMPLE_CONTEXTS_PREINLINER_H_
#define PROFVET_SAMPLE_CONTEXTS_PREINLINER_H_

#include <optional>

#include "sample/io/record_sum.h"

namespace profvet::sample {

class CodeSizes;

struct PreInlineOptions {
  enum class Policy {
    kByHotness,  // As llvm-profgen.
    kReplay,     // What the profiled binary had inlined.
    kNothing,    // Leaves only base profiles.
  };

  Policy policy = Policy::kByHotness;
  std::optional<uint64_t> cold_count;     // By default, the summary's.
  uint64_t hot_threshold = 1500;          // The hottest calls may be 100 times this size.
  const CodeSizes* code_sizes = nullptr;  // If null, a size is a number of sampled lines.
};

// The profile must have contexts.
void PreInline(Profile& profile, const PreInlineOptions& options, Conflicts& conflicts);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_CONTEXTS_PREINLINER_H_

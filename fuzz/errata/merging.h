// Functions whose merge LLVM gets wrong, or makes depend on the order of the inputs. Each has a row
// in docs/errata.md, and an example in tests/toolchain/errata on which the two are checked to
// differ.

#ifndef PROFVET_FUZZ_ERRATA_MERGING_H_
#define PROFVET_FUZZ_ERRATA_MERGING_H_

#include <vector>

#include "absl/types/span.h"
#include "fuzz/reference/plain_merge.h"

namespace profvet::fuzz {

// One record of a function, with the weight of its file.
struct Contribution {
  const instr::Record* record;
  uint64_t weight;
};

struct MergingErratum {
  absl::string_view name;
  // Given all records of one name and hash, in the order in which LLVM meets them.
  bool (*applies)(absl::Span<const Contribution> parts);
};

absl::Span<const MergingErratum> MergingErrata();

// Compares two merges of `inputs`, without the functions to which an erratum applies.
void RequireSameButErrata(instr::Profile ours, instr::Profile theirs,
                          const std::vector<WeightedProfile>& inputs, absl::string_view property);

// LLVM's hash maps keep these two function hashes as markers, and its behaviour is undefined.
bool HasReservedHash(const instr::Profile& profile);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_ERRATA_MERGING_H_

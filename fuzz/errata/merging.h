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

// One value site of a function.
struct SitePlace {
  uint32_t kind;
  size_t index;
};

// An erratum concerns either a whole function or single value sites, so one predicate is null. Both
// are given all records of one name and hash, in the order in which LLVM meets them.
struct MergingErratum {
  absl::string_view name;
  bool (*spoils_function)(absl::Span<const Contribution> parts) = nullptr;
  bool (*spoils_site)(absl::Span<const Contribution> parts, SitePlace place) = nullptr;

  // Whether it spoils the function or any of its sites.
  bool applies(absl::Span<const Contribution> parts) const;
};

absl::Span<const MergingErratum> MergingErrata();

// Removes from two merges of `inputs` what each erratum spoils, one erratum at a time, until they
// are equal. Gives the name of the last, or nothing if they were equal already.
absl::string_view SetMergingErrataAside(instr::Profile& ours, instr::Profile& theirs,
                                        const std::vector<WeightedProfile>& inputs);

// Compares two merges of `inputs`, without the functions and value sites that an erratum spoils.
void RequireSameButErrata(instr::Profile ours, instr::Profile theirs,
                          const std::vector<WeightedProfile>& inputs, absl::string_view property);

// LLVM's hash maps keep these two function hashes as markers, and its behaviour is undefined.
bool HasReservedHash(const instr::Profile& profile);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_ERRATA_MERGING_H_

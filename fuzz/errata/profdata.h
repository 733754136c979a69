// The installed llvm-profdata programs, as oracles.

#ifndef PROFVET_FUZZ_ERRATA_PROFDATA_H_
#define PROFVET_FUZZ_ERRATA_PROFDATA_H_

#include "fuzz/generate/workload.h"

namespace profvet::fuzz {

// Those in scripts/packages/fuzz.
inline constexpr uint32_t kInstalledReleases[] = {13, 14, 16, 19, 22};

// Of those. Earlier ones leave the name refs of a big-endian file's call targets unswapped.
inline constexpr uint32_t kFirstToNameBigEndianTargets = 19;

// The indexed file that `llvm-profdata-RELEASE merge` makes on one thread. Ends the process if the
// program is missing.
Result<std::string> ProfdataMerge(uint32_t release, const Workload& workload);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_ERRATA_PROFDATA_H_

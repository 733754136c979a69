// The inputs of a merge.

#ifndef PROFVET_FUZZ_GENERATE_WORKLOAD_H_
#define PROFVET_FUZZ_GENERATE_WORKLOAD_H_

#include <optional>
#include <string>
#include <vector>

#include "fuzz/harness/random.h"
#include "fuzz/reference/plain_merge.h"
#include "instr/merge/merge.h"

namespace profvet::fuzz {

struct WeightedFile {
  std::string file;
  uint64_t weight = 1;
};
using Workload = std::vector<WeightedFile>;

// Valid files: several runs each of a few programs. Some runs are of a slightly different build,
// whose layout is easily taken for the other's, and some files hold several runs. With `llvm`, only
// versions that this release reads.
Workload GenerateWorkload(Random& random, std::optional<uint32_t> llvm = std::nullopt);

// The inputs view the workload.
std::vector<merge::Input> InputsOf(const Workload& workload);

// Every file must be valid.
std::vector<WeightedProfile> Decode(const Workload& workload);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_GENERATE_WORKLOAD_H_

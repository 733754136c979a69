// How alike two sample profiles are, by the measures of `llvm-profdata overlap --sample`.

#ifndef PROFVET_SAMPLE_CHECK_OVERLAP_H_
#define PROFVET_SAMPLE_CHECK_OVERLAP_H_

#include <string>

#include "base/status.h"
#include "sample/io/profile.h"

namespace profvet::sample {

struct OverlapSide {
  std::string path;
  const Profile& profile;
  uint64_t hot_threshold;
};

// Which functions of the test profile get a line of their own: those that meet any of these.
struct OverlapDetails {
  std::string name_contains;
  uint64_t count_at_least = UINT64_MAX;
  double similarity_below = 0;
};

// The report, in LLVM 22's layout. Fails if the profiles are of different kinds.
Result<std::string> ShowOverlap(const OverlapSide& base, const OverlapSide& test,
                                const OverlapDetails& details);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_CHECK_OVERLAP_H_

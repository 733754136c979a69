// The report of `profvet overlap`, in the layout of llvm-profdata 22.
//
// Each count is taken as a share of its profile's total. The overlap is the sum, over all counters,
// of the smaller of the two shares: 100% for profiles that differ only in scale.

#ifndef PROFVET_INSTR_IO_OVERLAP_H_
#define PROFVET_INSTR_IO_OVERLAP_H_

#include <string>

#include "instr/io/profile.h"

namespace profvet::instr {

struct OverlapOptions {
  std::string base_path, test_path;
  bool context_sensitive = false;
  // A function is listed if its name contains `function`, or a test counter reaches the cutoff.
  std::string function;
  uint64_t value_cutoff = UINT64_MAX;
};

// `base` has one record for each name and hash, as after a merge.
std::string OverlapReport(const Profile& base, const Profile& test, const OverlapOptions& options);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_OVERLAP_H_

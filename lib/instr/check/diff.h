// Differences in content between two instrumentation profiles.

#ifndef PROFVET_INSTR_CHECK_DIFF_H_
#define PROFVET_INSTR_CHECK_DIFF_H_

#include "base/diagnosis.h"
#include "instr/io/profile.h"

namespace profvet::check {

// Order does not count, and repeated records and values are summed first. What one side's encoding
// may have left out is compared only if both have it: binary IDs, vtable names and uniformity.
void DiffProfiles(const instr::Profile& left, const instr::Profile& right, DifferenceSink sink);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_DIFF_H_

// Shrinking a sample profile by its structure.

#ifndef PROFVET_SAMPLE_REDUCE_SAMPLE_PROFILE_H_
#define PROFVET_SAMPLE_REDUCE_SAMPLE_PROFILE_H_

#include <string>

#include "base/shrink.h"

namespace profvet::reduce {

// Drops records, context frames, inlinees, lines and targets, and keeps the encoding. Returns the
// last candidate that `still_fails`, or `file`.
std::string ShrinkSampleProfile(std::string file, StillFails still_fails, GiveUp give_up);

}  // namespace profvet::reduce

#endif  // PROFVET_SAMPLE_REDUCE_SAMPLE_PROFILE_H_

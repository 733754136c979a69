// Shrinking an instrumentation profile by its structure.

#ifndef PROFVET_INSTR_REDUCE_INSTR_PROFILE_H_
#define PROFVET_INSTR_REDUCE_INSTR_PROFILE_H_

#include <string>

#include "base/shrink.h"

namespace profvet::reduce {

// Drops profiles, functions, value sites, values and counters, and keeps the encoding and version.
// A raw file need not be valid. Returns the last candidate that `still_fails`, or `file`.
std::string ShrinkInstrProfile(std::string file, StillFails still_fails,
                               GiveUp give_up = NeverGiveUp);

// The first step for raw files. It moves bytes without judging them, so a damaged record stays
// damaged while the profiles and functions around it go.
std::string ShrinkRawFile(std::string file, StillFails still_fails, GiveUp give_up);

}  // namespace profvet::reduce

#endif  // PROFVET_INSTR_REDUCE_INSTR_PROFILE_H_

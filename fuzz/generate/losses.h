// What each encoding is documented to leave out. Anything else that it cannot hold must be refused.

#ifndef PROFVET_FUZZ_GENERATE_LOSSES_H_
#define PROFVET_FUZZ_GENERATE_LOSSES_H_

#include "instr/io/profile.h"

namespace profvet::fuzz {

instr::Profile AsIndexedKeepsIt(instr::Profile profile, uint32_t version);
instr::Profile AsTextKeepsIt(instr::Profile profile);

// Drops the names of vtables that no site refers to.
void DropUnusedVtables(instr::Profile& profile);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_GENERATE_LOSSES_H_

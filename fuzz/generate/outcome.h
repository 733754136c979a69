// What must hold whenever bytes are read as an instrumentation profile.

#ifndef PROFVET_FUZZ_GENERATE_OUTCOME_H_
#define PROFVET_FUZZ_GENERATE_OUTCOME_H_

#include "base/bytes.h"
#include "base/status.h"
#include "instr/io/profile.h"

namespace profvet::fuzz {

// A refusal names a rule and a place in the file. A profile keeps the model's promises.
void RequireSoundOutcome(Bytes file, const Result<instr::Profile>& outcome);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_GENERATE_OUTCOME_H_

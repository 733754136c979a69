// The subject of `profvet fuzz --compiler`: generated programs, played and held against the truth.

#ifndef PROFVET_FUZZ_PROGRAMS_SUBJECT_H_
#define PROFVET_FUZZ_PROGRAMS_SUBJECT_H_

#include <memory>

#include "fuzz/campaign/subject.h"
#include "fuzz/programs/players.h"

namespace profvet::fuzz::programs {

// With `namespaces`, half of the programs run in user, mount and PID namespaces of their own.
Result<std::unique_ptr<Subject>> MakeProgramSubject(const Toolchain& toolchain, Check check,
                                                    bool namespaces, const RunLimits& limits);

}  // namespace profvet::fuzz::programs

#endif  // PROFVET_FUZZ_PROGRAMS_SUBJECT_H_

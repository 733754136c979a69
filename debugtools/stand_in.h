// What the commands that stand in for llvm-profdata share, for instrumentation profiles.

#ifndef PROFVET_DEBUGTOOLS_STAND_IN_H_
#define PROFVET_DEBUGTOOLS_STAND_IN_H_

#include <vector>

#include "debugtools/options/options.h"
#include "instr/correlate/program.h"

namespace profvet {

inline constexpr Option kDebugInfoOption =
    Reads({"debug-info", "FILE", "The same for -profile-correlate=debug-info"});

// `own`, followed by --binary-file, --debug-info and their kin.
std::vector<Option> WithCorrelationOptions(std::vector<Option> own);

// The programs that those name.
Result<std::vector<correlate::Program>> CorrelatedPrograms(const Arguments& arguments);

// `finding` as an error: an empty file, of which a merge only warns, is one where it is the
// subject.
Finding AsFatal(Finding finding);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_STAND_IN_H_

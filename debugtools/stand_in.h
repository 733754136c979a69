// What the commands that stand in for llvm-profdata share, for instrumentation profiles.

#ifndef PROFVET_DEBUGTOOLS_STAND_IN_H_
#define PROFVET_DEBUGTOOLS_STAND_IN_H_

#include <memory>
#include <vector>

#include "debugtools/options/options.h"
#include "instr/correlate/correlator.h"

namespace profvet {

inline constexpr Option kDebugInfoOption =
    Reads({"debug-info", "FILE", "The same for -profile-correlate=debug-info"});

// `own`, followed by --binary-file, --debug-info and their kin.
std::vector<Option> WithCorrelationOptions(std::vector<Option> own);

// The programs that those name.
Result<std::vector<correlate::Program>> CorrelatedPrograms(const Arguments& arguments);

// The same options, and --debug-file-directory with --correlate.
std::vector<Option> WithCorrelatorOptions(std::vector<Option> own);

// What those ask for, and those of `modules` that were built for correlation. Null if that is
// nothing.
Result<std::shared_ptr<const correlate::Correlator>> CorrelatorOf(
    const Arguments& arguments, const std::vector<program::Module>& modules = {});

// `finding` as an error: an empty file, of which a merge only warns, is one where it is the
// subject.
Finding AsFatal(Finding finding);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_STAND_IN_H_

// The programs and profiles that the `cov` commands read.

#ifndef PROFVET_DEBUGTOOLS_COV_INPUTS_H_
#define PROFVET_DEBUGTOOLS_COV_INPUTS_H_

#include <string>
#include <vector>

#include "coverage/coverage.h"
#include "debugtools/options/options.h"

namespace profvet {

inline constexpr Option kCovObjectOption =
    Reads({"object", "EXE", "A program, library, object file or archive (repeatable)"});
inline constexpr Option kCovArchOption{
    "arch", "NAME", "Which part of a universal file: once, or once for each program"};

// `own`, followed by --object, --compilation-dir, -j, --salvage and their kin.
std::vector<Option> WithCovInputOptions(std::vector<Option> own);

// The sum of profiles of any encoding, and of folders of them. Prints what it has to say of them.
// For `with_names`, see ProfileCounts::FromIndexed.
Result<coverage::ProfileCounts> ReadCovProfile(const Arguments& arguments,
                                               const std::vector<std::string>& paths,
                                               const std::vector<std::string>& programs,
                                               bool with_names = true);

// Fails unless one of the programs has a mapping. `findings` is told of those that have none.
Result<std::vector<coverage::CoverageMap>> ReadCovPrograms(const Arguments& arguments,
                                                           const std::vector<std::string>& paths,
                                                           Findings& findings);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_COV_INPUTS_H_

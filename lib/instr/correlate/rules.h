// Rules of correlating counters with the program that holds their records.

#ifndef PROFVET_INSTR_CORRELATE_RULES_H_
#define PROFVET_INSTR_CORRELATE_RULES_H_

#include "base/finding.h"

namespace profvet::correlate {

inline constexpr Rule kNoCorrelationData{
    "no-correlation-data", Severity::kError,
    "The program holds no function records of the kind that the option asks for.",
    "It was stripped, or built without the matching -profile-correlate mode.",
    "Name the unstripped program: with --binary-file for -profile-correlate=binary, with "
    "--debug-info for -profile-correlate=debug-info."};
inline constexpr Rule kOtherProgram{
    "other-program", Severity::kError,
    "A profile without records was written by none of the programs that were named.",
    "The program was rebuilt, or the profile is that of one of its libraries.",
    "Repeat --binary-file or --debug-info for each program and library, or give "
    "--debug-file-directory."};

inline constexpr const Rule* kCorrelateRules[] = {&kNoCorrelationData, &kOtherProgram};

}  // namespace profvet::correlate

#endif  // PROFVET_INSTR_CORRELATE_RULES_H_

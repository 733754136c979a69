// Rules for turning branch samples into a profile.

#ifndef PROFVET_SAMPLE_PROFGEN_RULES_H_
#define PROFVET_SAMPLE_PROFGEN_RULES_H_

#include "base/finding.h"

namespace profvet::sample::profgen {

inline constexpr Rule kNoSamples{
    "profgen-no-samples", Severity::kError,
    "No sample gives the program any count, so no profile was written.", "",
    "Record with `perf record -b`, and name the very program that ran with --binary."};
inline constexpr Rule kDamagedLine{
    "profgen-damaged-line", Severity::kWarning,
    "A line of a perf script cannot be understood. Only the sample that it belongs to is left out.",
    "The script was cut short, another program wrote into it, or it has other fields.",
    "Make the script with `perf script --show-mmap-events -F pid,ip,brstack`."};
inline constexpr Rule kNoMapping{
    "profgen-no-mapping", Severity::kWarning,
    "The script does not say where the program was loaded, so it is taken to lie where it was "
    "linked.",
    "The script has no mmap events, or they name other files or processes.",
    "Give `perf script` --show-mmap-events, and keep the program's file name."};
inline constexpr Rule kCodeMismatch{
    "profgen-code-mismatch", Severity::kWarning,
    "Sampled branches start where the program has no branch instruction.",
    "The program was built again after it was recorded, or the samples are another program's.",
    "Name the very build that ran. With `perf record --buildid-mmap`, profvet checks that."};
inline constexpr Rule kFewSamples{
    "profgen-few-samples", Severity::kNote,
    "The hot functions have too few samples for each line to guide a compiler well.", "",
    "Record for longer, or at a higher rate."};

inline constexpr const Rule* kProfgenRules[] = {&kNoSamples, &kDamagedLine, &kNoMapping,
                                                &kCodeMismatch, &kFewSamples};

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_RULES_H_

// Rules of sample profiles.

#ifndef PROFVET_SAMPLE_IO_RULES_H_
#define PROFVET_SAMPLE_IO_RULES_H_

#include "base/finding.h"

namespace profvet::sample {

inline constexpr Rule kEmptyProfile{
    "sample-empty", Severity::kWarning, "The sample profile holds no samples.",
    "The recording had no branch stacks, or was converted against another binary.",
    "Record with `perf record -b`, and convert against the very binary that ran."};
inline constexpr Rule kKindMismatch{
    "sample-kind-mismatch", Severity::kError,
    "Profiles with and without contexts, or with and without pseudo-probes, were given together.",
    "The inputs come from differently built binaries, or from different converters.",
    "Keep the kinds apart. --convert-sample-profile-layout=nest removes contexts."};
inline constexpr Rule kChecksumConflict{
    "sample-checksum-conflict", Severity::kWarning,
    "One function has samples under different control-flow checksums.",
    "The samples come from different versions of the source, or two static functions share a name.",
    "Use profiles of one build, compiled with -funique-internal-linkage-names."};
inline constexpr Rule kOverflow{"sample-overflow", Severity::kWarning,
                                "A sample count passed 2^64 - 1 and stays at that value.",
                                "A weight is too large, or an input holds a damaged count.",
                                "`profvet blame --function NAME` shows what each input adds."};
inline constexpr Rule kStaleSummary{
    "sample-stale-summary", Severity::kWarning,
    "The stored summary, from which compilers take their hot and cold thresholds, does not match "
    "the counts.",
    "A tool changed the counts and kept the summary, or the file is damaged.",
    "`profvet merge --sample` writes a fresh summary."};
inline constexpr Rule kBadOffsetTable{
    "sample-bad-offset-table", Severity::kError,
    "The offset table, through which compilers load functions, disagrees with the functions.",
    "The file is damaged. llvm-profdata does not use this table, so it does not notice.",
    "`profvet merge --sample` writes a fresh table."};
inline constexpr Rule kKeyCollision{
    "sample-key-collision", Severity::kWarning,
    "LLVM 19 and 22 take two different contexts for one, because their keys collide.",
    "LLVM keys a frame by GUID + 33 * location, and does not compare the frames themselves.",
    "Give the compiler a profile without contexts: --convert-sample-profile-layout=nest."};
inline constexpr Rule kGuidCollision{
    "sample-guid-collision", Severity::kWarning,
    "Two names have the same GUID, so they count as one function, here and in the compiler.",
    "The first 8 bytes of their MD5 digests are equal.", "Rename one of the functions."};
inline constexpr Rule kWrongBinary{"sample-wrong-binary", Severity::kWarning,
                                   "No function of the profile is in the binary.",
                                   "The profile is of another program, or the binary is stripped.",
                                   "Pass the unstripped binary that was profiled."};
inline constexpr Rule kNotWritten{
    "sample-not-written", Severity::kWarning,
    "The chosen output has no place for something that the profile holds.", "",
    "Write --extbinary, which holds the most."};
inline constexpr Rule kGuidsForNames{
    "sample-guids-for-names", Severity::kWarning,
    "The output has GUIDs where compilers expect names. They accept it and match no function.", "",
    "For a compiler, write --extbinary --use-md5, or restore the names with --names-from."};

inline constexpr const Rule* kSampleRules[] = {
    &kEmptyProfile, &kKindMismatch,   &kChecksumConflict, &kOverflow,
    &kStaleSummary, &kBadOffsetTable, &kKeyCollision,     &kGuidCollision,
    &kWrongBinary,  &kNotWritten,     &kGuidsForNames,
};

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_RULES_H_

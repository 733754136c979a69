// Rules of the instrumentation merger.

#ifndef PROFVET_INSTR_MERGE_RULES_H_
#define PROFVET_INSTR_MERGE_RULES_H_

#include "base/finding.h"

namespace profvet::merge {

inline constexpr Rule kHugeCounter{
    "huge-counter", Severity::kError, "A raw counter is above 2^56, which no program can reach.",
    "A stray store hit the counters in memory, or the file was damaged.",
    "`profvet salvage` keeps the other functions; --failure-mode=warn keeps the counter too."};
inline constexpr Rule kUnnamedRecords{
    "unnamed-records", Severity::kWarning,
    "Records refer to names that the file lacks, and are merged under the empty name.",
    "A stray store hit the records, or the linker dropped names.",
    "`profvet check` names the records."};
inline constexpr Rule kCounterOverflow{
    "counter-overflow", Severity::kWarning,
    "A sum is too large, and was stopped at the largest count.",
    "An input holds a corrupt counter, or a weight is too large.",
    "`profvet blame --function NAME` shows each input's share."};
inline constexpr Rule kCounterMismatch{
    "counter-mismatch", Severity::kWarning,
    "Records of one name and hash have different counters. Only one size is kept.",
    "The inputs come from different builds, or one function is compiled in two ways.",
    "Remove stale profiles, or merge each build's profiles by themselves."};
inline constexpr Rule kBitmapMismatch{
    "bitmap-mismatch", Severity::kWarning,
    "Records of one name and hash have MC/DC bitmaps of different sizes. The largest are kept.",
    kCounterMismatch.cause, kCounterMismatch.remedy};
inline constexpr Rule kValueSiteMismatch{
    "value-site-mismatch", Severity::kWarning,
    "Records of one name and hash have different numbers of value sites. The most are kept.",
    kCounterMismatch.cause, kCounterMismatch.remedy};
inline constexpr Rule kValueSiteCut{
    "value-site-cut", Severity::kNote,
    "A site has more values than the format's 255. The most frequent are kept.", "", ""};
inline constexpr Rule kMixedInstrumentation{
    "mixed-instrumentation", Severity::kWarning,
    "The inputs were instrumented in ways whose counters do not mean the same.",
    "Profiles of a coverage build and of a PGO build are in one folder.",
    "Merge each kind by itself."};
inline constexpr Rule kVersionSkew{
    "version-skew", Severity::kNote,
    "No one indexed version suits every compiler behind the inputs.", "",
    "Name the compiler that will read the output with --llvm-version."};
inline constexpr Rule kLeftOut{
    "left-out", Severity::kNote,
    "The output format has no place for some information. No count is lost.", "", ""};
inline constexpr Rule kNotSupplemented{
    "not-supplemented", Severity::kWarning,
    "--supplement-instr-with-sample cannot tell which function some samples belong to.",
    "A sample profile has a static function's name without its file.",
    "Build the sampled program with -funique-internal-linkage-names."};

inline constexpr const Rule* kMergeRules[] = {
    &kHugeCounter,    &kUnnamedRecords,    &kCounterOverflow, &kCounterMismatch,
    &kBitmapMismatch, &kValueSiteMismatch, &kValueSiteCut,    &kMixedInstrumentation,
    &kVersionSkew,    &kLeftOut,           &kNotSupplemented};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_RULES_H_

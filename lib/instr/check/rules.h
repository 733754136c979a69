// The invariants of instrumentation profiles that `check` tests beyond those of the readers.

#ifndef PROFVET_INSTR_CHECK_RULES_H_
#define PROFVET_INSTR_CHECK_RULES_H_

#include "base/finding.h"

namespace profvet::check {

inline constexpr absl::string_view kSalvageRemedy =
    "`profvet salvage` recovers the rest, and more with an intact sibling or --binary.";
inline constexpr absl::string_view kRecordDamageCause =
    "A stray store hit the program's function records, or the file was corrupted.";

inline constexpr Rule kZeroedRange{
    "zeroed-range", Severity::kError, "Zeros stand where the format needs data.",
    "The machine stopped or the disk filled before these pages reached storage.", kSalvageRemedy};
inline constexpr Rule kTornProfile{
    "torn-profile", Severity::kError, "A profile starts in the middle of another.",
    "Two processes wrote to one file at once, or one was killed and the next appended to its file.",
    "Put %p or %m in LLVM_PROFILE_FILE. `profvet salvage` recovers what is not mixed up."};
inline constexpr Rule kFlippedBit{"flipped-bit", Severity::kError,
                                  "The header fits the rest of the file only with one bit changed.",
                                  "Memory or storage was corrupted.",
                                  "`profvet salvage` recovers everything."};
inline constexpr Rule kNameHashMismatch{"name-hash-mismatch", Severity::kError,
                                        "A stored name hash is not that of any stored name.",
                                        kRecordDamageCause, kSalvageRemedy};
inline constexpr Rule kCounterOverlap{"counter-overlap", Severity::kError,
                                      "Two functions claim the same counters or bitmap bytes.",
                                      kRecordDamageCause, kSalvageRemedy};
inline constexpr Rule kCounterGap{
    "counter-gap", Severity::kError,
    "Some counters belong to no function. Only a warning if they are zero.", kRecordDamageCause,
    kSalvageRemedy};
inline constexpr Rule kValueBlockMismatch{
    "value-block-mismatch", Severity::kError,
    "A function's value data has another number of sites than its record.", kRecordDamageCause,
    kSalvageRemedy};
inline constexpr Rule kMixedReleases{
    "mixed-releases", Severity::kError,
    "The function records are not all laid out as the header's version says.",
    "Objects or a profile runtime of different LLVM releases are linked into one program.",
    "Compile and link everything with one release; with Rust, use the clang that matches `rustc "
    "-vV`."};
inline constexpr Rule kBadHashTable{"bad-hash-table", Severity::kError,
                                    "The hash table of an indexed profile does not lead to its "
                                    "records, so the compiler misses them.",
                                    "The file was corrupted after it was written.",
                                    "`profvet salvage` builds a new table."};
inline constexpr Rule kSummaryMismatch{
    "summary-mismatch", Severity::kError,
    "The summary of an indexed profile is not that of its records.",
    "A counter or the summary changed after the file was written.",
    "Merge the raw profiles again. `profvet salvage` rewrites the summary, but cannot tell which "
    "counter changed."};
inline constexpr Rule kNoFunctions{
    "no-functions", Severity::kWarning, "The profile is valid but has no functions.",
    "The profile runtime was linked, but no code was instrumented; or a merge had only empty "
    "inputs.",
    "Pass the profiling flags when compiling as well as when linking."};
inline constexpr Rule kAllZero{
    "all-zero", Severity::kWarning,
    "Every counter is zero. Only a note for a library, if other inputs have counts.",
    "None of this code ran, the counters were reset just before the write, or they were zeroed on "
    "disk.",
    "Run the program under `profvet audit`, whose --recover keeps counts that were reset."};
inline constexpr Rule kAppendedProfile{
    "appended-profile", Severity::kNote, "One file holds several profiles of the same program.",
    "Several processes, or repeated writes, used one file name without %m.",
    "Counts from before a fork or an earlier write are in there twice. `profvet audit` tells "
    "whether there are any, and linking with `profvet flags runtime` prevents them."};

inline constexpr const Rule* kStructureRules[] = {
    &kZeroedRange,     &kTornProfile,     &kFlippedBit,         &kNameHashMismatch,
    &kCounterOverlap,  &kCounterGap,      &kValueBlockMismatch, &kMixedReleases,
    &kBadHashTable,    &kSummaryMismatch, &kNoFunctions,        &kAllZero,
    &kAppendedProfile,
};

inline constexpr Rule kOddSibling{
    "odd-sibling", Severity::kError,
    "A part that every run of a program writes alike differs from its siblings or its binary.",
    "A stray store in this process, or corruption of this file.",
    "`profvet salvage`, given the other files too, repairs it."};
inline constexpr Rule kMixedBuilds{"mixed-builds", Severity::kWarning,
                                   "The inputs seem to come from two builds of one program. Only a "
                                   "note if no function but main differs.",
                                   "Profiles of an earlier build were left in the folder, or two "
                                   "programs share most of their code.",
                                   "Delete old profiles before each run. With a --binary for each "
                                   "program, `profvet check` tells which are current."};
inline constexpr Rule kMixedKinds{
    "mixed-kinds", Severity::kError,
    "The inputs mix front-end with IR-level profiles, or one-byte coverage with counts.",
    "Programs built with different profiling flags wrote into one folder.",
    "Merge each kind on its own."};
inline constexpr Rule kDuplicateFile{"duplicate-file", Severity::kWarning,
                                     "Two inputs are the same, so a merge counts one run twice. "
                                     "Only a note if two runs could have written the same bytes.",
                                     "The file was copied, linked or unpacked twice.",
                                     "Remove one of the two."};
inline constexpr Rule kBinaryMismatch{
    "binary-mismatch", Severity::kError,
    "The profile was not written by the given programs or their libraries. Only a note if no "
    "function has changed.",
    "The program was rebuilt after the run, or the profile is from another program.",
    "Run the current build again, and name libraries that come by dlopen in another --binary. To "
    "accept some staleness, give --max-stale=PERCENT."};
inline constexpr Rule kNegativeRegion{
    "negative-region", Severity::kError,
    "The counters give a source region a negative count, which llvm-cov shows as 18.4E.",
    "Threads raced on the counters, or a function returned twice (fork, setjmp).",
    "For threads, compile with -fprofile-update=atomic. Otherwise the counters are right, and no "
    "rerun helps: `profvet cov` shows such a region as 0, and --allow negative-region accepts it."};
inline constexpr Rule kTooMuchLoss{
    "too-much-loss", Severity::kError, "More is lost than `merge --max-loss` allows, or may be.",
    "", "Run the tests of the damaged files again, or raise --max-loss."};

inline constexpr const Rule* kComparisonRules[] = {
    &kOddSibling,     &kMixedBuilds,    &kMixedKinds,  &kDuplicateFile,
    &kBinaryMismatch, &kNegativeRegion, &kTooMuchLoss,
};

inline constexpr absl::string_view kStrayStoreRemedy =
    "Find the store with a watchpoint, or with AddressSanitizer if it is an overflow. `profvet "
    "salvage` drops just this function.";

inline constexpr Rule kCounterPointer{
    "counter-pointer", Severity::kWarning, "Suspicion: a counter looks like an address.",
    "The program stored a pointer over its own counters.", kStrayStoreRemedy};
inline constexpr Rule kCounterText{
    "counter-text", Severity::kWarning, "Suspicion: a counter looks like text.",
    "A string overflowed into the counters, or was written to the profile's file descriptor.",
    kStrayStoreRemedy};
inline constexpr Rule kCounterPoison{
    "counter-poison", Severity::kWarning, "Suspicion: a counter looks like a fill pattern.",
    "A memset or a debugging allocator wrote over the counters.", kStrayStoreRemedy};
inline constexpr Rule kCounterNearOverflow{
    "counter-near-overflow", Severity::kWarning, "Suspicion: a counter is just below 2^64.",
    "A negative number was stored over the counter, or a merge saturated.", kStrayStoreRemedy};
inline constexpr Rule kCounterUnreachable{
    "counter-unreachable", Severity::kWarning,
    "Suspicion: a counter is too large to have been counted, and far above all others.",
    "A stray store or a flipped bit. Rarely, the optimiser turned a huge loop into one addition.",
    kStrayStoreRemedy};

inline constexpr const Rule* kPlausibilityRules[] = {
    &kCounterPointer, &kCounterText, &kCounterPoison, &kCounterNearOverflow, &kCounterUnreachable,
};

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_RULES_H_

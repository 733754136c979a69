// Rules of the instrumentation readers and writers.

#ifndef PROFVET_INSTR_IO_RULES_H_
#define PROFVET_INSTR_IO_RULES_H_

#include "base/finding.h"

namespace profvet::instr {

inline constexpr Rule kUnknownVersion{
    "unknown-version", Severity::kError,
    "The format version belongs to no release that profvet knows.",
    "The file comes from a newer or unreleased LLVM, or its header is damaged.",
    "Use a newer profvet, or the llvm-profdata that came with the compiler."};
inline constexpr Rule kTrailingData{
    "trailing-data", Severity::kError,
    "What follows a complete raw profile is not another like it.",
    "A shorter profile was written over a longer one, or unrelated programs share the file.",
    "Put %p or %m in LLVM_PROFILE_FILE. `profvet salvage` recovers the complete profiles."};
inline constexpr Rule kPointerOutOfRange{
    "pointer-out-of-range", Severity::kError,
    "A record's counters or bitmap lie outside their section.",
    "Objects of different LLVM releases are linked into one program, or a stray store hit the "
    "record.",
    "Build all objects with one compiler. `profvet salvage` recovers the other records."};
inline constexpr Rule kNeedsCorrelation{
    "needs-correlation", Severity::kError,
    "The profile holds only counters; its records and names stayed in the binary.",
    "The program was built with -profile-correlate or -debug-info-correlate.",
    "Give the program to `merge` or `salvage`, with --binary-file or --debug-info."};
inline constexpr Rule kCannotHold{"cannot-hold", Severity::kError,
                                  "The chosen output format has no room for some of the data.", "",
                                  "Choose a newer --llvm-version or another format."};

inline constexpr const Rule* kInstrRules[] = {&kUnknownVersion, &kTrailingData, &kPointerOutOfRange,
                                              &kNeedsCorrelation, &kCannotHold};

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_RULES_H_

// Rules about programs and libraries.

#ifndef PROFVET_PROGRAM_RULES_H_
#define PROFVET_PROGRAM_RULES_H_

#include "base/finding.h"

namespace profvet::program {

inline constexpr Rule kBadBinary{
    "bad-binary", Severity::kError, "A program or library cannot be read as an ELF file.",
    "It is a script, was built for macOS or Windows, or was cut short.",
    "Name the linked ELF program or shared library itself."};

inline constexpr Rule kBadCoverageMap{
    "bad-coverage-map", Severity::kError, "A program's coverage mapping cannot be decoded.",
    "The program is damaged, or a tool rewrote its __llvm_covmap or __llvm_covfun section.",
    "Link the program again."};

inline constexpr const Rule* kBinaryRules[] = {&kBadBinary, &kBadCoverageMap};

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_RULES_H_

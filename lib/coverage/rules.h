// Rules about coverage mappings.

#ifndef PROFVET_COVERAGE_RULES_H_
#define PROFVET_COVERAGE_RULES_H_

#include "base/finding.h"

namespace profvet::coverage {

inline constexpr Rule kBadCoverageMap{
    "bad-coverage-map", Severity::kError, "A program's coverage mapping cannot be decoded.",
    "The program is damaged, or a tool rewrote its __llvm_covmap or __llvm_covfun section.",
    "Link the program again."};

inline constexpr Rule kNoCoverageMap{
    "no-coverage-map", Severity::kError, "A program has no coverage mapping.",
    "It was built without one, or llvm-strip removed it.",
    "Build with -fprofile-instr-generate -fcoverage-mapping, or rustc's -Cinstrument-coverage, "
    "and name the program as it was before stripping."};
inline constexpr Rule kMismatchedFunction{
    "mismatched-function", Severity::kWarning,
    "The profile has a function's name, but counters for other code. A report cannot use them.",
    "The program was rebuilt after the run, or another program has a function of the same name.",
    "Run the program that the report is about, and leave out the profiles of other builds."};
inline constexpr Rule kNothingCovered{
    "nothing-covered", Severity::kWarning, "By this profile, no function of the programs ever ran.",
    "The profile is of other programs, or the processes lost their counts.",
    "Name the programs that wrote it. `profvet audit` shows whether counts get lost."};
inline constexpr Rule kNegativeCount{
    "negative-count", Severity::kWarning,
    "A report shows 0 for a region whose counters give less. Counts near it are doubtful too.",
    "Threads raced on the counters, or control left the function by exit, longjmp or an exception, "
    "or returned to it twice by fork.",
    "For threads, build with -fprofile-update=atomic. Otherwise only this function is affected."};
inline constexpr Rule kNamelessFunction{
    "nameless-function", Severity::kWarning,
    "A function is in a coverage mapping, but its name is not. A report shows the name's hash.",
    "The linker dropped the names of unused code, or the program correlates by debug information.",
    "Nothing is lost but the name. To keep it, link without --gc-sections."};
inline constexpr Rule kUnreadableDecision{
    "unreadable-decision", Severity::kWarning,
    "The test vectors of an MC/DC decision cannot be worked out.",
    "The profile is from a build without -fcoverage-mcdc, or was merged by another LLVM release.",
    "Run the program that the report is about, and give its raw profiles to `profvet cov`."};
inline constexpr Rule kMissingSource{
    "missing-source", Severity::kWarning,
    "A source file cannot be read, or no program has code from it, so a report leaves it out.",
    "The program was built in another folder or on another machine.",
    "Give --path-equivalence=THERE,HERE or --compilation-dir=HERE."};

inline constexpr const Rule* kCoverageRules[] = {
    &kBadCoverageMap, &kNoCoverageMap,    &kMismatchedFunction, &kNothingCovered,
    &kNegativeCount,  &kNamelessFunction, &kUnreadableDecision, &kMissingSource};

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_RULES_H_

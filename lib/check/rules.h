// The invariants of instrumentation profiles that `check` tests beyond those of the readers.

#ifndef PROFVET_CHECK_RULES_H_
#define PROFVET_CHECK_RULES_H_

#include "base/finding.h"

namespace profvet::check {

inline constexpr absl::string_view kStrayStoreRemedy =
    "Run the program under AddressSanitizer. `profvet salvage` drops just this function.";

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

#endif  // PROFVET_CHECK_RULES_H_

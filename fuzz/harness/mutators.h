// Mutators that suit whole families of formats.

#ifndef PROFVET_FUZZ_HARNESS_MUTATORS_H_
#define PROFVET_FUZZ_HARNESS_MUTATORS_H_

#include <string>

#include "fuzz/harness/random.h"

namespace profvet::fuzz {

// For binary formats with aligned fields. Nudges a field, in either byte order, gives it a boundary
// value or that of another; or drops, repeats or cuts off whole 8-byte words.
std::string MutateFields(Bytes input, Random& random);

// For text. Drops, repeats or swaps lines, or replaces a number.
std::string MutateLines(Bytes input, Random& random);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_HARNESS_MUTATORS_H_

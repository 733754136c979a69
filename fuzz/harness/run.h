// What every engine does with a target.

#ifndef PROFVET_FUZZ_HARNESS_RUN_H_
#define PROFVET_FUZZ_HARNESS_RUN_H_

#include <optional>
#include <string>

#include "fuzz/harness/target.h"

namespace profvet::fuzz {

// Starts the line that names a violated property.
inline constexpr absl::string_view kViolationMark = "PROPERTY VIOLATED: ";

// The target that the program is named after, or else $PROFVET_FUZZ_TARGET. Exits if there is none.
const Target& ChosenTarget(absl::string_view program);

// Runs the target on a copy of `input` with nothing readable behind it, within its memory limit.
void Run(const Target& target, Bytes input);

std::string Generate(const Target& target, Random& random);

// A structural mutation, or now and then a fresh input. Nothing if it is the engine's turn.
std::optional<std::string> Mutate(const Target& target, Bytes input, Random& random);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_HARNESS_RUN_H_

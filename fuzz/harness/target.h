// A fuzz target: one property, with the means to make inputs for it. See docs/fuzzing.md.

#ifndef PROFVET_FUZZ_HARNESS_TARGET_H_
#define PROFVET_FUZZ_HARNESS_TARGET_H_

#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/status.h"
#include "fuzz/harness/random.h"

namespace profvet::fuzz {

struct Target {
  absl::string_view name;    // That of its file.
  absl::string_view covers;  // The sources it is meant to reach, as a regex: "lib/instr/io/raw".
  void (*run)(Bytes input) = nullptr;
  // Makes a valid input. The default, random bytes, suits a target that uses Random::Replaying.
  std::string (*generate)(Random&) = nullptr;
  // Changes an input, which may be invalid, with knowledge of its structure. Takes turns with the
  // engine's own mutations.
  std::string (*mutate)(Bytes input, Random&) = nullptr;
  std::vector<std::string> dictionary;
  size_t largest_input = 8192;
  // Under ASan, a run fails once it holds more heap than this: the first, plus the second for each
  // byte of input.
  size_t memory_floor = 32 << 20;
  size_t memory_per_byte = 4096;
};

// Define one at namespace scope: `const Registration kTarget({.name = "raw_parse", ...});`
struct Registration {
  explicit Registration(Target target);
};

// Sorted by name.
const std::vector<Target>& Targets();
const Target* FindTarget(absl::string_view name);

// Ends the process. Failures are grouped by `property`, so keep what varies in `details`.
[[noreturn]] void Violated(absl::string_view property, absl::string_view details = "");

inline void Require(bool holds, absl::string_view property) {
  if (!holds) Violated(property);
}

// The value of something that must succeed.
inline void RequireOk(const Status& status, absl::string_view property) {
  if (!status.ok()) Violated(property, Describe(status.finding()));
}
template <typename T>
T RequireOk(Result<T> result, absl::string_view property) {
  RequireOk(result.status(), property);
  return *std::move(result);
}

// Compares two descriptions of content, and prints both around the first difference.
void RequireSame(absl::string_view ours, absl::string_view expected, absl::string_view property);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_HARNESS_TARGET_H_

// Small instrumented programs as object files, and the profiles that they write.

#ifndef PROFVET_FUZZ_COVERAGE_MODELS_BUILDS_H_
#define PROFVET_FUZZ_COVERAGE_MODELS_BUILDS_H_

#include <map>
#include <set>
#include <string>

#include "fuzz/harness/random.h"
#include "instr/io/profile.h"

namespace profvet::fuzz {

// One version of a function. Its name decides its lines. From the first of them on it has:
//   +0 the body, #0
//   +1 a gap, #0 - #1
//   +2 a branch, #1 - #2 if true and #0 - #2 if false
//   +3 code, (#0 + #1) - #2
struct BuiltFunction {
  uint64_t hash = 0;
  uint32_t counters = 0;
  uint32_t first_line = 0;
  uint32_t last_line = 0;
  uint32_t column = 1;
  std::string source;

  bool operator==(const BuiltFunction&) const = default;
};

inline constexpr uint32_t kLastBuiltLine = 32;

struct Build {
  enum Kind { kProgram, kObject, kCorrelated, kWithoutRecords };

  // If `ir_level`, it has no mapping, and may be of either pass of context-sensitive PGO.
  static Build Generate(Random& random, bool ir_level);
  // Another build of it, in which functions may have changed, come or gone.
  Build Edited(Random& random) const;

  std::string Elf() const;
  instr::Profile Run(Random& random) const;
  std::string Raw(const instr::Profile& run, bool only_counters) const;

  Kind kind = kProgram;
  std::string id;
  uint64_t flags = 0;
  bool stripped = false;
  bool mapped = true;
  bool names_unused = true;  // If not, the linker has dropped the names of the placeholders.
  std::map<std::string, BuiltFunction> functions;
  std::map<std::string, BuiltFunction> unused;  // These have placeholders.
};

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_COVERAGE_MODELS_BUILDS_H_

// The coverage mapping of a program: how source regions get their counts from counters.
// Reads mapping versions 4 to 7, which LLVM has written since release 11.

#ifndef PROFVET_COVERAGE_MAPPING_H_
#define PROFVET_COVERAGE_MAPPING_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/bytes.h"
#include "base/status.h"
#include "program/object_file.h"

namespace profvet::coverage {

struct CountTerm {
  enum class Kind : uint8_t { kZero, kCounter, kExpression };

  Kind kind = Kind::kZero;
  uint32_t index = 0;
};

struct CountExpression {
  CountTerm left;
  CountTerm right;
  bool subtract = false;
};

// A run of code, or one outcome of a branch.
struct CountedRegion {
  enum class Kind : uint8_t { kCode, kGap, kBranchTaken, kBranchNotTaken };

  CountTerm count;
  Kind kind = Kind::kCode;
  uint32_t file = 0;  // Index into CoverageMap::files.
  uint32_t line = 0;
  uint32_t column = 0;
};

struct MappedFunction {
  uint64_t name_hash = 0;
  uint64_t hash = 0;
  uint64_t counters_needed = 0;  // One more than the highest that is used.
  // Each refers only to earlier ones.
  std::vector<CountExpression> expressions;
  std::vector<CountedRegion> regions;
};

struct CoverageMap {
  std::vector<std::string> files;
  std::vector<MappedFunction> functions;
};

// From the contents of __llvm_covmap and __llvm_covfun. Offsets in a failure are within those.
Result<CoverageMap> ParseCoverageMap(Bytes covmap, Bytes covfun, std::endian order);

// Empty if the program was built without a mapping.
Result<CoverageMap> ReadCoverageMap(const program::ObjectFile& file);

// The count of each region, saturating at the ends of the range. `counters` must hold at least
// `counters_needed`.
std::vector<int64_t> CountRegions(const MappedFunction& function,
                                  absl::Span<const uint64_t> counters);

// "#0 - (#1 + #2)", cut short if it is long.
std::string Formula(const MappedFunction& function, CountTerm term);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_MAPPING_H_

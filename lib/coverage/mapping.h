// The coverage mapping of a program: how source regions get their counts from counters.
// Reads mapping versions 4 to 7, which LLVM has written since release 11.
//
// A function's regions lie in views. A view is one visit to a source file: the function's own text
// is one, and each use of a macro or an #include within it is another. An expansion region, at the
// place of that use, leads to it. So the views form a tree, in which one path may occur many times.

#ifndef PROFVET_COVERAGE_MAPPING_H_
#define PROFVET_COVERAGE_MAPPING_H_

#include <array>
#include <compare>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/bytes.h"
#include "base/status.h"
#include "coverage/pool.h"
#include "instr/io/profile.h"
#include "program/object_file.h"

namespace profvet::coverage {

inline constexpr uint32_t kHighestLine = (1 << 24) - 1;
inline constexpr uint32_t kDeepestExpansion = 1000;
inline constexpr int kViewBits = 24;

// Both count from 1, and columns count bytes.
struct Position {
  uint32_t line = 0;
  uint32_t column = 0;

  // Orders as the position does.
  uint64_t Key() const { return uint64_t{line} << 32 | column; }
  bool operator==(const Position&) const = default;
  std::strong_ordering operator<=>(const Position& other) const { return Key() <=> other.Key(); }
};

// The numbers are those of llvm-cov's JSON.
enum class RegionKind : uint8_t {
  kCode,
  kExpansion,
  kSkipped,    // By the preprocessor. Comments and blank lines are skipped too.
  kGap,        // White space, which counts only on a line where no code starts.
  kBranch,     // A condition, with a count for each outcome.
  kDecision,   // MC/DC: a whole boolean expression.
  kCondition,  // MC/DC: a branch that belongs to a decision.
};

constexpr bool IsBranch(RegionKind kind) {
  return kind == RegionKind::kBranch || kind == RegionKind::kCondition;
}

struct CountTerm {
  enum Kind : uint32_t { kZero, kCounter, kExpression };

  Kind kind : 2 = kZero;
  uint32_t index : 30 = 0;
};

struct CountExpression {
  CountTerm left;
  CountTerm right;
  bool subtract = false;
};

struct MappedRegion {
  Position start;
  Position end;           // Exclusive.
  CountTerm count;        // For a branch: of the true outcome.
  CountTerm false_count;  // Branches only.
  uint32_t view = 0;
  // For an expansion: the view that it leads to. For MC/DC: an index into the function's `mcdc`.
  uint32_t target = 0;
  RegionKind kind = RegionKind::kCode;
};

struct McdcFields {
  static constexpr int32_t kEnd = -1;

  // Of a decision.
  uint32_t bitmap_index = 0;
  uint32_t conditions = 0;
  // Of a condition. Number 0 is evaluated first. `next` is indexed by the outcome.
  int32_t id = 0;
  std::array<int32_t, 2> next = {kEnd, kEnd};
};

// Its views of memory live as long as its CoverageMap.
struct MappedFunction {
  // A compiler writes one for a function that a unit defines but does not use.
  bool IsPlaceholder() const { return hash == 0 && counters_needed == 0; }

  uint64_t name_hash = 0;
  uint64_t hash = 0;
  absl::string_view name;            // Set by LoadMaps, if the program has it.
  uint32_t counters_needed = 0;      // One more than the highest that is used.
  uint32_t main_view = 0;            // The first that no expansion leads to.
  absl::Span<const uint32_t> files;  // For each view: an index into CoverageMap::files.
  absl::Span<const CountExpression> expressions;  // Each refers only to earlier ones.
  absl::Span<const MappedRegion> regions;         // In the order of their views.
  absl::Span<const McdcFields> mcdc;
  // One region and nothing else, as clang writes it. rustc keeps all of the function's regions.
  bool is_bare_placeholder = false;
};

// The mapping of one object file. It can be moved, but not copied.
struct CoverageMap {
  std::string path;
  std::string build_id;
  std::vector<std::string> files;         // Each unit's list in turn, so paths recur.
  std::vector<MappedFunction> functions;  // All records. A name may recur, as a placeholder.

  // What the functions view.
  struct Storage {
    Pool<uint32_t> files;
    Pool<CountExpression> expressions;
    Pool<MappedRegion> regions;
    Pool<McdcFields> mcdc;
    std::vector<instr::Name> names;
  } storage;
};

// From the contents of __llvm_covmap and __llvm_covfun. Offsets in a failure are within those.
// Relative paths are joined to `compilation_folder`, or else to the one that the compiler stored.
Result<CoverageMap> ParseCoverageMap(Bytes covmap, Bytes covfun, std::endian order,
                                     absl::string_view compilation_folder = "");

// Has no functions if the program was built without a mapping. Sets no names: see load.h.
Result<CoverageMap> ReadCoverageMap(const program::ObjectFile& file,
                                    absl::string_view compilation_folder = "");

// Without "." and "..", and without a look at the file system.
std::string WithoutDots(absl::string_view path);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_MAPPING_H_

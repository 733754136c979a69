// Coverage: the functions of some programs, with the counts that one profile gives their regions.
//
//   LoadMaps ------> CoverageMaps --+                +--> listing.h: segments, lines, branches
//                                   +--> Join -------+--> summary.h: totals
//   a profile -----> ProfileCounts -+                +--> covered_lines.h: which lines ran

#ifndef PROFVET_COVERAGE_COVERAGE_H_
#define PROFVET_COVERAGE_COVERAGE_H_

#include <optional>
#include <string>
#include <vector>

#include "base/finding.h"
#include "coverage/counts.h"
#include "coverage/mapping.h"
#include "coverage/mcdc.h"

namespace profvet::coverage {

struct CountedRegion {
  Position start;
  Position end;              // Exclusive.
  uint64_t count = 0;        // For a branch: of the true outcome.
  uint64_t false_count = 0;  // Branches only.
  uint32_t view = 0;
  uint32_t expanded_view : kViewBits = 0;  // Expansions only.
  RegionKind kind : 3 = RegionKind::kCode;
  // The compiler knew that this outcome of a branch cannot happen.
  bool true_folded : 1 = false;
  bool false_folded : 1 = false;
  // The counters gave a count below zero, and it is taken as 0.
  bool negative : 1 = false;
};
static_assert(sizeof(CountedRegion) == 40, "Regions are a good part of a report's memory.");

// One instantiation: a template has as many as it has uses with different arguments.
struct Function {
  // How often it was entered.
  uint64_t count() const { return regions.front().count; }
  absl::Span<const CountedRegion> RegionsIn(uint32_t view) const;
  absl::Span<const CountedRegion> BranchesIn(uint32_t view) const;

  absl::string_view name;  // Mangled.
  const MappedFunction* mapped = nullptr;
  uint32_t main_view = 0;
  absl::Span<const uint32_t> files;  // For each view: an index into Coverage::files.
  // Code, expansion, skipped and gap regions, in the order of their views. Never empty.
  absl::Span<const CountedRegion> regions;
  absl::Span<const CountedRegion> branches;  // In the same order.
  absl::Span<const Decision> decisions;
};

struct ViewOfFunction {
  uint32_t function = 0;  // An index into Coverage::functions.
  uint32_t view = 0;
};

struct SourceFile {
  std::string path;
  std::vector<ViewOfFunction> views;  // All that lie in this file, in order.
};

// A function whose counters in the profile are for other code. It may be in no Function.
struct Mismatch {
  absl::string_view path;
  uint32_t line = 0;  // Its first.
  Finding finding;
};

// It views the maps and the profile that it was made from. It can be moved, but not copied.
struct Coverage {
  std::optional<uint32_t> FindFile(absl::string_view path) const;

  std::vector<SourceFile> files;    // Sorted by path. Some may hold only macros.
  std::vector<Function> functions;  // In the order of the programs and their records.
  std::vector<Mismatch> mismatches;
  bool one_byte_counters = false;  // If so, a count tells only whether the code ran.

  // What the functions view.
  struct Storage {
    Pool<uint32_t> files;
    Pool<CountedRegion> regions;
    Pool<Decision> decisions;
    Pool<char> names;
  } storage;
};

// A function that several programs share is taken once. `findings` is told of each function that is
// left out or whose counts cannot be right.
Coverage Join(absl::Span<const CoverageMap> maps, const ProfileCounts& counts, Findings& findings);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_COVERAGE_H_

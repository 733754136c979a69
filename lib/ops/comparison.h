// How the functions of some profiles compare with those of the programs that are to use them.

#ifndef PROFVET_OPS_COMPARISON_H_
#define PROFVET_OPS_COMPARISON_H_

#include <array>
#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include "base/finding.h"

namespace profvet::ops {

enum class Fit : uint8_t {
  kMatching,
  kChanged,      // Both have the name, for different code.
  kNew,          // Only a program has it, and the profile is of another build of that program.
  kGone,         // Only the profile has it.
  kNamesake,     // A further version in the profile, from an older build or another program.
  kPlaceholder,  // Unused in one program and profiled in another. llvm-cov calls it mismatched.
  kUnprofiled,   // Only a program has it, and nothing says that it is new.
  kUnknown,      // The profile has it, and there is no telling whether a program does.
};

inline constexpr const char* kFitNames[] = {"matching", "changed",     "new",        "gone",
                                            "namesake", "placeholder", "unprofiled", "unknown"};

inline const char* NameOf(Fit fit) { return kFitNames[static_cast<size_t>(fit)]; }

constexpr bool IsDiscarded(Fit fit) {
  return fit == Fit::kChanged || fit == Fit::kGone || fit == Fit::kNamesake;
}

struct ComparedFunction {
  Fit fit = Fit::kMatching;
  uint64_t weight = 0;  // The sum of its counters, or its samples.
  std::string name;     // As the profile spells it.
  std::string module;   // Empty if none has it.
};

struct Comparison {
  // Only differences are listed, so a function that is matching or unprofiled needs no name.
  void Add(ComparedFunction function);
  // Heaviest first, then by fit and name.
  void SortDifferences();

  uint64_t Count(Fit fit) const { return functions[static_cast<size_t>(fit)]; }
  double PercentOf(uint64_t part) const;
  double StalePercent() const;

  absl::string_view unit;  // Of weight, in the singular: "count" or "sample".
  std::vector<std::string> modules;
  std::array<uint64_t, std::size(kFitNames)> functions{};
  std::vector<ComparedFunction> differences;
  uint64_t weight = 0;
  uint64_t discarded_weight = 0;
  uint64_t unknown_weight = 0;
  std::string caveat;  // What this kind of profile cannot show, if anything.
};

// "12.5%". A share that is neither none nor all is never rounded to those.
std::string Percent(double percent);

// "a", or "a or 2 other modules" if `joint` is "or". `paths` must not be empty.
std::string DescribeModules(const std::vector<std::string>& paths, absl::string_view joint);

// Holds each comparison to `--max-stale`. Adds an error unless all are known to be within it, and
// otherwise returns the rules whose findings the user has thereby accepted.
std::vector<const Rule*> ApplyStaleLimit(const std::vector<Comparison>& comparisons,
                                         double most_percent, Findings& findings);

}  // namespace profvet::ops

#endif  // PROFVET_OPS_COMPARISON_H_

// A generated profile with one known damage, and what docs/diagnosis.md promises about it.

#ifndef PROFVET_FUZZ_SCENES_SCENE_H_
#define PROFVET_FUZZ_SCENES_SCENE_H_

#include <optional>
#include <set>

#include "base/finding.h"
#include "fuzz/scenes/program.h"

namespace profvet::fuzz {

// A finding that must be made.
struct Sign {
  const Rule* rule;
  std::optional<Extent> place;  // Holds its offset, or in text its line.
  std::string function;         // If it must name one.
  Severity severity = rule->severity;
  // If empty, the reader words the finding. A final "..." stands for any text.
  std::string message;
  bool own_cause = false, own_remedy = false;  // Whether it replaces those of its rule.
};

// In messages and details, these stand for the first sibling, and for all of them together.
inline constexpr char kSibling[] = "<sibling>";
inline constexpr char kAllSiblings[] = "<siblings>";

struct Scene {
  std::string file;
  std::vector<std::string> siblings;  // Intact runs of the same program.
  std::vector<std::string> decoys;    // Intact files that resemble the siblings, and must not win.
  std::vector<Sign> signs;            // If there are none, nothing may be wrong.
  bool only_these = true;             // Whether other findings would be false.
  bool disputed = false;              // The vote is tied, so the sibling is in doubt too.

  // The file's functions, as salvage must give those that it keeps.
  instr::Profile content;
  std::set<size_t> lost, in_danger;  // Indexes of those that it must drop, and that it may.
  bool counts_unknown = false;
  bool records_unknown = false;
  std::optional<bool> extras_lost = false;  // Absent if either is right.
  double counts_estimated = 0;
  std::optional<double> counts_lost;  // If that is not the sum of the functions that are dropped.
  std::set<std::string> details;      // What the report says of the file.
  bool names_at_stake = false;        // It may also say that names are lent or lost.
};

// The damage is drawn again, a few times, if it does not suit the program.
Scene GenerateScene(Random& random, uint64_t damage);

// The one function of another module, whose healthy profile may share a raw file.
inline instr::Record OtherModule() { return {instr::Name("other"), 1, {1}}; }

double SumOfCounts(const instr::Record& record);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_SCENES_SCENE_H_

// Merging after a survey: salvaging or refusing the damaged inputs, and measuring what is lost.

#ifndef PROFVET_CHECK_VETTED_MERGE_H_
#define PROFVET_CHECK_VETTED_MERGE_H_

#include "check/survey.h"
#include "merge/merge.h"

namespace profvet::check {

// Loss is a share of all counts, not of files: one pool file can hold most of a run.
struct Loss {
  void Add(const std::string& path, const Yield& yield, uint64_t weight);

  // Of the counts that are known. With `guess`, each file of unknown loss is also charged as much
  // as the largest input holds.
  double Percent(bool guess = false) const;
  // "lost 0.4% of the counts, and an unknown amount in 1 file"
  std::string Describe() const;
  // Fails with `too-much-loss` if the loss is above `most_percent`, or could be. With `guess`,
  // unknown loss is guessed at, except in a file that is named like one of a %m pool.
  Status Within(double most_percent, bool guess) const;

  double kept = 0;
  double lost = 0;       // Includes `estimated`.
  double estimated = 0;  // See Yield::counts_estimated.
  double largest_input = 0;
  double unknown_weight = 0;
  std::vector<std::string> unknown_in;
};

struct VetPolicy {
  bool salvage = false;  // Merge what can be proved of a damaged input.
  bool strict = false;   // An input with an error, unless it is salvaged, is invalid.
};

struct VettedMerge {
  // A salvaged input counts as merged, or as empty if nothing was left of it. The inputs' findings
  // are in `report`, but for the errors of the invalid ones.
  merge::Merged merged;
  SalvageReport report;
  Loss loss;
};

// `weights` has one entry for each path of the survey, or is empty.
VettedMerge MergeVetted(const Survey& survey, const std::vector<uint64_t>& weights,
                        VetPolicy policy, const merge::Options& options);

}  // namespace profvet::check

#endif  // PROFVET_CHECK_VETTED_MERGE_H_

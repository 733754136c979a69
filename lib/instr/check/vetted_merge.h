// Merging after a survey: salvaging or refusing the damaged inputs, and measuring what is lost.

#ifndef PROFVET_INSTR_CHECK_VETTED_MERGE_H_
#define PROFVET_INSTR_CHECK_VETTED_MERGE_H_

#include "base/diagnosis.h"
#include "instr/check/loss.h"
#include "instr/check/survey.h"
#include "instr/merge/merge.h"
#include "os/input_list.h"

namespace profvet::check {

struct VetPolicy {
  bool salvage = false;  // Merge what can be proved of a damaged input.
  bool strict = false;   // An input with an error, unless it is salvaged, is invalid.

  bool active() const { return salvage || strict; }
};

struct VettedMerge {
  // A salvaged input counts as merged, or as empty if nothing was left of it. The inputs' findings
  // are in `report`, but for the errors of the invalid ones.
  merge::Merged merged;
  SalvageReport report;
  Loss loss;

  // After a salvage: fails if more than `most_loss` percent is lost, or all is.
  Status CheckLoss(double most_loss, bool guess_unknown_loss) const;
};

// `weights` has one entry for each path of the survey, or is empty.
VettedMerge MergeVetted(const Survey& survey, const std::vector<uint64_t>& weights,
                        VetPolicy policy, const merge::Options& options);

// Surveys the files first, unless the policy has no use for that. `options.on_input_done` is called
// for each file in each pass.
Result<VettedMerge> SurveyAndMerge(const std::vector<WeightedInput>& files, VetPolicy policy,
                                   const merge::Options& options);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_VETTED_MERGE_H_

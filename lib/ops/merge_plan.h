// The passes of a merge that lie on either side of the sum: deciding what to do with each input,
// and accounting for what became of it.

#ifndef PROFVET_OPS_MERGE_PLAN_H_
#define PROFVET_OPS_MERGE_PLAN_H_

#include <optional>
#include <vector>

#include "ops/merge.h"

namespace profvet::ops {

enum class Treatment { kAsItIs, kSalvage, kRefuse };

struct MergePlan {
  struct Step {
    Treatment treatment = Treatment::kAsItIs;
    std::optional<size_t> summand;  // An index into `summands`, unless the input is left out.
  };

  std::vector<Step> steps;  // One for each of the request's inputs.
  // What the merger gets: the trusted inputs, then one for each step, which is empty if the input
  // is left out.
  std::vector<merge::Input> summands;
};

// `survey` is null if the inputs were not examined. Otherwise it must outlive the plan.
MergePlan PlanMerge(const MergeRequest& request, const salvage::Survey* survey);

// Fills in all of the result that comes before the encoding, but for the profile. Fails if a
// trusted input was not merged.
Status Account(const MergeRequest& request, const salvage::Survey* survey, const MergePlan& plan,
               const merge::Merged& sum, MergeResult& result);

// Whether the remedy that comes with `rule` is to salvage the file.
bool IsRemediedBySalvage(const Rule& rule);

}  // namespace profvet::ops

#endif  // PROFVET_OPS_MERGE_PLAN_H_

// What the threads of a merge share.

#ifndef PROFVET_INSTR_MERGE_TOTALS_H_
#define PROFVET_INSTR_MERGE_TOTALS_H_

#include "instr/merge/layout_sums.h"
#include "instr/merge/metadata.h"
#include "instr/merge/record_table.h"

namespace profvet::merge {

struct Totals {
  explicit Totals(TraceLimits limits) : metadata(limits) {}

  void AddProfile(const instr::Profile& profile, uint32_t input, uint64_t weight,
                  std::vector<Finding>& warnings);

  RecordTable records;
  Metadata metadata;
  LayoutCache<ResolvedLayout> layouts;
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_TOTALS_H_

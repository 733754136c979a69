// Deciding, record by record, what can be proved of one raw profile.

#ifndef PROFVET_INSTR_CHECK_PART_SALVAGE_H_
#define PROFVET_INSTR_CHECK_PART_SALVAGE_H_

#include "instr/check/raw_repair.h"

namespace profvet::check {

// The part must have a segment. Adds to `yield`, and adds suspicions to the part's findings. Calls
// `names` only if it needs them. Returns whether every record is kept.
bool SalvagePart(RawPart& part, const RawRepair& repair, absl::FunctionRef<const NameMap&()> names,
                 Yield& yield, const ProfileSink& recovered);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_PART_SALVAGE_H_

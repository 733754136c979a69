// Deciding, record by record, what can be proved of one raw profile.

#ifndef PROFVET_INSTR_SALVAGE_PART_SALVAGE_H_
#define PROFVET_INSTR_SALVAGE_PART_SALVAGE_H_

#include "instr/salvage/raw_repair.h"

namespace profvet::salvage {

// The part must have a segment. Adds to `retention`, and adds suspicions to the part's findings.
// Calls `names` only if it needs them. Returns whether every record is kept.
bool SalvagePart(check::RawPart& part, const RawRepair& repair,
                 absl::FunctionRef<const check::NameMap&()> names, check::Retention& retention,
                 const check::ProfileSink& recovered);

}  // namespace profvet::salvage

#endif  // PROFVET_INSTR_SALVAGE_PART_SALVAGE_H_

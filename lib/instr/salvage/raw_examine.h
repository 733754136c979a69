// Checking and salvaging a raw file.

#ifndef PROFVET_INSTR_SALVAGE_RAW_EXAMINE_H_
#define PROFVET_INSTR_SALVAGE_RAW_EXAMINE_H_

#include "instr/check/donors.h"

namespace profvet::salvage {

// Gives a correlated profile its records and names, and zeros for what is cut off. Without one,
// nothing can be recovered of such a profile.
using SegmentRestorer = std::function<Result<std::string>(const instr::RawSegment&)>;

// Without `donors`, nothing is repaired, which is quicker for a first look. `parts_seen`, if given,
// gets each part after its repair, with the names that are known for it.
using PartSink = std::function<void(const check::RawPart&, const check::NameMap&)>;
check::Examination ExamineRaw(Bytes file, check::LayoutCache& cache, const check::Donors* donors,
                              const check::ProfileSink& recovered = {},
                              const PartSink& parts_seen = {}, const SegmentRestorer& restore = {});

}  // namespace profvet::salvage

#endif  // PROFVET_INSTR_SALVAGE_RAW_EXAMINE_H_

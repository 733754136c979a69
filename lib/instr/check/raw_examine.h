// Checking and salvaging a raw file.

#ifndef PROFVET_INSTR_CHECK_RAW_EXAMINE_H_
#define PROFVET_INSTR_CHECK_RAW_EXAMINE_H_

#include "instr/check/donors.h"

namespace profvet::check {

// Without `donors`, nothing is repaired, which is quicker for a first look. `parts_seen`, if given,
// gets each part after its repair, with the names that are known for it.
using PartSink = std::function<void(const RawPart&, const NameMap&)>;
Examination ExamineRaw(Bytes file, LayoutCache& cache, const Donors* donors,
                       const ProfileSink& recovered = {}, const PartSink& parts_seen = {});

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_RAW_EXAMINE_H_

// Restoring the fixed parts of a damaged raw profile, where something proves what they were.
// Counters, bitmaps and value data are never touched.

#ifndef PROFVET_INSTR_SALVAGE_RAW_REPAIR_H_
#define PROFVET_INSTR_SALVAGE_RAW_REPAIR_H_

#include "instr/check/donors.h"

namespace profvet::salvage {

struct RawRepair {
  std::string detail;  // Empty if nothing was restored.
  // Whether the names started where the header says, before any were restored. Absent if the file
  // ends before them, or there is nothing to hold them against.
  std::optional<bool> names_in_place;
};

// Changes the part's bytes in `file`, which `part` must view. Afterwards `part` describes the
// restored bytes, but keeps the findings about the damage, and gains those of the comparison.
RawRepair RepairFromDonor(std::string& file, check::RawPart& part, const check::DonorMatch& match,
                          check::LayoutCache& cache);

// Does the same if changing one bit of the header, and no other one, makes the part faultless.
RawRepair RepairHeaderBit(std::string& file, check::RawPart& part, check::LayoutCache& cache);

}  // namespace profvet::salvage

#endif  // PROFVET_INSTR_SALVAGE_RAW_REPAIR_H_

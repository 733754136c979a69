// The last step for indexed and text profiles, whose records are decoded whole.

#ifndef PROFVET_INSTR_CHECK_DECODED_RECORDS_H_
#define PROFVET_INSTR_CHECK_DECODED_RECORDS_H_

#include "instr/check/examination.h"

namespace profvet::check {

// Reports and removes the records with implausible counters, and fills in the yield. `offsets` has
// the file offset of each record's counters, or is empty.
void SiftRecords(instr::Profile& profile, const std::vector<uint64_t>& offsets,
                 Examination& result);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_DECODED_RECORDS_H_

// The value data of a raw profile, with addresses turned into names.

#ifndef PROFVET_INSTR_IO_RAW_VALUES_H_
#define PROFVET_INSTR_IO_RAW_VALUES_H_

#include <utility>
#include <vector>

#include "instr/io/raw_segment.h"
#include "instr/io/raw_table.h"

namespace profvet::instr {

struct RawValue {
  size_t function = 0;  // Index into the table.
  uint32_t kind = 0;
  uint32_t site = 0;
  ValueCount entry;
};

struct RawValues {
  std::vector<RawValue> values;  // In file order, so each site's are together.
  // The functions whose block has other numbers of sites than their record, and those numbers.
  std::vector<std::pair<size_t, SiteCounts>> resized;
  size_t blocks = 0;  // How many whole blocks were read.
  uint64_t end = 0;   // The file offset after them: on success, the end of the segment.
};

// On failure, `out` holds the blocks before the damage.
Status ReadRawValues(const RawSegment& segment, const RawTable& table, RawValues& out);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_RAW_VALUES_H_

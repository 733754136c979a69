// The part of a raw profile that is the same in every run of one binary: which functions it has,
// and where their data lies.

#ifndef PROFVET_INSTR_IO_RAW_TABLE_H_
#define PROFVET_INSTR_IO_RAW_TABLE_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "instr/io/profile.h"
#include "instr/io/raw_segment.h"

namespace profvet::instr {

// Offsets are in bytes from the start of their section, and have been checked against it.
struct RawFunction {
  Name name;  // Empty if the names lack the record's hash, as in LLVM.
  uint64_t hash = 0;
  uint64_t counters_offset = 0;  // Past the timestamp, if there is one.
  uint64_t bitmap_offset = 0;
  uint64_t uniform_offset = 0;
  uint32_t num_counters = 0;
  uint32_t num_bitmap_bytes = 0;
  SiteCounts num_sites{};
  bool has_uniform_counters = false;
};

struct RawTable {
  std::vector<RawFunction> functions;  // One for each record.
  std::vector<size_t> with_values;     // The functions that have a value block.
  std::vector<std::string> binary_ids;
  std::vector<Name> vtable_names;
  uint64_t unnamed = 0;       // How many functions have the empty name.
  uint32_t counter_skew = 0;  // See FindCounterSkew.
};

// Checks one record's pointers. The name is left empty.
Result<RawFunction> LocateFunction(const RawSegment& segment, const RawRecord& record);

// How many bytes of the counter section come before its first whole counter. On Windows the section
// starts just after a one-byte marker, so this is 7. The offset that most of `functions` have wins.
uint32_t FindCounterSkew(const RawSegment& segment, absl::Span<const RawFunction> functions);

// Validates all of the segment but its value data. The table does not view the file.
Result<RawTable> ResolveRawTable(const RawSegment& segment, unsigned threads = 1);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_RAW_TABLE_H_

// Taking a raw file apart into its profiles, however damaged, and checking the structure of each.

#ifndef PROFVET_INSTR_CHECK_RAW_PARTS_H_
#define PROFVET_INSTR_CHECK_RAW_PARTS_H_

#include "instr/check/examined_layout.h"
#include "instr/io/raw_values.h"

namespace profvet::check {

// The bytes from one magic number to the next. Views the file.
struct RawPart {
  // Whether the profile itself is faultless; junk may follow it.
  bool IsWhole() const;
  bool IsCut() const { return segment && !segment->CheckComplete().ok(); }
  // See instr::FindCounterSkew. Needs a segment.
  uint32_t CounterSkew() const;

  Extent extent;
  // Absent if the header cannot be read, and then so is `layout`. Its file ends with `extent`.
  std::optional<instr::RawSegment> segment;
  std::shared_ptr<const ExaminedLayout> layout;
  instr::RawValues values;
  Status values_status;
  Extent junk;                  // What follows a complete profile, if it is not all zero.
  std::vector<size_t> doubted;  // Sound records that a gap or a tied vote puts in doubt.
  std::vector<Extent> zeroed;   // Runs of zeros that reach into something that cannot be zero.
  bool after_torn_write =
      false;  // An earlier part is torn, and its writer may have written here too.
  Findings findings{kFindingsPerFileAndRule};
};

RawPart ExaminePart(Bytes file, Extent extent, LayoutCache& cache);

// The parts cover the file. There is at least one.
std::vector<RawPart> SplitRaw(Bytes file, LayoutCache& cache);

// "the counters", or what else lies at that file offset.
absl::string_view SectionAt(const instr::RawSegment& segment, uint64_t offset);

// The first of `part.zeroed` that overlaps `extent`, or null.
const Extent* ZeroedWithin(const RawPart& part, Extent extent);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_RAW_PARTS_H_

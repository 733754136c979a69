// Checking a layout, the part of a raw profile that is the same in every run of a module. It is
// most of the file, so it is examined once and after that only recognised.

#ifndef PROFVET_INSTR_CHECK_EXAMINED_LAYOUT_H_
#define PROFVET_INSTR_CHECK_EXAMINED_LAYOUT_H_

#include <mutex>
#include <optional>

#include "instr/check/examination.h"
#include "instr/check/raw_names.h"
#include "instr/io/raw_table.h"
#include "instr/merge/layout.h"

namespace profvet::check {

struct ExaminedLayout : merge::Layout {
  // Counters that no record claims.
  struct Gap {
    Extent extent;                 // Within the counters.
    std::optional<size_t> before;  // The record whose counters end where this starts.
  };

  // Goes on past any damage. Does not report a cut.
  explicit ExaminedLayout(const instr::RawSegment& segment);

  // Findings hold offsets in one file, so only a faultless layout serves for others.
  bool IsReusable() const { return findings.empty(); }
  static constexpr bool kKeepUnused = true;

  // Inflated on first use: most layouts never need their names again, and these are large.
  const NameMap& Names() const;
  // Empty if it is not among Names().
  absl::string_view NameOf(size_t record) const { return NameIn(Names(), name_refs[record]); }
  bool HasMain() const;
  bool AllSound() const;

  // These have an entry for each whole record. The table's names are empty.
  instr::RawTable table;
  std::vector<uint64_t> name_refs;
  std::vector<bool> sound;  // Whether the record's pointers can be believed.

  std::vector<Gap> gaps;
  std::vector<Extent> padding;  // Bytes after a function's counters that alignment explains.
  bool has_repeats = false;     // Copies of a weak function share counters, and leave gaps.
  bool names_in_place = false;  // Real names start where the header says.
  Findings findings{kFindingsPerFileAndRule};

 private:
  mutable std::once_flag inflated_;
  mutable NameMap name_map_;
};

using LayoutCache = merge::LayoutCache<const ExaminedLayout>;

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_EXAMINED_LAYOUT_H_

// The part of a raw profile that every run of one program writes alike: header, binary IDs, records
// and names. It is most of the file, so it is examined once and after that only recognised.

#ifndef PROFVET_INSTR_CHECK_RAW_LAYOUT_H_
#define PROFVET_INSTR_CHECK_RAW_LAYOUT_H_

#include <mutex>
#include <optional>

#include "instr/check/examination.h"
#include "instr/check/raw_names.h"
#include "instr/io/raw_table.h"

namespace profvet::check {

struct RawLayout {
  // Counters that no record claims.
  struct Gap {
    Extent extent;                 // Within the counters.
    std::optional<size_t> before;  // The record whose counters end where this starts.
  };

  // A view of the header, the binary IDs and the records.
  instr::RawSegment Front() const { return *instr::RawSegment::Open(front); }
  // Inflated on first use: most layouts never need their names again, and these are large.
  const NameMap& Names() const;
  // Empty if it is not among Names().
  absl::string_view NameOf(size_t record) const { return NameIn(Names(), name_refs[record]); }
  bool HasMain() const;
  bool AllSound() const;

  // As stored, and as far as the file held them.
  std::string front;
  std::string names;
  std::string vtable_names;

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

// Goes on past any damage. Does not report a cut.
std::shared_ptr<const RawLayout> ExamineLayout(const instr::RawSegment& segment);

// Whether this header field is the same in every run of the program that wrote `header`.
bool IsFixedField(const format::RawHeaderField& field, const format::RawHeader& header);

// Gives the same object for all complete, faultless segments of one program. Thread-safe.
class LayoutCache {
 public:
  std::shared_ptr<const RawLayout> LayoutOf(const instr::RawSegment& segment);

 private:
  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, std::vector<std::shared_ptr<const RawLayout>>> by_header_;
};

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_RAW_LAYOUT_H_

// Checking a layout, the part of a raw profile that is the same in every run of a module. It is
// most of the file, so it is examined once and after that only recognised.

#ifndef PROFVET_INSTR_CHECK_EXAMINED_LAYOUT_H_
#define PROFVET_INSTR_CHECK_EXAMINED_LAYOUT_H_

#include <mutex>
#include <optional>

#include "absl/container/node_hash_map.h"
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
  explicit ExaminedLayout(const instr::RawSegment& segment, unsigned threads = 1);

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

// Gives the same object for all complete profiles of one module, unless it has findings: those hold
// offsets in one file. Thread-safe.
class LayoutCache {
 public:
  // The threads are for examining a new layout, which other threads may be waiting for.
  explicit LayoutCache(unsigned threads = 1) : threads_(threads) {}

  std::shared_ptr<const ExaminedLayout> LayoutOf(const instr::RawSegment& segment);

 private:
  struct Slot {
    std::mutex mutex;
    std::shared_ptr<const ExaminedLayout> layout;
  };

  Slot& SlotOf(uint64_t key);
  std::shared_ptr<const ExaminedLayout> LayoutOfCut(const instr::RawSegment& segment);

  const unsigned threads_;
  std::mutex mutex_;
  absl::node_hash_map<uint64_t, Slot> slots_;
  // A cut profile is looked at again once the donors are known. The size is that of the profile.
  std::pair<std::shared_ptr<const ExaminedLayout>, uint64_t> last_cut_;
};

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_EXAMINED_LAYOUT_H_

// What the raw profiles of one binary have in common.
//
// About 80% of a coverage file is records and names that every run repeats. Resolving them means
// inflating and hashing each name and checking each pointer. That is done for the first file. For
// the others it is enough to prove that the same bytes are there, which is as fast as reading them.

#ifndef PROFVET_INSTR_MERGE_LAYOUT_H_
#define PROFVET_INSTR_MERGE_LAYOUT_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "instr/io/raw_table.h"
#include "instr/merge/kernels.h"
#include "instr/merge/output_version.h"

namespace profvet::merge {

class Layout {
 public:
  // Copies what it needs from `segment`, which must be complete.
  explicit Layout(const instr::RawSegment& segment);

  // Whether `segment`, which must be complete, would resolve to the same table.
  bool Matches(const instr::RawSegment& segment, const Kernels& kernels) const;

  // Resolves the table from a matching segment, unless another thread has. False if it is invalid.
  bool Resolve(const instr::RawSegment& segment, unsigned threads);

  // These need a successful Resolve.
  const instr::RawTable& table() const { return *table_; }
  const Clues& clues() const { return clues_; }
  // Whether all functions' counters have the same skew, and none has GPU data.
  bool is_regular() const { return is_regular_; }
  // Roughly, in bytes.
  uint64_t memory() const { return memory_; }

 private:
  bool RecordsMatch(const instr::RawSegment& segment, const Kernels& kernels) const;

  format::RawHeader header_;
  std::endian order_;
  std::string binary_ids_, records_, names_, vtable_names_;
  std::string record_mask_;  // Clears the fields that hold addresses, which differ in each run.

  std::once_flag resolved_;
  std::optional<instr::RawTable> table_;
  Clues clues_;
  bool is_regular_ = true;
  uint64_t memory_ = 0;
};

// The layouts that some thread is using, so that the others need not resolve them again.
class LayoutRegistry {
 public:
  // Not resolved yet, if it is new.
  std::shared_ptr<Layout> FindOrAdd(const instr::RawSegment& segment, const Kernels& kernels);

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<Layout>> layouts_;
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_LAYOUT_H_

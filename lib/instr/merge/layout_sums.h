// One thread's sums of the raw profiles that share a layout. They are kept section by section, as
// the files have them, and are split into functions only once.

#ifndef PROFVET_INSTR_MERGE_LAYOUT_SUMS_H_
#define PROFVET_INSTR_MERGE_LAYOUT_SUMS_H_

#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "instr/io/raw_values.h"
#include "instr/merge/layout.h"
#include "instr/merge/output_version.h"
#include "instr/merge/sum.h"

namespace profvet::merge {

// A layout, with the table of its functions.
class ResolvedLayout : public Layout {
 public:
  using Layout::Layout;

  // Resolves the table from a matching segment, unless another thread has. False if it is invalid.
  bool Resolve(const instr::RawSegment& segment, unsigned threads);

  // These need a successful Resolve.
  const instr::RawTable& table() const { return *table_; }
  const std::shared_ptr<const instr::RawTable>& shared_table() const { return table_; }
  const Clues& clues() const { return clues_; }
  // Whether all functions' counters have the same skew, and none has GPU data.
  bool is_regular() const { return is_regular_; }
  // Roughly, in bytes.
  uint64_t memory() const { return memory_; }

 private:
  std::once_flag resolved_;
  std::shared_ptr<const instr::RawTable> table_;
  Clues clues_;
  bool is_regular_ = true;
  uint64_t memory_ = 0;
};

class LayoutSums {
 public:
  // `layout` is resolved, and matches `segment`.
  LayoutSums(std::shared_ptr<ResolvedLayout> layout, const instr::RawSegment& segment);

  const ResolvedLayout& layout() const { return *layout_; }
  bool empty() const { return sources_.empty(); }

  // The layout must be regular, and the segment must hold no pseudo count or resized value block.
  void Add(const instr::RawSegment& segment, const instr::RawValues& values, uint32_t input,
           uint64_t weight, const Kernels& kernels);

  // Takes over the sums of another thread for the same layout.
  void Absorb(const LayoutSums& other, const Kernels& kernels);

  // A sum for each function. Nothing can be added afterwards. The list does not keep the layout.
  std::unique_ptr<SumList> TakeSums();

 private:
  class Functions;

  void AddCounterSection(const instr::RawSegment& segment, uint64_t weight, const Kernels& kernels);
  void AddBitmapSection(Bytes bitmaps);

  std::shared_ptr<ResolvedLayout> layout_;
  uint32_t counter_size_;
  std::vector<uint64_t> counters_;
  std::string bitmaps_;
  absl::flat_hash_map<size_t, SumExtras> extras_;  // By the index of the function.
  Sources sources_;
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_LAYOUT_SUMS_H_

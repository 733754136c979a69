// One thread's sums of the raw profiles that share a layout. They are kept section by section, as
// the files have them, and are split into functions only once.

#ifndef PROFVET_INSTR_MERGE_LAYOUT_SUMS_H_
#define PROFVET_INSTR_MERGE_LAYOUT_SUMS_H_

#include <memory>
#include <vector>

#include "instr/io/raw_values.h"
#include "instr/merge/layout.h"
#include "instr/merge/record_table.h"

namespace profvet::merge {

class LayoutSums {
 public:
  // `layout` is resolved, and matches `segment`.
  LayoutSums(std::shared_ptr<Layout> layout, const instr::RawSegment& segment);

  const Layout& layout() const { return *layout_; }
  bool empty() const { return sources_.empty(); }

  // The layout must be regular, and the segment must hold no pseudo count or resized value block.
  void Add(const instr::RawSegment& segment, const instr::RawValues& values, uint32_t input,
           uint64_t weight, const Kernels& kernels);

  // Takes over the sums of another thread for the same layout.
  void Absorb(const LayoutSums& other, const Kernels& kernels);

  // The result refers to this object.
  RecordTable::LastSums ByShard(RecordTable& table) const;

 private:
  void AddCounterSection(const instr::RawSegment& segment, uint64_t weight, const Kernels& kernels);
  void AddBitmapSection(Bytes bitmaps);
  void PrefetchAhead(absl::Span<const size_t> coming) const;
  instr::Record RecordOf(const instr::RawFunction& function) const;

  std::shared_ptr<Layout> layout_;
  uint32_t counter_size_;
  std::vector<uint64_t> counters_;
  std::string bitmaps_;
  ValueSums values_;  // Owners are indexes into the layout's functions.
  Sources sources_;
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_LAYOUT_SUMS_H_

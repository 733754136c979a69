// Sums of value profiles, kept whole until every input has been added.

#ifndef PROFVET_INSTR_MERGE_VALUE_SUMS_H_
#define PROFVET_INSTR_MERGE_VALUE_SUMS_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "instr/io/profile.h"

namespace profvet::merge {

// A site may hold one value several times, because all unknown call targets have the value 0.
// Adding those into one would invent a dominant target, so the largest is added to the largest, the
// second to the second, and so on. That place is the rank.
struct ValueSum {
  uint32_t kind = 0;
  uint32_t site = 0;
  instr::ValueCount entry;
  uint32_t rank = 0;
  uint32_t position = 0;  // In its site, in the file. It means something only if there is one file.

  bool HasSiteOf(const ValueSum& other) const { return kind == other.kind && site == other.site; }
};

// Those of one function.
class ValueSums {
 public:
  // `values` are those of one record, in file order and without ranks. They are left changed.
  void AddRecord(absl::Span<ValueSum> values, uint64_t weight);
  void Add(const ValueSums& other) { Add(other.sums_); }
  void DropKind(uint32_t kind);

  // By kind, site, value and rank. Nothing may be added after they have been changed.
  absl::Span<ValueSum> Sorted();
  size_t size() const { return sums_.size(); }
  const ValueSum* data() const { return sums_.data(); }

 private:
  void Add(absl::Span<const ValueSum> more);

  // Files of one program have mostly the same values, which are found in the sorted front. The
  // others wait behind it until there are enough of them to be worth a sort.
  std::vector<ValueSum> sums_;
  size_t sorted_ = 0;
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_VALUE_SUMS_H_

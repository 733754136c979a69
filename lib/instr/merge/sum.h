// The running sum of records that have one name, hash and shape, and the arithmetic of a merge.

#ifndef PROFVET_INSTR_MERGE_SUM_H_
#define PROFVET_INSTR_MERGE_SUM_H_

#include <algorithm>
#include <compare>
#include <vector>

#include "absl/types/span.h"
#include "base/bytes.h"
#include "base/saturating.h"
#include "format/raw_record.h"
#include "instr/merge/sources.h"
#include "instr/merge/value_sums.h"

namespace profvet::merge {

// Records of one function that differ in shape are summed apart, and reconciled only at the end.
// That is what makes the result independent of the order of the inputs.
struct Shape {
  bool real = true;  // Not pseudo counts, which a saturated sum can look like.
  size_t counters = 0;
  size_t bitmap = 0;
  format::SiteCounts sites{};

  auto operator<=>(const Shape&) const = default;
};

// Both have the same number of counters.
inline void AddCounters(absl::Span<const uint64_t> from, absl::Span<uint64_t> into, bool real) {
  for (size_t i = 0; i < into.size(); ++i) {
    // A pseudo count only labels a function as warm or hot. The larger label, hot, wins.
    into[i] = real ? SaturatingAdd(into[i], from[i]) : std::max(into[i], from[i]);
  }
}

// For two Records, or two SumExtras. What `into` has too little of grows.
template <typename T>
void AddBitmapAndUniformity(const T& from, T& into) {
  into.bitmap.resize(std::max(into.bitmap.size(), from.bitmap.size()));
  for (size_t i = 0; i < from.bitmap.size(); ++i) into.bitmap[i] |= from.bitmap[i];
  const size_t uniform = from.uniform_counters.size();
  into.uniform_counters.resize(std::max(into.uniform_counters.size(), uniform));
  AddCounters(from.uniform_counters, {into.uniform_counters.data(), uniform}, true);
  into.uniformity.resize(std::max(into.uniformity.size(), from.uniformity.size()), 0xff);
  for (size_t i = 0; i < from.uniformity.size(); ++i) into.uniformity[i] &= from.uniformity[i];
}

// What most functions lack.
struct SumExtras {
  bool real = true;
  format::SiteCounts sites{};
  ValueSums values;
  std::vector<uint8_t> bitmap;
  std::vector<uint64_t> uniform_counters;
  std::vector<uint8_t> uniformity;

  void Add(const SumExtras& other) {
    values.Add(other.values);
    if (other.bitmap.empty() && other.uniform_counters.empty() && other.uniformity.empty()) return;
    AddBitmapAndUniformity(other, *this);
  }
};

// Views of what a SumList owns.
struct Sum {
  uint64_t name_ref = 0;  // As an input had it, so it may not be the hash of `name`.
  uint64_t hash = 0;
  Bytes name;
  absl::Span<uint64_t> counters;  // In a raw profile, functions may share them.
  SumExtras* extras = nullptr;
  Sources sources;  // Empty if only an invalid file had the function. The sum then does not count.

  Shape shape() const {
    if (extras == nullptr) return {.counters = counters.size()};
    return {extras->real, counters.size(), extras->bitmap.size(), extras->sites};
  }
};

// Sums in no particular order. One function may have several, in one list or in many.
class SumList {
 public:
  virtual ~SumList() = default;

  virtual size_t size() const = 0;
  // The true hash of each sum's name.
  virtual std::vector<uint64_t> NameRefs() const = 0;
  // Several threads may call this at once.
  virtual Sum At(size_t index) = 0;
  virtual void Prefetch(size_t index) const = 0;
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_SUM_H_

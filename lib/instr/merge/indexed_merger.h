// One thread's part in merging indexed files. It sums their plain records for itself, without a
// lock: those with nothing but real counts and value sites.
//
// A file that differs from the last only in its counts is not parsed. Such files form a series,
// whose counters are added side by side and go to their functions only when the series ends.

#ifndef PROFVET_INSTR_MERGE_INDEXED_MERGER_H_
#define PROFVET_INSTR_MERGE_INDEXED_MERGER_H_

#include <memory>
#include <string>
#include <vector>

#include "instr/io/indexed_reader.h"
#include "instr/merge/sum_table.h"
#include "instr/merge/totals.h"

namespace profvet::merge {

class IndexedMerger {
 public:
  explicit IndexedMerger(Totals& totals) : totals_(totals) {}

  // Adds nothing unless all of the file is valid.
  Status Add(Bytes file, uint32_t input, uint64_t weight);

  // Nothing can be added afterwards.
  std::unique_ptr<SumTable> Finish();

 private:
  // A plain record of the file that was parsed last.
  struct Slot {
    Sum* sum;
    uint64_t counters_offset;
    size_t num_counters;
    size_t num_values;  // Its share of values_.
  };

  bool ContinuesSeries(Bytes file, const instr::IndexedFile& indexed);
  void AddToSeries(uint32_t input, uint64_t weight);
  void EndSeries();

  // Finds the sum for each plain record. Returns whether there are no other records.
  Result<bool> Parse(Bytes file, const instr::IndexedFile& indexed, Clues& clues);
  static void PrefetchAhead(Bytes file, absl::Span<const Slot> coming);
  void AddPlain(Bytes file, uint32_t input, uint64_t weight);
  Status AddOthers(Bytes file, const instr::IndexedFile& indexed, uint32_t input, uint64_t weight);

  Totals& totals_;
  std::unique_ptr<SumTable> sums_ = std::make_unique<SumTable>();
  size_t value_sums_ = 0;  // How many sums_ holds.
  std::vector<Slot> slots_;
  std::vector<ValueSum> values_;

  std::string series_start_;  // A copy of the parsed file, or empty if it cannot start a series.
  uint64_t series_buckets_offset_ = 0;
  Clues series_clues_;
  std::vector<uint64_t> series_counters_;  // Of the later files, in the order of the slots.
  Sources series_sources_;
  std::vector<uint64_t> counts_;  // Of the file that continues the series.
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_INDEXED_MERGER_H_

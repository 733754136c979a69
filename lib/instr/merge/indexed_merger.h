// One thread's part in merging indexed files.
//
// A file that differs from the last only in its counts is not parsed. Such files form a series,
// whose counters are added side by side and go to their functions only when the series ends.

#ifndef PROFVET_INSTR_MERGE_INDEXED_MERGER_H_
#define PROFVET_INSTR_MERGE_INDEXED_MERGER_H_

#include <string>
#include <vector>

#include "instr/io/indexed_reader.h"
#include "instr/merge/indexed_sums.h"
#include "instr/merge/totals.h"

namespace profvet::merge {

class IndexedMerger {
 public:
  explicit IndexedMerger(Totals& totals) : totals_(totals) {}

  // Adds nothing unless all of the file is valid.
  Status Add(Bytes file, uint32_t input, uint64_t weight);

  // Combines the sums of all `mergers`.
  static RecordTable::LastSums Finish(std::vector<IndexedMerger> mergers, RecordTable& table,
                                      unsigned threads);

 private:
  // Where the series' files have a record's counters, and the number of its sum.
  struct Slot {
    Extent counters;
    size_t sum;
  };

  bool ContinuesSeries(Bytes file, const instr::IndexedFile& indexed);
  void AddToSeries(uint32_t input, uint64_t weight);
  void EndSeries();

  Status Parse(const instr::IndexedFile& indexed, Clues& clues);
  // Returns the number of the sum.
  size_t AddCounters(const PlainRecord& record, const Sources& source, uint64_t weight,
                     IndexedSums& sums);
  // Returns whether a series can start with this file.
  bool AddPlain(Bytes file, uint32_t input, uint64_t weight);
  void AddWithValues(Bytes file, uint32_t input, uint64_t weight);
  void AddOthers(uint32_t input, uint64_t weight);

  Totals& totals_;
  IndexedSums sums_;
  IndexedSums sums_with_values_;

  std::string series_start_;  // A copy of the parsed file, or empty if it cannot start a series.
  uint64_t series_buckets_offset_ = 0;
  Clues series_clues_;
  std::vector<Slot> slots_;
  std::vector<uint64_t> series_counters_;  // Of the later files, in the order of the slots.
  Sources series_sources_;

  // Kept from file to file, for their memory.
  std::vector<uint64_t> counts_;
  std::vector<PlainRecord> plain_;
  std::vector<std::pair<PlainRecord, instr::ValueBlock>> with_values_;
  std::vector<instr::IndexedRecord> others_;
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_INDEXED_MERGER_H_

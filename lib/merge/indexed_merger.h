// One thread's part in merging indexed files.
//
// Shards of one test run list the same functions in the same order. So each thread keeps its sums
// in one block of memory and remembers which record followed which, which takes no lock, no hash of
// a name, and seldom a lookup. A file that differs from the last only in its counts is not even
// parsed.

#ifndef PROFVET_MERGE_INDEXED_MERGER_H_
#define PROFVET_MERGE_INDEXED_MERGER_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "instr/indexed_reader.h"
#include "merge/totals.h"

namespace profvet::merge {

class IndexedMerger {
 public:
  explicit IndexedMerger(Totals& totals) : totals_(totals) {}

  // Adds nothing unless all of the file is valid.
  Status Add(Bytes file, uint32_t input, uint64_t weight);

  // Moves the sums of all `mergers` into the totals.
  static void Finish(std::vector<IndexedMerger>& mergers, unsigned threads);

 private:
  // A record that has nothing but real counts, as views into the file.
  struct Plain {
    uint64_t name_ref;
    uint64_t hash;
    Bytes name;
    Bytes counters;
  };

  struct Sum {
    uint64_t name_ref;  // As stored, unproven.
    uint64_t hash;
    size_t name_size;
    size_t num_counters;
    size_t words;  // Where its counters, and then its name, start in words_.
    Sources sources;
    size_t successor = 0;
  };

  // Where the last parsed file has a record's counters.
  struct Slot {
    Extent counters;
    size_t sum;
  };

  bool IsLikeLast(Bytes file, const instr::IndexedFile& indexed) const;
  Status Parse(const instr::IndexedFile& indexed, Clues& clues);
  void AddParsed(Bytes file, uint32_t input, uint64_t weight);
  void AddOthers(uint32_t input, uint64_t weight);
  void AddCounts(Bytes counts, Sum& sum, uint32_t input, uint64_t weight);
  Sum& SumFor(const Plain& record);
  Bytes NameOf(const Sum& sum) const;
  void AddToTotals(size_t part, size_t parts) const;
  void Flush();

  Totals& totals_;
  std::vector<Sum> sums_;
  std::vector<uint64_t> words_;
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, size_t> index_;  // By name ref and hash.
  size_t previous_ = 0;

  // The last parsed file, if all its records are plain and have their sums here. Otherwise empty.
  std::string last_file_;
  uint64_t last_buckets_offset_ = 0;
  Clues last_clues_;
  std::vector<Slot> slots_;

  // Kept from file to file, for their memory.
  std::vector<Plain> plain_;
  std::vector<instr::IndexedRecord> others_;
};

}  // namespace profvet::merge

#endif  // PROFVET_MERGE_INDEXED_MERGER_H_

// One thread's sums of the plain records of indexed files.
//
// The files from one test suite list the same functions in the same order. So each sum remembers
// which sum the next record went to, and tries that one first. That takes no lock, no hash of a
// name, and seldom a lookup.

#ifndef PROFVET_INSTR_MERGE_INDEXED_SUMS_H_
#define PROFVET_INSTR_MERGE_INDEXED_SUMS_H_

#include <array>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/bytes.h"
#include "instr/io/sections.h"
#include "instr/merge/record_table.h"

namespace profvet::merge {

using SiteCounts = std::array<uint32_t, format::kValueKinds>;

// A record that has nothing but real counts and value sites, as views into its file.
struct PlainRecord {
  uint64_t name_ref;  // As the file has it; it may not be the hash of `name`.
  uint64_t hash;
  Bytes name;
  Bytes counters;
  SiteCounts sites;
};

class IndexedSums {
 public:
  // Makes room for the records of the first file.
  void Expect(size_t records, size_t file_size);

  // The number of the sum that suits `record`, which is new if there was none.
  size_t Find(const PlainRecord& record);
  // `counts` has one for each counter of the sum.
  void Add(size_t sum, const uint64_t* counts, const Sources& sources);
  void AddValues(size_t sum, const instr::ValueBlock& block, uint64_t weight);

  // Whether the sums should move to the shared table, so that each thread does not hold its own
  // copy of a large profile.
  bool IsFull() const { return words_.size() + kWordsOfValue * values_.size() > kMostWords; }
  // Forgets all sums, and their numbers.
  void MoveTo(RecordTable& table);

  // Adds up the sums of all threads, and hashes each name once. No sum may have value sites.
  static RecordTable::LastSums Combine(std::vector<IndexedSums> all, RecordTable& table,
                                       unsigned threads);

 private:
  static constexpr size_t kMostWords = (size_t{32} << 20) / 8;
  static constexpr size_t kWordsOfValue = 7;

  using Index = absl::flat_hash_map<std::pair<uint64_t, uint64_t>, size_t>;  // By ref and hash.

  struct Sum {
    uint64_t name_ref;
    uint64_t hash;
    size_t name_size;
    size_t num_counters;
    SiteCounts sites;
    size_t words;  // Where its counters, and then its name, start in words_.
    Sources sources;
    size_t successor = 0;
  };
  struct Combined;

  Bytes NameOf(const Sum& sum) const;
  Combined Copy(const Sum& sum, instr::Name name) const;
  void AddShard(size_t shard, Index& index, std::vector<Combined>& combined,
                RecordTable& table) const;
  void PrefetchAhead(absl::Span<const Sum* const> coming) const;

  std::vector<Sum> sums_;
  std::vector<uint64_t> words_;
  Index index_;
  ValueSums values_;       // Their owners are the numbers of sums.
  instr::ValueSite site_;  // Kept for its memory.
  size_t previous_ = 0;
  std::vector<std::vector<const Sum*>> by_shard_;  // Only during Combine.
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_INDEXED_SUMS_H_

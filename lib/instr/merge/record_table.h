// The sums of all functions, shared by every thread of a merge.

#ifndef PROFVET_INSTR_MERGE_RECORD_TABLE_H_
#define PROFVET_INSTR_MERGE_RECORD_TABLE_H_

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "instr/merge/reconcile.h"

namespace profvet::merge {

// How many of `threads` are worth starting for work on this many records.
inline unsigned ThreadsFor(size_t records, unsigned threads) {
  constexpr size_t kWorthAThread = 4096;
  return std::min<size_t>(threads, 1 + records / kWorthAThread);
}

// One table, not one for each thread, so that memory does not grow with the thread count. It is cut
// into shards by name ref, each with a lock of its own.
//
// A record's name may be borrowed. It is then copied and hashed only if the table lacks the
// function.
class RecordTable {
 public:
  static constexpr int kShardBits = 6;
  static constexpr size_t kShards = 1 << kShardBits;

  // Identifies a variant.
  struct Handle {
    uint32_t shard = 0;
    uint32_t index = 0;
  };

  RecordTable();
  ~RecordTable();

  // Adds a record of one input. It is left with its counts weighted.
  void Add(instr::Record& record, uint32_t input, uint64_t weight);

  // Adds a sum of real counts. Its values follow through AddValue, which ignores `key.owner`.
  Handle AddSum(instr::Record record, const Sources& sources);
  void AddValue(Handle variant, ValueKey key, ValueSum sum);

  static size_t ShardOf(uint64_t name_ref) { return name_ref >> (64 - kShardBits); }
  // What one shard is unlikely to exceed, of this many functions.
  static size_t RoomInShardFor(size_t functions) { return functions / kShards * 5 / 4; }

  // Sums that are still outside the table when the last input has been read.
  struct LastSums {
    size_t count = 0;
    // Adds those whose names belong to one shard.
    std::function<void(size_t shard)> add;
  };

  struct Finished {
    std::vector<instr::Record> records;  // By name ref, then name, then hash.
    std::vector<Finding> findings;
    std::vector<Overflow> overflows;
  };
  // Empties the table. One shard after another takes its part of `last`, is reconciled and is
  // freed, so the work stays in the cache and the table never holds all functions at once.
  Finished Finish(absl::Span<const LastSums> last, unsigned threads, PathOf path_of);

 private:
  struct Shard;

  // Adds all but the values. Returns the variant, and the lock on its shard.
  std::pair<Handle, std::unique_lock<std::mutex>> Accumulate(instr::Record& record, bool pseudo,
                                                             const Sources& sources, bool may_move);

  std::vector<std::unique_ptr<Shard>> shards_;
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_RECORD_TABLE_H_

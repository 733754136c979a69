// The sums of all functions, shared by every thread of a merge.

#ifndef PROFVET_MERGE_RECORD_TABLE_H_
#define PROFVET_MERGE_RECORD_TABLE_H_

#include <memory>
#include <mutex>
#include <vector>

#include "merge/reconcile.h"

namespace profvet::merge {

// One table, not one for each thread, so that memory does not grow with the thread count. It is cut
// into shards by name ref, each with a lock of its own.
//
// A record's name may be borrowed. It is then copied and hashed only if the table lacks the
// function.
class RecordTable {
 public:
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

  // Which of `parts` threads should add the function with this name ref. Threads that keep to their
  // own shards do not pass locks and cache lines back and forth.
  static size_t PartOf(uint64_t name_ref, size_t parts) {
    return (name_ref >> (64 - kShardBits)) * parts >> kShardBits;
  }

  struct Finished {
    std::vector<instr::Record> records;  // By name ref, then name, then hash.
    std::vector<Finding> findings;
    std::vector<Overflow> overflows;
  };
  // Empties the table.
  Finished Finish(unsigned threads, PathOf path_of);

 private:
  struct Shard;

  // Adds all but the values. Returns the variant, and the lock on its shard.
  std::pair<Handle, std::unique_lock<std::mutex>> Accumulate(instr::Record& record, bool pseudo,
                                                             const Sources& sources, bool may_move);

  static constexpr int kShardBits = 6;
  static uint32_t ShardOf(const instr::Record& record) {
    return record.name.ref() >> (64 - kShardBits);
  }

  std::vector<std::unique_ptr<Shard>> shards_;
};

}  // namespace profvet::merge

#endif  // PROFVET_MERGE_RECORD_TABLE_H_

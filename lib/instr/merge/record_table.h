// The sums that no thread of a merge keeps for itself.

#ifndef PROFVET_INSTR_MERGE_RECORD_TABLE_H_
#define PROFVET_INSTR_MERGE_RECORD_TABLE_H_

#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "instr/io/profile.h"
#include "instr/merge/sum_table.h"

namespace profvet::merge {

// One table, not one for each thread, so that memory does not grow with the thread count. It is cut
// into shards by name ref, each with a lock of its own.
class RecordTable {
 public:
  // Adds a record of one input. Its name may be borrowed.
  void Add(const instr::Record& record, uint32_t input, uint64_t weight, KeptNames& kept);
  void Add(SumList& sums);

  // Empties the table.
  void MoveTo(std::vector<std::shared_ptr<SumList>>& lists);

 private:
  struct Shard {
    std::mutex mutex;
    std::unique_ptr<SumTable> sums;
  };

  void Add(const Sum& sum, KeptNames& kept);

  std::array<Shard, 64> shards_;
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_RECORD_TABLE_H_

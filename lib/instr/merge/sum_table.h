// Sums that are found by their function. Each lies in an arena, followed by its counters and name.
//
// The files from one program list mostly the same functions in the same order. So each sum
// remembers which one was asked for next, and tries that and its successor first. Names are only
// compared: they are hashed at the end, many at once.

#ifndef PROFVET_INSTR_MERGE_SUM_TABLE_H_
#define PROFVET_INSTR_MERGE_SUM_TABLE_H_

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/arena.h"
#include "instr/merge/sum.h"

namespace profvet::merge {

// Where a table keeps the long names of one file or list, by the address of their text there. Many
// records may share such a name, and comparing it for each would take quadratic time.
using KeptNames = absl::flat_hash_map<std::pair<const char*, size_t>, Bytes>;

class SumTable : public SumList {
 public:
  // Announces the records of a file. Those of the first are taken to differ, and are not looked up.
  void StartFile() { all_new_ = nodes_.empty(); }

  // The sum that suits a record. If there was none, it is new, and has no sources yet.
  Sum& Find(uint64_t name_ref, Bytes name, uint64_t hash, const Shape& shape, KeptNames& kept);
  void Add(const Sum& more, KeptNames& kept);

  // In bytes, without values and bitmaps.
  size_t memory() const { return arena_.size(); }

  size_t size() const override { return nodes_.size(); }
  std::vector<uint64_t> NameRefs() const override;
  Sum At(size_t index) override { return nodes_[index]->sum; }
  void Prefetch(size_t index) const override;

 private:
  struct Node {
    Node* successor = nullptr;
    Sum sum;
  };

  Sum& FindOrInsert(uint64_t name_ref, Bytes name, uint64_t hash, const Shape& shape);
  void IndexNewSums();
  Node* Insert(uint64_t name_ref, Bytes name, uint64_t hash, const Shape& shape);
  SumExtras* NewExtras(const Shape& shape);

  Arena arena_;
  std::vector<Node*> nodes_;
  // They lie in the arena, each beside its sum, so they are destroyed but not freed.
  struct Destroy {
    void operator()(SumExtras* extras) const { std::destroy_at(extras); }
  };
  std::vector<std::unique_ptr<SumExtras, Destroy>> extras_;
  Node* previous_ = nullptr;
  // By a hash of ref, hash and shape. Where those collide the later wins, and the earlier function
  // may get a second sum.
  absl::flat_hash_map<uint64_t, Node*> index_;
  size_t indexed_ = 0;  // How many of the sums it covers.
  bool all_new_ = false;
  // Copying and hashing a long name for each of its records would take memory and time out of
  // proportion. These give the number of the sum that has the copy: by ref, and for each other sum.
  absl::flat_hash_map<uint64_t, size_t> long_names_;
  std::vector<std::pair<size_t, size_t>> namesakes_;
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_SUM_TABLE_H_

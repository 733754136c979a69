// A tail call leaves no frame, so a stack shows `a` calling `c` where `a` called `b` and `b` jumped
// to `c`. If the sampled branches allow only one way from the call to `c`, that is what happened.

#ifndef PROFVET_SAMPLE_PROFGEN_TAIL_CALLS_H_
#define PROFVET_SAMPLE_PROFGEN_TAIL_CALLS_H_

#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace profvet::sample::profgen {

// Functions are numbers of the caller's choosing. All edges are added before the first question.
class TailCalls {
 public:
  // No way with more jumps than `longest` is considered.
  explicit TailCalls(size_t longest) : longest_(longest) {}

  void AddCall(uint64_t call, uint32_t callee);
  void AddJump(uint32_t from, uint64_t jump, uint32_t to);

  // The jumps by which a call led to `function`, in order. Empty if the call was seen to reach it
  // directly, or unless there is exactly one way that visits no function twice.
  std::vector<uint64_t> Between(uint64_t call, uint32_t function);

 private:
  using Edge = std::pair<uint64_t, uint32_t>;  // An instruction, and the function that it reached.
  using Functions = absl::flat_hash_set<uint32_t>;

  std::vector<uint64_t> Search(uint64_t call, uint32_t goal) const;
  Functions Reaching(uint32_t goal, const Functions& avoided, size_t most_jumps) const;

  size_t longest_;
  absl::flat_hash_map<uint64_t, std::set<Edge>> calls_;
  absl::flat_hash_map<uint32_t, std::set<Edge>> jumps_from_;
  absl::flat_hash_map<uint32_t, Functions> jumpers_to_;
  absl::flat_hash_map<Edge, std::vector<uint64_t>> ways_;
};

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_TAIL_CALLS_H_

// Tracing an overflow back to the inputs that caused it.

#ifndef PROFVET_INSTR_MERGE_OVERFLOWS_H_
#define PROFVET_INSTR_MERGE_OVERFLOWS_H_

#include <mutex>
#include <vector>

#include "instr/merge/reconcile.h"

namespace profvet::merge {

// The sums do not remember who gave what, so after an overflow the inputs are read a second time.
class OverflowTracer {
 public:
  explicit OverflowTracer(std::vector<Overflow> overflows);

  // Safe to call from several threads.
  void Add(const instr::Profile& profile, uint32_t input, uint64_t weight);

  void Report(PathOf path_of, Findings& findings) const;

 private:
  struct Share {
    uint64_t count = 0;  // Before weighting.
    uint64_t weight = 1;
    uint32_t input = 0;
  };

  std::vector<Overflow> overflows_;
  std::mutex mutex_;
  std::vector<std::vector<Share>> largest_;  // For each of the first few overflows.
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_OVERFLOWS_H_

// The order in which LLVM lists functions, contexts and targets. The model is sorted by GUID; files
// are sorted by name, and by GUID only where there is no name.

#ifndef PROFVET_SAMPLE_IO_OUTPUT_ORDER_H_
#define PROFVET_SAMPLE_IO_OUTPUT_ORDER_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sample/io/profile.h"

namespace profvet::sample {

class OutputOrder {
 public:
  // Vtable symbols are ranked only `with_vtables`.
  OutputOrder(const std::vector<Record>& records, const Names& names, bool with_vtables = true);

  // Every symbol that the records mention; those without a name first.
  const std::vector<Guid>& symbols() const { return symbols_; }
  // The index of one of them.
  uint32_t Rank(Guid symbol) const { return ranks_.find(symbol)->second; }

  // Indices of the records: frame by frame, and by falling total.
  const std::vector<uint32_t>& by_context() const { return by_context_; }
  const std::vector<uint32_t>& by_total() const { return by_total_; }

  // These return a view of `scratch`.
  absl::Span<const Target> HottestFirst(absl::Span<const Target> calls,
                                        std::vector<Target>& scratch) const;
  absl::Span<const Target> ByName(absl::Span<const Target> vtables,
                                  std::vector<Target>& scratch) const;
  std::vector<const Inlinee*> Inlinees(const Samples& samples) const;

 private:
  void RankSymbols(const std::vector<Record>& records, const Names& names, bool with_vtables);

  std::vector<Guid> symbols_;
  absl::flat_hash_map<Guid, uint32_t> ranks_;
  std::vector<uint32_t> by_context_;
  std::vector<uint32_t> by_total_;
};

// Takes the targets at `at` off the front of `targets`, which are sorted.
inline absl::Span<const Target> TakeTargetsAt(absl::Span<const Target>& targets, Location at) {
  size_t count = 0;
  while (count < targets.size() && targets[count].at == at) ++count;
  const absl::Span<const Target> taken = targets.first(count);
  targets.remove_prefix(count);
  return taken;
}

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_OUTPUT_ORDER_H_

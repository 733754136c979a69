// One thread's part in merging raw files.

#ifndef PROFVET_INSTR_MERGE_RAW_MERGER_H_
#define PROFVET_INSTR_MERGE_RAW_MERGER_H_

#include <list>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "instr/merge/layout_sums.h"
#include "instr/merge/totals.h"

namespace profvet::merge {

class RawMerger {
 public:
  struct Settings {
    const Kernels* kernels = nullptr;
    // For resolving a new layout, which the other threads may be waiting for.
    unsigned threads = 1;
    bool keep_huge_counters = false;
  };

  RawMerger(Totals& totals, Settings settings) : totals_(totals), settings_(settings) {}

  // Adds nothing unless all of the file is valid. What is merely odd goes to `warnings`.
  // For `proved`, see Summation::AddEarly.
  Status Add(Bytes file, uint32_t input, uint64_t weight, std::vector<Finding>& warnings,
             const Layout* proved);

  // Combines the sums of all `mergers`: one list for each layout.
  static std::vector<std::shared_ptr<SumList>> Finish(std::vector<RawMerger> mergers);

 private:
  struct Validated {
    instr::RawSegment segment;
    LayoutSums* sums;
    instr::RawValues values;
  };

  // Returns whether the segments can be added section by section.
  Result<bool> Validate(Bytes file, std::vector<Validated>& segments,
                        std::vector<Finding>& warnings);
  void Commit(const std::vector<Validated>& segments, uint32_t input, uint64_t weight);
  Result<LayoutSums*> SumsFor(const instr::RawSegment& segment);
  std::unique_ptr<SumList> HandOver(LayoutSums& sums);
  void ForgetOldLayouts(size_t in_use);

  Totals& totals_;
  Settings settings_;
  std::list<LayoutSums> recent_;  // The last used is first.
  absl::flat_hash_map<const Layout*, std::list<LayoutSums>::iterator> place_of_;
  uint64_t recent_memory_ = 0;
  const Layout* proved_ = nullptr;  // If set, the first of recent_ and the file in hand match it.
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_RAW_MERGER_H_

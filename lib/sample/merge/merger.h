// Merging sample profiles. The result depends neither on the order of the inputs nor on the number
// of threads: record_sum.h has the rule for checksums.

#ifndef PROFVET_SAMPLE_MERGE_MERGER_H_
#define PROFVET_SAMPLE_MERGE_MERGER_H_

#include <functional>
#include <vector>

#include "absl/types/span.h"
#include "os/input_list.h"
#include "sample/io/reader.h"
#include "sample/merge/remapping.h"

namespace profvet::sample {

struct MergeOptions {
  unsigned threads = 1;
  Remapping remapping;
  DiscriminatorOptions discriminators;
  std::function<void()> on_input_done;  // Called from any thread.
};

struct Merged {
  Profile profile;
  // One for each input that is empty or invalid. Those add nothing to the profile.
  std::vector<Finding> skipped;
  // Checksum conflicts and overflows, with the files behind them.
  Findings warnings;
  // Fails if the inputs are of kinds that cannot be merged, or if a shortage kept one from being
  // read. The profile is then meaningless.
  Status status;
};

Merged Merge(absl::Span<const WeightedInput> inputs, const MergeOptions& options);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_MERGE_MERGER_H_

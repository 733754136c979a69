// The tuned merger of instrumentation profiles. Its result depends neither on the order of the
// inputs nor on the number of threads; fuzz/reference holds its plain twin.

#ifndef PROFVET_INSTR_MERGE_MERGE_H_
#define PROFVET_INSTR_MERGE_MERGE_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"
#include "instr/io/flat_records.h"
#include "instr/io/profile.h"
#include "instr/merge/kernels.h"
#include "instr/merge/metadata.h"

namespace profvet::merge {

using SharedProfiles = std::shared_ptr<const std::vector<instr::Profile>>;

struct Input {
  std::string path;
  uint64_t weight = 1;
  // If one of these is set, it is used, and `path` serves only for messages.
  std::optional<Bytes> content;
  // Called from any thread when the input is needed, perhaps twice. Its result is not kept.
  std::function<Result<SharedProfiles>()> decode;
};

std::vector<Input> InputsAt(const std::vector<std::string>& paths);

// An input that is already decoded. `name` serves only for messages.
Input InputOf(std::string name, instr::Profile profile);

struct Options {
  unsigned threads = 1;
  const Kernels* kernels = nullptr;  // One of AvailableKernels(). Null for the fastest.
  bool keep_huge_counters = false;   // Warn of a raw counter above 2^56, but merge its file.
  TraceLimits traces;
  // If set, gives the bytes to use for each input's: for correlated profiles. Called from any
  // thread.
  std::function<Result<std::string>(Bytes)> restore;
  std::function<void()> on_input_done;  // Called from any thread.
};

struct InputOutcome {
  enum State { kMerged, kEmpty, kInvalid };

  State state = kMerged;  // An invalid input has contributed nothing.
  std::vector<Finding> findings;
};

struct Merged {
  instr::Profile profile;            // Its records go by name ref, then name, then hash.
  std::vector<InputOutcome> inputs;  // One for each input.
  Findings findings;                 // About the sums: mismatches, overflows, cut value sites.
  // Not ok if the inputs' kinds cannot be merged. After `out-of-resources`, all else is empty.
  Status status;
  VersionVotes versions;
  instr::FlatRecords flat;  // Where a Summation leaves the records, instead of in `profile`.
};

class Layout;

// A merge that can take some inputs early, while the caller has their bytes at hand.
class Summation {
 public:
  // `options` must outlive it.
  Summation(size_t inputs, const Options& options);
  ~Summation();

  // `worker` is below the number of threads, and no two calls run at once with the same one.
  // `proved` may be given for an input that is one raw profile, and has been matched with that
  // layout. It must live until the last of these calls. It saves comparing the input once more.
  void AddEarly(size_t index, const Input& input, unsigned worker, const Layout* proved = nullptr);
  bool Has(size_t index) const;
  // Adds those of `inputs` that it lacks.
  Merged Finish(absl::Span<const Input> inputs) &&;

 private:
  class Merger;
  std::unique_ptr<Merger> merger_;
};

// A Summation whose records are put in the profile.
Merged Merge(absl::Span<const Input> inputs, const Options& options = {});

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_MERGE_H_

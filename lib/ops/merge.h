// A whole merge of instrumentation profiles: examine, plan, sum, judge, encode. `merge`, `salvage`,
// `collect`, `audit --recover` and the library all come through here. Nothing is printed or
// written: the result holds the bytes of the output, and all that there is to say about it.

#ifndef PROFVET_OPS_MERGE_H_
#define PROFVET_OPS_MERGE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/diagnosis.h"
#include "base/pattern.h"
#include "instr/merge/encode.h"
#include "instr/salvage/loss.h"
#include "instr/salvage/survey.h"
#include "ops/failure_mode.h"
#include "os/input_list.h"

namespace profvet::correlate {
class Correlator;
}

namespace profvet::ops {

// How to deal with bad inputs.
struct MergePolicy {
  FailureMode failure_mode = FailureMode::kAny;
  bool salvage = false;    // Merge what can be proved of a damaged input.
  bool strict = false;     // An input with an error, unless it is salvaged, is invalid.
  double most_loss = 100;  // With `salvage`: the percentage of the counts that may be lost.
  bool guess_unknown_loss = false;  // See Loss::Within.

  bool examines() const { return salvage || strict; }
};

// What of the sum goes into the output, and in which format.
struct OutputShape {
  merge::OutputFormat format;
  std::optional<Pattern> wanted, unwanted;  // Names of functions.
  bool sparse = false;
  bool keep_vtable_names = false;
};

// Inputs that the caller has examined or made itself. They are not examined again, and they are
// never left out: whatever the policy, the merge fails if one of them is invalid or empty.
struct TrustedInputs {
  std::vector<merge::Input> inputs;
  // The result lists them all as one input, its first, under this name and with this detail.
  std::string name;
  std::string detail;
};

struct MergeRequest {
  std::vector<merge::Input> inputs;  // Files, or their bytes in memory.
  // From listing the inputs' folders. What an unreadable one holds is a loss of unknown size.
  std::vector<Finding> folder_warnings;
  TrustedInputs trusted;
  salvage::Loss known_loss;  // What the trusted inputs hold, and what was lost before this merge.
  MergePolicy policy;
  // These lend records and names to damaged inputs, but no counts. See SurveyOptions.
  std::vector<std::string> binaries, siblings;
  std::shared_ptr<const correlate::Correlator> correlator;  // If there are correlated profiles.
  // Salvaged records wait in memory for their turn, up to this much. Beyond it, a damaged input is
  // examined once more when its turn comes.
  uint64_t most_kept_bytes = uint64_t{256} << 20;
  merge::Options options;  // `on_input_done` is also called for each input that is examined.
  // If set, changes the sum before the output's filters apply: see merge::Remapping and Supplement.
  std::function<void(instr::Profile& sum, Findings& findings)> adjust;
  OutputShape output;
  // For a caller that only writes the output: an indexed one then comes as MergeResult::writer.
  bool streamed = false;
};

// The values of options that the program and the library share. An empty filter is none.
Result<double> ParsePercent(absl::string_view option, absl::string_view percent);
Result<double> ParseMostLoss(absl::string_view percent);
Result<std::optional<Pattern>> ParseNameFilter(const std::string& text);
Result<uint32_t> IndexedVersionOfRelease(uint64_t llvm);

// Empty if `correlator` is null.
salvage::SegmentRestorer RestorerOf(const std::shared_ptr<const correlate::Correlator>& correlator);

std::vector<merge::Input> InputsAt(const std::vector<WeightedInput>& files);

// A salvaged input counts as merged, or as empty if nothing was left of it.
struct InputResult : merge::InputOutcome {
  std::string path;
  uint64_t weight = 1;
};

struct MergeResult {
  // Absent if the merge failed: then `failure` says why, or else the invalid inputs do.
  std::optional<std::string> file;
  // Instead of `file` and `profile`, if the request was `streamed`.
  std::shared_ptr<const instr::IndexedWriter> writer;
  Status failure;

  // Empty if the job stopped for a reason that lies in no input, such as a shortage.
  std::vector<InputResult> inputs;
  InputTally tally;
  // If the inputs were examined: a file for each, and all findings but the errors of invalid ones.
  SalvageReport examined;
  salvage::Loss loss;
  Findings findings;       // About the sums, and what the output's format cannot hold.
  instr::Profile profile;  // What `file` encodes.

  // All of the findings above, but for `failure`.
  std::vector<Finding> AllFindings() const;
};

MergeResult Merge(const MergeRequest& request);

}  // namespace profvet::ops

#endif  // PROFVET_OPS_MERGE_H_

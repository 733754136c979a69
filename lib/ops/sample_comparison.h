// Holding sample profiles against the programs that they are to optimise.

#ifndef PROFVET_OPS_SAMPLE_COMPARISON_H_
#define PROFVET_OPS_SAMPLE_COMPARISON_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "ops/comparison.h"
#include "program/pseudo_probes.h"
#include "sample/io/profile.h"

namespace profvet::ops {

// A file draws a warning if a compiler would discard more than this. Profiles that are in daily use
// always lag a little behind the code.
inline constexpr double kUsualStalePercent = 10;

class SampleComparer {
 public:
  static Result<SampleComparer> Open(const std::vector<std::string>& binaries);

  // The programs' functions, in each spelling that a profile may have.
  const sample::Names& names() const { return names_; }

  void Add(const std::string& path, const sample::Profile& profile, Findings& findings);
  // Of all the profiles together. Nothing if they had no functions.
  std::optional<Comparison> Finish() const;

 private:
  struct Spelling {
    sample::Guid function = 0;  // Of the name that the compiler knows it by.
    uint32_t module = 0;
    bool drops_unique_suffix = false;
  };
  using Verdicts = std::map<std::pair<sample::Guid, Fit>, ComparedFunction>;

  SampleComparer() = default;

  Status AddProgram(const std::string& path);
  Fit FitOf(const sample::Traits& traits, sample::Guid function, uint64_t checksum,
            bool maybe_inlined) const;
  void Weigh(const sample::Profile& profile, sample::Guid function, const sample::Samples& samples,
             bool maybe_inlined, Verdicts& verdicts) const;
  std::optional<Finding> Explain(const ComparedFunction& function) const;

  std::vector<std::string> paths_;
  sample::Names names_;
  absl::flat_hash_map<sample::Guid, Spelling> spellings_;
  absl::flat_hash_map<sample::Guid, sample::Guid> unique_by_plain_name_;
  std::vector<std::unique_ptr<program::PseudoProbes>> probes_;
  bool lists_inlined_functions_ = true;

  Verdicts verdicts_;
  absl::flat_hash_set<sample::Guid> profiled_symbols_;  // From the profiles' symbol lists.
  bool any_without_probes_ = false;
};

}  // namespace profvet::ops

#endif  // PROFVET_OPS_SAMPLE_COMPARISON_H_

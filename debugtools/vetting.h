// The options by which a merge of instrumentation profiles checks, salvages and reports.

#ifndef PROFVET_DEBUGTOOLS_VETTING_H_
#define PROFVET_DEBUGTOOLS_VETTING_H_

#include "debugtools/merge_inputs.h"
#include "instr/check/vetted_merge.h"

namespace profvet {

inline constexpr Option kMaxLossOption{
    "max-loss", "PERCENT", "With --salvage: fail if more of the counts are or may be lost"};
inline constexpr Option kUnknownLossOption{
    "unknown-loss", "MODE", "Unreadable counts `fail` --max-loss (default) or get an `estimate`"};
inline constexpr Option kMergeReportOption =
    Writes({"report", "FILE", "Write the outcome as JSON, also if the merge fails"});

// `own`, followed by --salvage, --max-loss, --unknown-loss, --strict and --report.
std::vector<Option> WithVettingOptions(std::vector<Option> own);

struct Vetting {
  // `always` holds whatever the options say.
  static Result<Vetting> Parse(const Arguments& arguments, check::VetPolicy always = {});

  check::VetPolicy policy;
  double most_loss = 100;  // Percent.
  bool guess_unknown_loss = false;
};

// Checks the files and merges them as the policy says. If that is not active, it only merges, and
// the report and the loss stay empty.
Result<check::VettedMerge> VetAndMerge(const std::vector<WeightedInput>& files,
                                       const Vetting& vetting, merge::Options options);

// Prints the findings and the damaged files. Fails if too much, or everything, is lost.
Status ConcludeVetting(const check::VettedMerge& vetted, const Vetting& vetting);

// The document of --report. `failure` is why nothing was written, if there is one reason.
std::string MergeReport(const std::vector<WeightedInput>& files, const check::VettedMerge& vetted,
                        const std::optional<std::string>& output, const Status& failure);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_VETTING_H_

// The options by which a merge of instrumentation profiles checks, salvages and reports.

#ifndef PROFVET_DEBUGTOOLS_VETTING_H_
#define PROFVET_DEBUGTOOLS_VETTING_H_

#include "debugtools/merge_inputs.h"
#include "ops/merge.h"

namespace profvet {

inline constexpr Option kMaxLossOption{
    "max-loss", "PERCENT", "With --salvage: fail if more of the counts are or may be lost"};
inline constexpr Option kUnknownLossOption{
    "unknown-loss", "MODE", "Unreadable counts `fail` --max-loss (default) or get an `estimate`"};
inline constexpr Option kMergeReportOption =
    Writes({"report", "FILE", "Write the outcome as JSON, also if the merge fails"});

// `own`, followed by --salvage, --max-loss, --unknown-loss, --strict and --report.
std::vector<Option> WithVettingOptions(std::vector<Option> own);

// What the options above add to `policy`.
Result<ops::MergePolicy> ParseMergePolicy(const Arguments& arguments, ops::MergePolicy policy);

// Prints what the examination found, and after a salvage the damaged files and the loss.
void PrintExamination(const ops::MergeResult& result, const ops::MergePolicy& policy);

// The document of --report. `output` is given if it was written; `failure` is why not, if there is
// one reason.
std::string MergeReport(const ops::MergeResult& result, const std::optional<std::string>& output,
                        const Status& failure);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_VETTING_H_

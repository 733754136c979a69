// What the commands that stand in for llvm-profdata share, for instrumentation profiles.

#ifndef PROFVET_DEBUGTOOLS_STAND_IN_H_
#define PROFVET_DEBUGTOOLS_STAND_IN_H_

#include <vector>

#include "debugtools/options/options.h"
#include "instr/correlate/program.h"

namespace profvet {

inline constexpr absl::string_view kOnlyForSamples = "it applies only with --sample";
inline constexpr absl::string_view kOnlyForMemProf = "profvet does not read MemProf heap profiles";

inline constexpr Option kDebugInfoOption =
    Reads({"debug-info", "FILE", "The same for -profile-correlate=debug-info"});

// Options of llvm-profdata that are refused for one reason.
struct Refusal {
  absl::string_view reason;
  std::vector<absl::string_view> names;
};

std::vector<Option> WithRefusals(std::vector<Option> own, const std::vector<Refusal>& refusals);

// `own`, followed by --binary-file, --debug-info and their kin.
std::vector<Option> WithCorrelationOptions(std::vector<Option> own);

// The programs that those name.
Result<std::vector<correlate::Program>> CorrelatedPrograms(const Arguments& arguments);

// `finding` as an error: an empty file, of which a merge only warns, is one where it is the
// subject.
Finding AsFatal(Finding finding);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_STAND_IN_H_

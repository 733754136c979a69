// Holding a whole list of findings against the one that a generator expects.

#ifndef PROFVET_FUZZ_SAMPLE_EXPECTED_FINDINGS_H_
#define PROFVET_FUZZ_SAMPLE_EXPECTED_FINDINGS_H_

#include "absl/strings/str_cat.h"
#include "fuzz/generate/outcome.h"
#include "fuzz/harness/target.h"
#include "fuzz/sample/plain.h"

namespace profvet::fuzz {

// Each finding must hold its part of "DESCRIPTION [RULE] SEVERITY: REMEDY CAUSE".
inline void RequireFindings(const std::vector<Finding>& findings,
                            const std::vector<std::string>& parts, absl::string_view property) {
  std::string text;
  for (const Finding& it : findings) {
    absl::StrAppend(&text, Describe(it), " ", SeverityName(it.severity), ": ", it.Remedy(), " ",
                    it.Cause(), "\n");
  }
  RequireLines(text, parts, property);
}

inline void RequireRefusal(const Status& status, const std::string& part) {
  RequireFindings(FindingsOf(status), {part}, "a refusal has its place, its cause and its remedy");
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_SAMPLE_EXPECTED_FINDINGS_H_

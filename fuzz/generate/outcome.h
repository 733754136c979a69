// What must hold whenever bytes are read as an instrumentation profile.

#ifndef PROFVET_FUZZ_GENERATE_OUTCOME_H_
#define PROFVET_FUZZ_GENERATE_OUTCOME_H_

#include "base/bytes.h"
#include "base/status.h"
#include "instr/io/profile.h"

namespace profvet::fuzz {

// A refusal names a rule and a place in the file. A profile keeps the model's promises.
void RequireSoundOutcome(Bytes file, const Result<instr::Profile>& outcome);

// Compares every field. Of its own cause and remedy, an expected finding need give only a phrase.
void RequireSameFindings(std::vector<Finding> ours, const std::vector<Finding>& expected,
                         absl::string_view property);

// None, or the one of a failure.
std::vector<Finding> FindingsOf(const Status& status);

// A finding to expect, with the fields that its constructor lacks.
struct FindingDetails {
  std::string file, function, cause, remedy;
  std::optional<uint64_t> offset, line;
  std::optional<Severity> severity;
};
Finding Expected(const Rule& rule, std::string message, const FindingDetails& details = {});

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_GENERATE_OUTCOME_H_

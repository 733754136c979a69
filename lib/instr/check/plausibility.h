// Counters that are valid numbers, but most likely no counts.

#ifndef PROFVET_INSTR_CHECK_PLAUSIBILITY_H_
#define PROFVET_INSTR_CHECK_PLAUSIBILITY_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/finding.h"
#include "format/raw.h"

namespace profvet::check {

// Nothing smaller is ever suspected.
inline constexpr uint64_t kLeastSuspectCount = uint64_t{1} << 31;

struct Suspicion {
  size_t index;  // Into the counters given.
  uint64_t value;
  const Rule* rule;
  std::string evidence;  // "lies where Linux maps stacks and shared libraries"
};

// Give all the 8-byte counters of one program or profile at once: a large count is believed if the
// others lead up to it. Those below kLeastSuspectCount may be left out. In order of index.
std::vector<Suspicion> FindImplausibleCounters(absl::Span<const uint64_t> counters);

// `counter` is the counter's number within its function. The caller adds function and place.
Finding ToFinding(const Suspicion& suspicion, size_t counter);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_PLAUSIBILITY_H_

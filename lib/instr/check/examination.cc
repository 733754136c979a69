#include "instr/check/examination.h"

#include <algorithm>

namespace profvet::check {

void Retention::Mention(std::string detail) {
  constexpr size_t kMostDetails = 8;
  if (details.size() < kMostDetails && std::ranges::count(details, detail) == 0) {
    details.push_back(std::move(detail));
  }
}

void Retention::ChargeSuspects(size_t suspects, size_t counters, uint64_t largest_believed) {
  if (suspects == 0) return;
  // A suspect is estimated from the other counters only if those are the majority and not all zero.
  if (suspects * 2 > counters || largest_believed == 0) {
    counts_unknown = true;
  } else {
    counts_estimated += static_cast<double>(suspects) * static_cast<double>(largest_believed);
  }
}

bool HasError(const Findings& findings) { return findings.Count(Severity::kError) > 0; }

Finding About(absl::string_view function, Finding finding) {
  finding.function = std::string(function);
  return finding;
}

Extent ZeroRunAt(Bytes file, uint64_t offset) {
  if (offset >= file.size() || file[offset] != '\0') return {offset, 0};
  const uint64_t start = file.find_last_not_of('\0', offset) + 1;  // npos + 1 is 0.
  return {start, std::min(file.find_first_not_of('\0', offset), file.size()) - start};
}

}  // namespace profvet::check

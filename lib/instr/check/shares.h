// Reading one function's counters out of many instrumentation profiles.

#ifndef PROFVET_INSTR_CHECK_SHARES_H_
#define PROFVET_INSTR_CHECK_SHARES_H_

#include "base/diagnosis.h"
#include "instr/check/examined_layout.h"

namespace profvet::check {

// Demangling every name of every file would take most of the time, so this remembers which names
// match. Thread-safe.
class ShareReader {
 public:
  explicit ShareReader(FunctionQuery query) : query_(std::move(query)) {}

  // Implausible counters are included: they are what blame is for.
  Result<std::vector<Share>> Read(Bytes file);

 private:
  bool Matches(absl::string_view name, uint64_t ref, uint64_t hash);
  std::vector<size_t> MatchingRecords(const std::shared_ptr<const ExaminedLayout>& layout);

  const FunctionQuery query_;
  LayoutCache cache_;
  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, bool> name_matches_;
  absl::flat_hash_map<std::shared_ptr<const ExaminedLayout>, std::vector<size_t>> records_;
};

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_SHARES_H_

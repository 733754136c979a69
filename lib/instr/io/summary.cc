#include "instr/io/summary.h"

#include <algorithm>

namespace profvet::instr {

void SummaryBuilder::Add(absl::Span<const uint64_t> counters) {
  if (counters[0] > kLargestCount) return;
  ++summary_.num_records;
  for (size_t i = 0; i < counters.size(); ++i) {
    uint64_t& largest = i == 0 ? summary_.max_first_counter : summary_.max_inner_counter;
    largest = std::max(largest, counters[i]);
    histogram_.Add(counters[i]);
  }
}

Summary SummaryBuilder::Finish(absl::Span<const uint64_t> cutoffs) {
  summary_.num_counters = histogram_.size();
  summary_.total = histogram_.total();
  summary_.max_counter = std::max(summary_.max_first_counter, summary_.max_inner_counter);
  summary_.cutoffs = histogram_.Entries(cutoffs);
  return summary_;
}

Summary Summarize(const Profile& profile, bool context_sensitive) {
  SummaryBuilder builder;
  for (const Record& record : profile.records) {
    if (record.IsContextSensitive() == context_sensitive) builder.Add(record);
  }
  return builder.Finish();
}

}  // namespace profvet::instr

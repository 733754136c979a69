#include "instr/io/summary.h"

#include <algorithm>
#include "base/prefetch.h"

namespace profvet::instr {

void SummaryBuilder::Add(const Record& record) {
  if (record.IsPseudo()) return;
  ++summary_.num_records;
  for (size_t i = 0; i < record.counters.size(); ++i) {
    uint64_t& largest = i == 0 ? summary_.max_first_counter : summary_.max_inner_counter;
    largest = std::max(largest, record.counters[i]);
    histogram_.Add(record.counters[i]);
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
    // Each record's counters are an allocation of their own.
    if (&profile.records.back() - &record >= 8) Prefetch((&record + 8)->counters.data());
    if (record.IsContextSensitive() == context_sensitive) builder.Add(record);
  }
  return builder.Finish();
}

}  // namespace profvet::instr

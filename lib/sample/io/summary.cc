#include "sample/io/summary.h"

#include <algorithm>

#include "base/saturating.h"
#include "sample/io/record_sum.h"

namespace profvet::sample {
namespace {

void TallyLines(const Samples& samples, Summary& summary, CountHistogram& histogram) {
  for (const Line& line : samples.lines) {
    histogram.Add(line.count);
    summary.largest_count = std::max(summary.largest_count, line.count);
  }
  for (const Inlinee& inlinee : samples.inlinees) {
    // This inlinee was also copied into its function's own profile, and is counted there.
    if ((inlinee.samples.attributes & kDuplicatedIntoBase) != 0) continue;
    TallyLines(inlinee.samples, summary, histogram);
  }
}

Summary SummarizeFunctions(const std::vector<Record>& functions) {
  Summary summary{.functions = functions.size()};
  CountHistogram histogram;
  for (const Record& record : functions) {
    summary.largest_head = std::max(summary.largest_head, record.samples.head);
    TallyLines(record.samples, summary, histogram);
  }
  summary.total = histogram.total();
  summary.counts = histogram.size();
  summary.cutoffs = histogram.Entries();
  return summary;
}

}  // namespace

uint64_t Summary::Threshold(uint64_t cutoff) const {
  for (const CutoffEntry& entry : cutoffs) {
    if (entry.cutoff >= cutoff) return entry.min_count;
  }
  return 0;
}

LineStatistics StatisticsOf(const Samples& samples, uint64_t hot_threshold) {
  LineStatistics statistics;
  Walk(samples, [&](const Samples& part) {
    for (const Line& line : part.lines) {
      statistics.sum = SaturatingAdd(statistics.sum, line.count);
      statistics.largest = std::max(statistics.largest, line.count);
      statistics.hot += line.count >= hot_threshold;
    }
  });
  return statistics;
}

Summary Summarize(const Profile& profile) {
  if (!profile.traits.contexts) return SummarizeFunctions(profile.records);
  Conflicts unreported;  // Nothing is dropped from the profile itself.
  return SummarizeFunctions(SumByFunction(profile.records, unreported));
}

}  // namespace profvet::sample

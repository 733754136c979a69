#include "instr/check/decoded_records.h"

#include <algorithm>

#include "instr/check/plausibility.h"

namespace profvet::check {

void SiftRecords(instr::Profile& profile, const std::vector<uint64_t>& offsets,
                 Examination& result) {
  std::vector<instr::Record>& records = profile.records;
  std::vector<uint64_t> large;
  std::vector<std::pair<size_t, size_t>> places;
  size_t counters = 0;
  for (size_t i = 0; i < records.size(); ++i) {
    counters += records[i].counters.size();
    for (size_t j = 0; j < records[i].counters.size() && !records[i].IsPseudo(); ++j) {
      if (records[i].counters[j] < kLeastSuspectCount) continue;
      large.push_back(records[i].counters[j]);
      places.emplace_back(i, j);
    }
  }
  const std::vector<Suspicion> suspects = FindImplausibleCounters(large);
  std::vector<bool> dropped(records.size());
  for (const Suspicion& suspect : suspects) {
    const auto [record, counter] = places[suspect.index];
    Finding finding = ToFinding(suspect, counter);
    if (!offsets.empty()) finding.offset = offsets[record] + 8 * counter;
    const bool listed = result.findings.Count(*suspect.rule) <= kFindingsPerFileAndRule;
    result.findings.Add(About(listed ? records[record].name.text() : "", std::move(finding)));
    dropped[record] = true;
    records[record].counters[counter] = 0;
  }

  Retention& retention = result.retention;
  uint64_t largest = 0;
  std::vector<instr::Record> kept;
  kept.reserve(records.size());
  for (size_t i = 0; i < records.size(); ++i) {
    const bool pseudo = !dropped[i] && records[i].IsPseudo();
    for (const uint64_t count : records[i].counters) {
      (dropped[i] ? retention.counts_lost : retention.counts_kept) +=
          static_cast<double>(pseudo ? 1 : count);
      if (!pseudo) largest = std::max(largest, count);
    }
    if (!dropped[i]) kept.push_back(std::move(records[i]));
  }
  retention.records_kept += kept.size();
  retention.records_lost += records.size() - kept.size();
  retention.ChargeSuspects(suspects.size(), counters, largest);
  if (!suspects.empty()) retention.Mention("functions with implausible counters dropped");
  result.needs_salvage = !suspects.empty() || HasError(result.findings);
  result.flags.push_back(profile.flags);
  records = std::move(kept);
}

}  // namespace profvet::check

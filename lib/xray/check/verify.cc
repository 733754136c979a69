#include "xray/check/verify.h"

#include "absl/container/flat_hash_set.h"
#include "xray/io/reader.h"
#include "xray/io/rules.h"

namespace profvet::xray {

uint64_t Verify(const Log& log, FunctionNames& names, Findings& findings) {
  uint64_t events = 0;
  absl::flat_hash_set<uint32_t> functions;
  for (const Thread& thread : log.threads) {
    ThreadReader reader(log, thread, findings);
    for (auto batch = reader.Next(); !batch.empty(); batch = reader.Next()) {
      for (const Record& record : batch) {
        events += IsEvent(record.kind) ? 1 : 0;
        if (names.has_map() && IsFunction(record.kind)) functions.insert(record.id);
      }
    }
  }
  for (const uint32_t function : functions) names.Name(function);
  if (events == 0) ReportEmpty(log, findings);
  return events;
}

void ReportEmpty(const Log& log, Findings& findings) {
  if (findings.Count(Severity::kError) > 0) return;
  findings.Add(log.Locate({kEmptyLog, "the log has no events"}));
}

}  // namespace profvet::xray

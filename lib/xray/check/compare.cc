#include "xray/check/compare.h"

#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "xray/io/events.h"

namespace profvet::xray {

Status CompareCallCounts(const std::string& left, const std::string& right, DifferenceSink sink) {
  std::map<uint32_t, std::array<uint64_t, 2>> calls;
  for (const int side : {0, 1}) {
    Findings findings;
    ASSIGN_OR_RETURN(const Log log, OpenLog(side == 0 ? left : right, findings));
    ForEachEvent(log, EventOrder::kByThread, findings, [&](const Event& event) {
      if (IsEntry(event.kind)) ++calls[event.id][side];
    });
    for (const Finding& finding : findings.list()) {
      if (finding.severity == Severity::kError) return finding;
    }
  }
  for (const auto& [function, counts] : calls) {
    if (counts[0] == counts[1]) continue;
    sink({absl::StrCat("#", function), "calls", absl::StrCat(counts[0]), absl::StrCat(counts[1])});
  }
  return {};
}

}  // namespace profvet::xray

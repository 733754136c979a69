#include "tests/toolchain/audit/audited.h"

#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "audit/report/audit.h"
#include "audit/report/event_log.h"
#include "base/json.h"
#include "instr/io/read.h"
#include "tests/support/results.h"

namespace profvet::audit {

std::string AuditedTest::Findings(const std::string& script, int command_status) {
  outcome_ = workspace_.Run(script);
  if (!workspace_.Exists("report")) return "no report: " + outcome_.err;
  std::map<Pid, size_t> birth = {{0, 0}};
  Audit replay({});
  Must(ReadEventLog(workspace_.Path("log"), [&](const Event& event) {
    birth.emplace(event.pid, birth.size());
    replay.Add(event);
  }));
  const bool faulty = replay.Finish().verdict == Verdict::kFaulty;
  EXPECT_EQ(outcome_.status, faulty ? 1 : command_status) << outcome_;

  const Json report = Json::parse(workspace_.Read("report"));
  EXPECT_EQ(report["verdict"] == "faulty", faulty);
  std::set<std::string> found;
  for (const Json& finding : report["findings"]) {
    if (finding["severity"] == "note") continue;
    found.insert(absl::StrCat(finding["severity"] == "warning" ? "warning:" : "",
                              finding["rule"].get<std::string>(), ":",
                              birth.at(finding.value("pid", Pid{0}))));
  }
  return found.empty() ? "-" : absl::StrJoin(found, " ");
}

int64_t AuditedTest::Recovered(const std::string& part) const {
  const instr::Profile profile = Must(instr::ReadProfileFile(workspace_.Path("recovered")));
  for (const instr::Record& record : profile.records) {
    if (absl::EndsWith(record.name.text(), part)) return static_cast<int64_t>(record.counters[0]);
  }
  return -1;
}

}  // namespace profvet::audit

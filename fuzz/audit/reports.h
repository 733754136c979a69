// The audit's reports, made in this process, and what must hold between their parts.

#ifndef PROFVET_FUZZ_AUDIT_REPORTS_H_
#define PROFVET_FUZZ_AUDIT_REPORTS_H_

#include <string>
#include <vector>

#include "audit/report/audit.h"
#include "base/json.h"

namespace profvet::fuzz {

struct AuditReports {
  audit::AuditResult result;
  std::string recovered;
  Json json;
  std::string text;
};

// As `audit --from-log --recover` makes them. `options.show_healthy` stands for --all.
Result<AuditReports> ReportOn(const std::vector<audit::Event>& events, audit::AuditOptions options);

// What the text must say before its findings, going by the JSON report.
std::string ExpectedCost(const Json& json, bool all);
std::string ExpectedTree(const Json& json, const std::vector<audit::ProcessAccount>& shown);

// Empty if the JSON adds up and the text says the same; otherwise what is wrong.
std::string ReportMistake(const Json& json, const std::string& text, bool all);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_AUDIT_REPORTS_H_

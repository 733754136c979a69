// The ledger, for people and for programs.

#ifndef PROFVET_AUDIT_REPORT_REPORT_H_
#define PROFVET_AUDIT_REPORT_REPORT_H_

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "audit/report/audit.h"
#include "base/status.h"

namespace profvet::audit {

// All three are safe for a terminal, and end in a newline unless empty. `tally` is like "2 errors".
// The lost lines, and the largest sites or else `all`.
std::string CostOfLosses(const AuditResult& result, bool all);
std::string ProcessTree(const AuditResult& result);
std::string VerdictLine(const AuditResult& result, absl::string_view tally);

// One for each site, and a few of each other kind, worst first. Their messages already name the
// function and the file. Faults that were allowed, or concern mere branches, are left out unless
// `all`.
std::vector<Finding> FindingsForPeople(const AuditResult& result, bool all);

// The accounts of finished processes wait in a temporary file, so they take no memory.
class JsonReport {
 public:
  static Result<JsonReport> Create();

  void Add(const ProcessAccount& account);
  // `status` is the command's, if one was run.
  Status Write(const AuditResult& result, std::optional<int> status,
               absl::FunctionRef<Status(Bytes)> out) const;

 private:
  std::shared_ptr<FILE> spool_;
  bool empty_ = true;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_REPORT_REPORT_H_

// The profile that a run should have left.

#ifndef PROFVET_AUDIT_REPORT_RECOVER_H_
#define PROFVET_AUDIT_REPORT_RECOVER_H_

#include <string>

#include "audit/report/audit.h"
#include "base/status.h"

namespace profvet::audit {

// An indexed profile with every count that was earned, once. Value sites are there but empty.
// What has to be left out is added to `result`, whose verdict is then no longer clean.
Result<std::string> RecoverProfile(AuditResult& result);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_REPORT_RECOVER_H_

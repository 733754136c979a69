// The profile that a run should have left.

#ifndef PROFVET_AUDIT_REPORT_RECOVER_H_
#define PROFVET_AUDIT_REPORT_RECOVER_H_

#include <string>
#include <vector>

#include "audit/ledger/ledger.h"
#include "base/status.h"

namespace profvet::audit {

// An indexed profile with every count that was earned, once. Value sites are there but empty.
// `findings` is told what had to be left out.
Result<std::string> RecoverProfile(const std::vector<BinaryAccount>& binaries, Findings& findings);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_REPORT_RECOVER_H_

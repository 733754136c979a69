// Running real programs under the audit, and summing up its answer in a line.

#ifndef PROFVET_TESTS_TOOLCHAIN_AUDIT_AUDITED_H_
#define PROFVET_TESTS_TOOLCHAIN_AUDIT_AUDITED_H_

#include <gtest/gtest.h>

#include <string>

#include "tests/support/workspace.h"

namespace profvet::audit {

// Put it before a command.
inline constexpr char kAudit[] = "profvet audit --report report --log log --recover recovered --";

class AuditedTest : public testing::Test {
 protected:
  // Runs a script that uses kAudit once. Gives the errors and warnings as
  // corpus/scenarios/audit.tsv spells them, and checks that the exit status and `--from-log` agree.
  std::string Findings(const std::string& script, int command_status = 0);

  // The first counter of the function whose name ends in `part`, in the recovered profile; -1 if
  // none.
  int64_t Recovered(const std::string& part = "work") const;

  Workspace workspace_;
  Outcome outcome_;
};

}  // namespace profvet::audit

#endif  // PROFVET_TESTS_TOOLCHAIN_AUDIT_AUDITED_H_

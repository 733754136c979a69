// A writer that is killed while it appends has torn the file only if LLVM cannot read it.

#include <gmock/gmock.h>

#include <csignal>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/toolchain/audit/audited.h"

namespace profvet::audit {
namespace {

using testing::HasSubstr;
using testing::Not;

class AppendsTest : public AuditedTest {
 protected:
  void SetUp() override {
    workspace_.Must(
        "clang-22 -fprofile-instr-generate -Wl,--wrap=fwrite,--wrap=fclose "
        "$SOURCE/tests/toolchain/audit/appends.c -o appends");
  }

  std::string Try(const std::string& argument) {
    return Findings(absl::StrCat("rm -f p.profraw\nLLVM_PROFILE_FILE=p.profraw ", kAudit,
                                 " ./appends ", argument),
                    128 + SIGKILL);
  }

  Outcome Show() { return workspace_.Run("llvm-profdata-22 show --function=work p.profraw"); }
};

TEST_F(AppendsTest, AKillAfterEachPieceIsJudgedByWhatReachedTheFile) {
  std::set<bool> seen;
  for (int calls = 1; calls < 16; ++calls) {
    const std::string findings = Try(std::to_string(calls));
    const bool is_torn = Show().status != 0;
    seen.insert(is_torn);
    EXPECT_EQ(absl::StrContains(findings, "torn-write"), is_torn) << calls << ": " << outcome_;
    EXPECT_EQ(Recovered(), 1);
  }
  EXPECT_EQ(seen.size(), 2);
}

TEST_F(AppendsTest, ALaterWritersUnfinishedProfileIsNotHeldAgainstTheKilledOne) {
  EXPECT_THAT(Try("rival"), Not(HasSubstr("torn-write"))) << outcome_;
  const Outcome shown = Show();
  EXPECT_EQ(shown.status, 0) << shown;
  EXPECT_EQ(Recovered(), 2);
}

}  // namespace
}  // namespace profvet::audit

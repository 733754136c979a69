// The limits and signals that a parent hands to profvet. Limits on memory cannot be tested under a
// sanitizer, and are in tests/toolchain/resources.

#include <gmock/gmock.h>

#include <string>

#include "tests/support/workspace.h"

namespace profvet {
namespace {

using ::testing::HasSubstr;

class Limits : public testing::Test {
 protected:
  Limits() {
    space_.Must("for i in $(seq 9000); do printf 'function%d\\n1\\n1\\n1\\n\\n' $i; done >large");
  }

  Workspace space_;
};

TEST_F(Limits, ALimitOnFileSizeIsAFindingAndLeavesNoOutput) {
  const Outcome outcome = space_.Run("prlimit --fsize=4096 profvet merge large -o out");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("out: cannot write: File too large"));
  EXPECT_EQ(space_.Must("ls -A"), "large\n");
}

TEST_F(Limits, AReaderOfStandardOutputMayLeaveEarly) {
  const Outcome outcome =
      space_.Run("env --default-signal=PIPE profvet merge --text large | head -c1 >/dev/null");
  EXPECT_EQ(outcome.status, 141);
  EXPECT_EQ(outcome.err, "");
}

TEST_F(Limits, AnyOtherBrokenPipeIsAFinding) {
  const Outcome outcome = space_.Run("profvet merge large -o >(head -c1 >/dev/null)");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("cannot write: Broken pipe"));
}

// Of the signals, this compares the first 32. glibc takes the next for itself when a thread starts.
TEST_F(Limits, AWatchedCommandInheritsWhatProfvetInherited) {
  space_.Write("state", R"(
    ulimit -Sn >$1
    for fd in 0 1 2; do if [ -e /proc/$$/fd/$fd ]; then echo open $fd >>$1; fi; done
    exec sed -nE 's/^(SigBlk|SigIgn).*(.{8})$/\1 \2/p' /proc/self/status >>$1)");
  space_.Must(R"(
    ulimit -Sn 200
    trap '' HUP
    bash state alone <&- 2>&-
    profvet audit -- bash state audited <&- 2>&- || true
    profvet collect -o out -- bash state collected <&- 2>&- || true)");
  EXPECT_THAT(space_.Read("alone"), testing::StartsWith("200\nopen 1\nSigBlk"));
  EXPECT_EQ(space_.Read("audited"), space_.Read("alone"));
  EXPECT_EQ(space_.Read("collected"), space_.Read("alone"));
}

}  // namespace
}  // namespace profvet

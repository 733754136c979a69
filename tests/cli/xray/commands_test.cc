#include <gmock/gmock.h>

#include "fuzz/xray/log_builder.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

using fuzz::FdrBuilder;
using testing::HasSubstr;

class XrayCommands : public testing::Test, public Workspace {
 protected:
  using Workspace::Run;

  XrayCommands() {
    FdrBuilder log;
    log.Buffer(7, 100).Enter(1).Enter(2).Exit(2, 30).Enter(2).Exit(2, 10).Exit(1);
    Write("good", FdrBuilder(log).Finish());
    log.OpenWithoutCpu(7, 200).Custom("lost").Buffer(7, 300).Enter(3).Exit(3);
    Write("bad", log.Finish());
  }

  void ExpectFailure(const std::string& script, int status, const std::string& message) const {
    const Outcome outcome = Run(script);
    EXPECT_EQ(outcome.status, status) << script << outcome;
    EXPECT_THAT(outcome.out + outcome.err, HasSubstr(message)) << script;
  }
};

TEST_F(XrayCommands, CheckNamesBufferThreadAndOffset) {
  EXPECT_EQ(Must("profvet check good"), "checked 1 file: no findings\n");
  ExpectFailure(
      "profvet check good bad", 1,
      "bad: byte 224: buffer 1 of thread 7: CustomEvent comes before any NewCPUId record");
}

TEST_F(XrayCommands, ExplainAndDumpMarkTheDamageAndGoOn) {
  for (const std::string command : {"explain --all", "xray dump"}) {
    const Outcome outcome = Run("profvet " + command + " bad");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, testing::ContainsRegex("224 .*!! +unreadable bytes.*Exit (= )?#3"));
  }
  EXPECT_EQ(Must("profvet explain --function 2 good | grep -c '#'"), "4\n");
}

TEST_F(XrayCommands, SalvageKeepsTheOtherBuffers) {
  EXPECT_THAT(Must("profvet salvage -o out bad"), HasSubstr("recovered 8 events"));
  EXPECT_EQ(Must("profvet check out"), "checked 1 file: no findings\n");
  ExpectFailure("profvet diff good out", 1, "#3");
}

TEST_F(XrayCommands, SalvageJoinsOnlyLogsOfOneFormat) {
  Write("other", FdrBuilder().Buffer(8, 5).Enter(1).Finish());
  Write("old", FdrBuilder(3).Buffer(8, 5).Enter(1).Finish());
  EXPECT_THAT(Must("profvet salvage -o out good other"), HasSubstr("recovered 7 events"));
  ExpectFailure("profvet salvage -o no good old", 2, "another format");
  ExpectFailure("profvet salvage -o no old good", 2, "Salvage it by itself.");
  ExpectFailure("head -c 50 good > cut; profvet salvage -o no cut", 1, "wrote nothing");
  EXPECT_FALSE(Exists("no"));
}

TEST_F(XrayCommands, SalvageNamesTheDamageButDoesNotAdviseItself) {
  ExpectFailure("profvet salvage -o out bad", 0, "[xray-missing-cpu-record]");
  const std::string said = Must("profvet salvage -o out \"$SOURCE\"/corpus/xray/*v1.ring 2>&1");
  EXPECT_THAT(said, HasSubstr("[xray-dropped-events]"));
  EXPECT_THAT(said, testing::Not(HasSubstr("[xray-unflushed-ring]")));
}

TEST_F(XrayCommands, SalvageGoesOnPastALogThatIsLost) {
  Must("head -c 20 good >cut");
  for (const std::string inputs : {"cut good", "good cut"}) {
    EXPECT_THAT(Run("profvet salvage -o out " + inputs).out, HasSubstr("recovered 6 events"));
    EXPECT_EQ(Must("profvet diff good out && rm out"), "");
  }
  ExpectFailure("profvet salvage -o /dev/full good", 2, "No space left");
}

TEST_F(XrayCommands, DiffRefusesDamageOnEitherSideButNotAWarning) {
  ExpectFailure("profvet diff good bad", 2, "[xray-missing-cpu-record]");
  ExpectFailure("profvet diff bad good", 2, "[xray-missing-cpu-record]");
  Write("padded", Read("good") + std::string(8, '\0'));
  EXPECT_EQ(Must("profvet diff good padded"), "");
}

TEST_F(XrayCommands, AccountSortsAndCuts) {
  EXPECT_EQ(
      Must("profvet xray account -s self -r dsc -p 1 good"),
      "  funcid       count     min     med     90p     99p     max     sum    self  function\n"
      "       2           2  10.0ns  30.0ns  30.0ns  30.0ns  30.0ns  40.0ns  40.0ns  #2\n");
  EXPECT_EQ(
      Must("cat good | profvet xray account --json - | jq -c '[.version, .functions[].self]'"),
      "[1,3,40]\n");
}

TEST_F(XrayCommands, DamageFailsAReportButDoesNotStopIt) {
  for (const std::string command : {"account", "stack", "convert", "convert -f yaml"}) {
    ExpectFailure("profvet xray " + command + " bad", 1, "#3");
    ExpectFailure("profvet xray " + command + " -k bad", 0, "[xray-missing-cpu-record]");
  }
}

TEST_F(XrayCommands, StackTakesLlvmFlags) {
  EXPECT_EQ(Must("profvet xray stack -all-stacks -stack-format=flame -aggregate-threads good"),
            "#1 3\n#1;#2 40\n");
  EXPECT_THAT(Must("profvet xray stack --per-thread-stacks good"),
              HasSubstr("Top stacks of thread 7 by self time"));
}

TEST_F(XrayCommands, AnEmptyLogIsSaidToBeEmpty) {
  ExpectFailure("head -c 32 good | profvet xray account -", 0, "[xray-empty-log]");
}

TEST_F(XrayCommands, MistakesGetAClearMessage) {
  ExpectFailure("profvet xray account", 2, "give one log");
  ExpectFailure("profvet xray account absent", 2, "absent: cannot open");
  ExpectFailure("profvet xray account /bin/sh", 2, "is not an XRay log");
  ExpectFailure("profvet xray account -m /bin/sh good", 2, "has no XRay instrumentation map");
  ExpectFailure("profvet xray convert -o ./good good", 2, "the output is one of the inputs");
  ExpectFailure("profvet xray convert -o /dev/full good", 2, "No space left");
  ExpectFailure("script -qec 'profvet xray convert -f raw good' /dev/null", 2, "to a terminal");
}

// Both files come from one release's logger, and every later release must read them.
TEST_F(XrayCommands, StoredSamplesStayReadable) {
  for (const std::string sample : {"dropped-events.xray", "killed-v1.ring"}) {
    const std::string path = "\"$SOURCE\"/corpus/xray/" + sample;
    EXPECT_THAT(Must("profvet check " + path), HasSubstr("the logger dropped 1 event"));
    EXPECT_EQ(Must("profvet xray account --json " + path + " | jq '[.functions[].count] | add'"),
              "3\n");
  }
}

}  // namespace
}  // namespace profvet

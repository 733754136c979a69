#include "ops/trials.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::reduce {
namespace {

// Each candidate is a script, which says how the command ends.
TrialOptions ScriptTrials(std::optional<std::string> match = std::nullopt) {
  return {{"sh", "{}"}, "f", std::move(match), std::nullopt, std::chrono::hours(1)};
}

TEST(TrialsTest, ACommandMustFailTwiceInTheWayThatIsAskedFor) {
  const std::tuple<std::string, std::optional<std::string>, std::string> cases[] = {
      {"true", std::nullopt, "the command succeeds on the file"},
      {"true", "", "the command succeeds on the file"},
      {"echo Hello", "hello", "the command does not print 'hello'"},
      {"[ -e $0.ran ] && exit 4; : >$0.ran; exit 3", std::nullopt,
       "the command does not fail in the same way twice: first exit status 3, then exit status 4"}};
  for (const auto& [script, match, complaint] : cases) {
    const Status status = Trials(ScriptTrials(match)).Start(script);
    ASSERT_THAT(Complaint(status), testing::StartsWith(complaint));
    EXPECT_NE(status.finding().remedy, "");
  }
  EXPECT_EQ(Complaint(Trials(ScriptTrials("Hello")).Start("echo Hello")), "ok");
}

TEST(TrialsTest, NothingFailsOnceTheBudgetIsSpentOrTheCallerStops) {
  for (const bool stopped : {false, true}) {
    StopFlag stop = 0;
    TrialOptions options = ScriptTrials();
    options.stop = &stop;
    if (!stopped) options.budget = {};
    Trials trials(options);
    Must(trials.Start("false"));
    EXPECT_EQ(trials.over(), !stopped);
    stop = stopped ? 1 : 0;
    EXPECT_FALSE(trials.StillFails("false"));
    EXPECT_FALSE(trials.StillFails("exit 1"));
    EXPECT_EQ(trials.runs(), 2U);
  }
}

TEST(TrialsTest, ACandidateThatCannotBeWrittenEndsThemAndTheFolderGoes) {
  const Workspace space;
  const std::string note = space.Write("note", "");
  {
    Trials trials(ScriptTrials());
    Must(trials.Start("printf %s \"${0%/f}\" >'" + note + "'; false"));
    EXPECT_TRUE(trials.StillFails("rm \"$0\"; mkdir \"$0\"; false"));
    EXPECT_FALSE(trials.StillFails("false"));
    EXPECT_FALSE(trials.status().ok());
    EXPECT_TRUE(trials.over());
    EXPECT_TRUE(std::filesystem::exists(space.Read("note")));
  }
  EXPECT_FALSE(std::filesystem::exists(space.Read("note")));
}

TEST(TrialsTest, TheSymptomIsTheEndingAndTheFirstComplaint) {
  using enum Ending::Kind;
  const std::pair<Ending, std::string> cases[] = {
      {{kTimedOut}, "a timeout"},
      {{kSignalled, 11, "noise"}, "signal 11"},
      {{kExited, 1, "", "\n 1st 0x1f a_1\nsecond"}, "exit status 1 and 'N N a_1'"},
      {{kExited, 1, "error: out", "noise\nFatal: err"}, "exit status 1 and 'Fatal: err'"}};
  for (const auto& [ending, text] : cases) {
    const Symptom symptom(ending, std::nullopt);
    EXPECT_EQ(symptom.Describe(), text);
    EXPECT_TRUE(symptom.Matches(ending));
    EXPECT_FALSE(symptom.Matches({kInterrupted, ending.code, ending.out, ending.err}));
  }
}

}  // namespace
}  // namespace profvet::reduce

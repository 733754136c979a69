#include "audit/report/event_log.h"

#include <gmock/gmock.h>

#include "fuzz/audit/simulation.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::audit {
namespace {

using testing::HasSubstr;

constexpr char kForkLine[] = R"({"version":1,"event":"fork","pid":7,"parent":6})";

class EventLogTest : public testing::Test {
 protected:
  std::string Read(const std::string& text) {
    return Complaint(ReadEventLog(workspace_.Write("log", text),
                                  [&](const Event& event) { events_.push_back(event); }));
  }

  Workspace workspace_;
  std::vector<Event> events_;
  const Event fork_{events::Fork{.parent = 6}, 7};
};

TEST_F(EventLogTest, EventsComeBackAsTheyWereWritten) {
  std::vector<Event> written = {
      {events::Write{.path = "/a \"b\"\n", .before = Counts(), .after = Counts{{3, UINT64_MAX}}}}};
  written.push_back({events::Start{"./a", "a test", {{9, 7}, {3, 1}}}});
  for (uint64_t seed = 0; seed < 10; ++seed) {
    fuzz::Random random(seed);
    for (const Event& event : fuzz::SimulateRun(random).events) written.push_back(event);
  }
  EventLogWriter writer = Must(EventLogWriter::Create(workspace_.Path("written")));
  for (const Event& event : written) writer.Write(event);
  EXPECT_EQ(Read(workspace_.Read("written")), "ok");
  EXPECT_TRUE(events_ == written);
}

TEST_F(EventLogTest, AFailureToWriteNamesTheLog) {
  EventLogWriter writer = Must(EventLogWriter::Create("/dev/full"));
  writer.Write(fork_);
  EXPECT_EQ(Complaint(writer.status()),
            "/dev/full: cannot write: No space left on device [io-error]");
}

TEST_F(EventLogTest, TheStoredLogOfVersion1IsWrittenAgainByteForByte) {
  const std::string stored = workspace_.Must("cat $SOURCE/corpus/logs/version-1.jsonl");
  ASSERT_EQ(Read(stored), "ok");
  std::string again;
  for (const Event& event : events_) again += EncodeEvent(event);
  EXPECT_EQ(again, stored);
}

TEST_F(EventLogTest, TakesALogAsAnEditorSavesIt) {
  EXPECT_EQ(Read(std::string("\xef\xbb\xbf") + kForkLine + "  \r\n\r\n" + kForkLine), "ok");
  EXPECT_TRUE(events_ == std::vector({fork_, fork_}));
}

TEST_F(EventLogTest, IgnoresEventsAndFieldsOfLaterReleases) {
  EXPECT_EQ(Read(R"({"version":1,"event":"novel","pid":"any"})"
                 "\n"
                 R"({"version":1,"event":"fork","pid":7,"parent":6,"x":[[[[[{}]]]]]})"),
            "ok");
  EXPECT_TRUE(events_ == std::vector({fork_}));
}

TEST_F(EventLogTest, ACutLineIsUnobservedAndTheNextOneIsKept) {
  EXPECT_EQ(
      Read(std::string(R"({"version":1,"event":"open","memory":[[1,)") + kForkLine + "\n{\"ver"),
      "ok");
  ASSERT_EQ(events_.size(), 3);
  EXPECT_EQ(std::get<events::Unobserved>(events_[0].payload).reason,
            "line 1 of the log was cut short");
  EXPECT_TRUE(events_[1] == fork_);
  EXPECT_EQ(events_[2].kind(), EventKind::kUnobserved);
}

TEST_F(EventLogTest, RefusalsNameTheLineAndTheCause) {
  const std::string first = std::string(kForkLine) + "\n";
  EXPECT_THAT(Read(first + "hello"), HasSubstr("log: line 2: expected a JSON object"));
  EXPECT_THAT(Read(first + R"({"version":2,"event":"fork"})"), HasSubstr("has version 2"));
  EXPECT_THAT(Read(first + R"({"version":1,"event":"fork","pid":-1})"), HasSubstr("\"pid\""));
  EXPECT_THAT(Read(first + R"({"version":1,"event":"open","memory":[[2,1],[1,1]]})"),
              HasSubstr("\"memory\""));
  EXPECT_THAT(Read(first + R"({"version":1,"event":"end","stack":[[1]]})"), HasSubstr("\"stack\""));
  EXPECT_THAT(Read(first + R"({"version":1,"event":"write","effect":"x"})"),
              HasSubstr("\"effect\""));
  EXPECT_THAT(Read(std::string("\xff\xfe{\0", 4)), HasSubstr("UTF-16"));
  EXPECT_THAT(Read(std::string(100000, '[')), HasSubstr("line 1: expected a JSON object"));
}

TEST_F(EventLogTest, TheStoredLogOfVersion1IsJudgedWithoutItsProgram) {
  const Outcome outcome =
      workspace_.Run("profvet audit --from-log $SOURCE/corpus/logs/version-1.jsonl");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("[doubled-by-fork]"));
  EXPECT_THAT(outcome.out, HasSubstr("counters: it called _exit [lost-to-exit]"));
}

}  // namespace
}  // namespace profvet::audit

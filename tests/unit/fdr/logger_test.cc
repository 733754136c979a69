#include <fcntl.h>
#include <gmock/gmock.h>

#include "fdr/options.h"
#include "fuzz/fdr/logger_driver.h"
#include "fuzz/xray/log_builder.h"
#include "fuzz/xray/plain_reader.h"
#include "os/input_file.h"
#include "tests/support/workspace.h"

namespace profvet::fdr {
namespace {

using fuzz::DecodeXrayLog;
using xray::Event;
using xray::Kind;

Event At(uint64_t tsc, Kind kind, uint32_t id = 1, uint32_t thread = 7) {
  return {
      .kind = kind, .id = id, .process = fuzz::FdrBuilder::kProcess, .thread = thread, .tsc = tsc};
}

class Logger : public testing::Test {
 protected:
  void Log(const std::vector<Event>& events) {
    for (const Event& event : events) driver_.Log(event);
  }

  void ExpectEvents(const std::vector<Event>& expected) {
    const fuzz::DecodedXrayLog decoded = DecodeXrayLog(driver_.Flush());
    EXPECT_EQ(fuzz::DescribeFindings(decoded.errors), "");
    EXPECT_EQ(fuzz::DescribeEvents(decoded.events), fuzz::DescribeEvents(expected));
  }

  fuzz::LoggerDriver driver_;
};

TEST_F(Logger, WritesEveryRecordByteForByteWithZeroPadding) {
  std::vector<Event> events = {At(10, Kind::kEntryWithArgument), At(13, Kind::kCustomEvent),
                               At(uint64_t{1} << 60, Kind::kTypedEvent, 0xabcd),
                               At(5, Kind::kTailExit)};
  events[0].arguments = {UINT64_MAX};
  events[1].data = events[2].data = "odd";
  events[3].cpu = 0x1234;
  driver_.Start(256, 1);
  Log(std::vector(200, At(0x7fffffff, Kind::kExit, 0xfffffff)));  // Dirties the buffer.
  driver_.EndThread(7);
  Log(events);
  std::string expected = fuzz::FdrBuilder(5, 256, '\0')
                             .Buffer(7, 10)
                             .Function(Kind::kEntryWithArgument, 1, 0)
                             .Argument(UINT64_MAX)
                             .Custom("odd", 3)
                             .TscWrap(uint64_t{1} << 60)
                             .Typed(0xabcd, "odd", 0)
                             .NewCpu(0x1234, 5)
                             .Function(Kind::kTailExit, 1, 0)
                             .Finish();
  const std::string log = driver_.Flush();
  expected.replace(65, 12, log, 65, 12);  // The wall time.
  EXPECT_EQ(log, expected);
}

TEST_F(Logger, EveryKindOfEventCanOpenABufferAtEveryFillLevel) {
  for (const Kind kind :
       {Kind::kEntry, Kind::kEntryWithArgument, Kind::kCustomEvent, Kind::kTypedEvent}) {
    for (uint64_t size = 128; size < 176; ++size) {
      std::vector<Event> events;
      for (uint64_t i = 0; i < 20; ++i) {
        Event& event = events.emplace_back(At(1000 + i, i % 3 == 0 ? Kind::kExit : kind, 0));
        if (HasPayload(event.kind)) event.data = "payload";
        if (event.kind == Kind::kEntryWithArgument) event.arguments = {i};
        event.cpu = i / 7;
      }
      driver_.Start(size, 20);
      Log(events);
      ExpectEvents(events);
    }
  }
}

TEST_F(Logger, ErasesShortCallsAndKeepsLaterTimesRight) {
  driver_.Start(4096, 1, 100);
  Log({At(0, Kind::kEntry, 1), At(500, Kind::kEntry, 2), At(510, Kind::kEntry, 3),
       At(520, Kind::kTailExit, 3), At(599, Kind::kExit, 2), At(600, Kind::kEntry, 4),
       At(700, Kind::kExit, 4), At(701, Kind::kExit, 1)});
  ExpectEvents({At(0, Kind::kEntry, 1), At(600, Kind::kEntry, 4), At(700, Kind::kExit, 4),
                At(701, Kind::kExit, 1)});
}

TEST_F(Logger, AWrappedRingKeepsTheNewestEvents) {
  std::vector<Event> events;
  events.reserve(100);
  for (uint32_t i = 0; i < 100; ++i) events.push_back(At(i, Kind::kEntry, i));
  driver_.Start(128, 3);  // Eight records each.
  Log(events);
  ExpectEvents({events.begin() + 80, events.end()});
}

TEST_F(Logger, CountsWhatItDrops) {
  driver_.Start(128, 1);
  Event large = At(2, Kind::kCustomEvent);
  large.data.resize(49);
  Log({At(1, Kind::kEntry), large, At(3, Kind::kEntry, 1 << 28), At(4, Kind::kEntry, 1, 8)});
  EXPECT_EQ(fuzz::DescribeFindings(DecodeXrayLog(driver_.Flush()).findings),
            "warning: the logger dropped 3 events [xray-dropped-events]\n");
}

TEST_F(Logger, ABufferOfAnOldGenerationIsNeverWrittenAgain) {
  driver_.Start(128, 1);
  Log({At(1, Kind::kEntry)});
  driver_.Start(128, 1);
  Log({At(2, Kind::kExit)});
  ExpectEvents({At(2, Kind::kExit)});
}

TEST_F(Logger, ItsRingFileIsAValidLogAfterEveryEvent) {
  const Workspace workspace;
  const std::string path =
      workspace.Write("ring", std::string(RingSettings{128, 2}.StorageSize(), '\0'));
  const Descriptor file(open(path.c_str(), O_RDWR));
  driver_.Start(128, 2, 0, file.get());
  for (uint32_t i = 0; i < 50; ++i) {
    Log({At(i, Kind::kEntry, i)});
    const fuzz::DecodedXrayLog decoded = DecodeXrayLog(workspace.Read("ring"));
    ASSERT_TRUE(decoded.errors.empty());
    ASSERT_EQ(decoded.events.back(), At(i, Kind::kEntry, i));
  }
}

TEST(LoggerModel, AgreesWithTheLogger) {
  size_t bytes = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    fuzz::Random random(seed);
    fuzz::RaceLoggerAgainstModel(random, [&](Bytes log) { bytes += log.size(); });
  }
  EXPECT_GT(bytes, 100'000U);
}

std::string OptionProblem(std::string_view text) {
  Options options;
  OptionError error = ParseOptions(text, options);
  if (error.problem == nullptr) error = CheckOptions(options);
  return error.problem == nullptr ? "ok" : std::string(error.setting) + " " + error.problem;
}

TEST(FdrOptions, TakeTheStockSyntax) {
  Options options;
  EXPECT_EQ(
      ParseOptions(" buffer_max=1:buffer_size='256',no_file_flush=True\r\nbuffer_max=9 ", options)
          .problem,
      nullptr);
  EXPECT_EQ(options.buffer_max, 9U);
  EXPECT_EQ(options.buffer_size, 256U);
  EXPECT_TRUE(options.no_file_flush);
  EXPECT_EQ(FindSetting("a=1 base=\"x y:z\" b", "base"), "x y:z");
  EXPECT_EQ(FindSetting("base_2=1", "base", "default"), "default");
}

TEST(FdrOptions, NameWhatIsWrong) {
  EXPECT_EQ(OptionProblem("buffer_size=16k"), "buffer_size=16k takes a whole number");
  EXPECT_EQ(OptionProblem("buffer_max"), "buffer_max takes a whole number");
  EXPECT_EQ(OptionProblem("buffer_max=99999999999999999999"),
            "buffer_max=99999999999999999999 is too large");
  EXPECT_EQ(OptionProblem("file_backed=on"), "file_backed=on takes true or false");
  EXPECT_EQ(OptionProblem("buffer_size=127"), "buffer_size must be from 128 to 1073741824");
  EXPECT_EQ(OptionProblem("buffer_max=0"), "buffer_max must be from 1 to 16777216");
  EXPECT_THAT(OptionProblem("=1"), testing::HasSubstr("is unknown"));
}

}  // namespace
}  // namespace profvet::fdr

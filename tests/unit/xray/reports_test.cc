#include <gmock/gmock.h>

#include <algorithm>

#include "fuzz/xray/log_builder.h"
#include "fuzz/xray/log_generator.h"
#include "fuzz/xray/plain_reader.h"
#include "program/xray_map.h"
#include "tests/support/results.h"
#include "xray/report/convert.h"
#include "xray/report/durations.h"
#include "xray/report/stacks.h"

namespace profvet::xray {
namespace {

using fuzz::FdrBuilder;
using testing::ElementsAre;
using testing::HasSubstr;

class Reports : public testing::Test {
 protected:
  Log Open(FdrBuilder log) { return Must(OpenLog(Source(log.Finish()), findings_)); }

  std::string Folded(const Log& log, Threads threads, StackWeight weight) {
    return fuzz::CollectText([&](TextSink& out) {
      WriteFoldedStacks(BuildStacks(log, threads, findings_), threads, weight, names_, out);
    });
  }

  Findings findings_;
  FunctionNames names_{{"main", "_Z5parsev", "a;b\n\""}};
};

TEST_F(Reports, AccountSeparatesSelfFromTotalTime) {
  const Log log =
      Open(FdrBuilder().Buffer(7, 0).Enter(1).Enter(2, 5).Exit(2, 10).Enter(2, 5).Exit(2, 30).Exit(
          1, 5));
  EXPECT_THAT(Account(log, findings_),
              ElementsAre(FunctionAccount{1, 1, 55, 55, 55, 55, 55, 55, 15},
                          FunctionAccount{2, 2, 10, 30, 30, 30, 30, 40, 40}));
  EXPECT_TRUE(findings_.empty());
}

TEST_F(Reports, AccountIsRightForAWrappedRingOfManyBuffers) {
  FdrBuilder builder;
  for (uint64_t slot = 0; slot < 100; ++slot) {
    // Every call spans two buffers, and the oldest is in slot 37.
    builder.Buffer(7, 1'999'000 + (slot + 63) % 100 * 100).Exit(1, 10).Enter(1, 10);
  }
  EXPECT_THAT(Account(Open(builder), findings_),
              ElementsAre(FunctionAccount{1, 99, 90, 90, 90, 90, 90, 8910, 8910}));
  EXPECT_EQ(fuzz::DescribeFindings(findings_.list()),
            "note: no entry for 1 call, and no exit for 1 [xray-unmatched-calls]\n");
}

TEST_F(Reports, NoCallIsPairedAcrossADamagedBuffer) {
  const Log log = Open(FdrBuilder()
                           .Buffer(7, 100)
                           .Enter(1)
                           .OpenWithoutCpu(7, 200)
                           .Exit(1)
                           .Enter(1)
                           .Buffer(7, 300)
                           .Exit(1));
  EXPECT_THAT(Account(log, findings_), testing::IsEmpty());
}

TEST_F(Reports, AnExitFromBelowEndsTheCallsAboveIt) {
  const auto accounts =
      Account(Open(FdrBuilder().Buffer(7, 0).Enter(1).Enter(2).Exit(1, 9)), findings_);
  ASSERT_EQ(accounts.size(), 2U);
  EXPECT_EQ(accounts[0].sum, 10U);
  EXPECT_EQ(accounts[1].sum, 9U);
}

TEST_F(Reports, RecursiveCallsIncludeTheOutermost) {
  const Log log =
      Open(FdrBuilder().Buffer(7, 0).Enter(1).Enter(1).Exit(1).Exit(1).Enter(1).Exit(1));
  EXPECT_EQ(Account(log, findings_, CallFilter::kRecursiveOnly).at(0).count, 2U);
}

TEST_F(Reports, GeneratedLogsDecodeAndAccountLikeThePlainModel) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    fuzz::Random random(seed);
    const auto [bytes, events] = fuzz::GenerateXrayLog(random);
    ASSERT_EQ(fuzz::DescribeEvents(fuzz::DecodeXrayLog(bytes).events),
              fuzz::DescribeEvents(events));
    const Log log = Must(OpenLog(Source(bytes), findings_));
    ASSERT_EQ(Account(log, findings_), fuzz::PlainAccount(events)) << seed;
    std::vector<uint64_t> times;
    ForEachEvent(log, EventOrder::kByTime, findings_,
                 [&](const Event& e) { times.push_back(e.tsc); });
    ASSERT_TRUE(times.size() == events.size() && std::ranges::is_sorted(times)) << seed;
  }
}

TEST(Events, OnlyInFdrLogsDoesAnArgumentChangeTheKindOfItsEntry) {
  const Event entry{.kind = Kind::kEntry, .id = 1, .arguments = {4}};
  EXPECT_EQ(fuzz::DecodeXrayLog(fuzz::BasicLog(3, {entry})).events.at(0), entry);
  const std::string log = FdrBuilder().Buffer(7, 0).Enter(1).Argument(4).Finish();
  EXPECT_EQ(fuzz::DecodeXrayLog(log).events.at(0).kind, Kind::kEntryWithArgument);
}

TEST(Durations, QuantilesAreExactWhetherCountedOrListed) {
  for (const uint64_t spread : {1, 100, 3000, 1'000'000}) {
    fuzz::Random random(spread);
    Durations durations;
    std::vector<uint64_t> all;
    for (int i = 0; i < 10'000; ++i) {
      durations.Add(all.emplace_back(random.OneIn(10) ? random.U64() : random.Below(spread)));
    }
    std::ranges::sort(all);
    for (size_t rank = 0; rank < all.size(); rank += 303) ASSERT_EQ(durations.At(rank), all[rank]);
  }
}

TEST_F(Reports, FoldedStacksWeighSelfTimeAndEscapeNames) {
  const Log log = Open(FdrBuilder()
                           .Buffer(7, 0)
                           .Enter(1)
                           .Enter(2, 5)
                           .Exit(2, 10)
                           .Exit(1, 1)
                           .Buffer(8, 0)
                           .Enter(1)
                           .Enter(3, 2)
                           .Exit(3, 4)
                           .Exit(1, 0));
  EXPECT_EQ(Folded(log, Threads::kApart, StackWeight::kSelfTime),
            "thread_7;main 6\nthread_7;main;parse() 10\n"
            "thread_8;main 2\nthread_8;main;a:b\\x0a\" 4\n");
  EXPECT_EQ(Folded(log, Threads::kMerged, StackWeight::kCount),
            "main 2\nmain;parse() 1\nmain;a:b\\x0a\" 1\n");
}

TEST_F(Reports, StacksPastTheDepthLimitLoseNoTime) {
  FdrBuilder builder(5, 1 << 20);
  builder.Buffer(7, 0);
  for (int i = 0; i < 3000; ++i) builder.Enter(1);
  for (int i = 0; i < 3000; ++i) builder.Exit(1);
  builder.Enter(2).Exit(2, 0);
  const auto nodes = BuildStacks(Open(builder), Threads::kApart, findings_);
  uint64_t self = 0;
  for (const StackNode& node : nodes) self += node.self;
  ASSERT_EQ(nodes.size(), kDeepestStack + 1);
  EXPECT_EQ(self, 5999U);
  for (size_t level = 0; level < kDeepestStack; ++level) {
    ASSERT_EQ(nodes[level].count, 1U) << level;
    ASSERT_EQ(nodes[level].total, 5999 - 2 * level);
  }
  EXPECT_EQ(nodes.back().parent, StackNode::kRoot);
}

TEST_F(Reports, QuantilesAreTakenAtTheirRanks) {
  FdrBuilder builder(5, 1 << 20);
  builder.Buffer(7, 0);
  for (uint32_t i = 0; i < 1000; ++i) builder.Enter(1).Exit(1, i * 7 % 1000);
  EXPECT_THAT(Account(Open(builder), findings_),
              ElementsAre(FunctionAccount{1, 1000, 0, 500, 900, 990, 999, 499'500, 499'500}));
}

TEST_F(Reports, TimeThatRunsBackwardsGivesNoNegativeDuration) {
  const Log log =
      Open(FdrBuilder().Buffer(7, 100).Enter(1, 0).Enter(2).Exit(2, 9).NewCpu(1, 50).Exit(1));
  EXPECT_THAT(Account(log, findings_), ElementsAre(FunctionAccount{1, 1, 0, 0, 0, 0, 0, 0, 0},
                                                   FunctionAccount{2, 1, 9, 9, 9, 9, 9, 9, 9}));
  EXPECT_THAT(
      fuzz::CollectText([&](TextSink& out) { WriteChromeTrace(log, names_, findings_, out); }),
      HasSubstr(R"("main","ph":"E","pid":100,"tid":7,"ts":0.000})"));
}

TEST_F(Reports, YamlHasEachClockFlagAndAListEvenWithoutEvents) {
  for (const uint32_t flags : {1, 2}) {
    Log log = Open(FdrBuilder());
    log.header.clock_flags = flags;
    EXPECT_EQ(fuzz::CollectText([&](TextSink& out) {
                WriteYaml(log, EventOrder::kByTime, names_, findings_, out);
              }),
              absl::StrCat("---\nheader:\n  version:         5\n  type:            1\n",
                           flags == 1 ? "  constant-tsc:    true\n  nonstop-tsc:     false\n"
                                      : "  constant-tsc:    false\n  nonstop-tsc:     true\n",
                           "  cycle-frequency: 1000000000\nrecords: []\n...\n"));
  }
}

TEST(TextSink, HandsOnLongOutputBeforeTheEnd) {
  size_t written = 0;
  TextSink out([&](Bytes piece) {
    written += piece.size();
    return Status();
  });
  for (int i = 0; i < 1000; ++i) out.Append(std::string(1000, 'x'));
  EXPECT_GT(written, 900'000U);
  Must(out.Flush());
  EXPECT_EQ(written, 1'000'000U);
}

TEST_F(Reports, ACallThatNeverEndsRunsUpToTheLastEvent) {
  const Log log = Open(FdrBuilder(1).Buffer(7, 100).Enter(1, 0).Custom("x", 130));
  EXPECT_EQ(Folded(log, Threads::kMerged, StackWeight::kSelfTime), "main 30\n");
}

TEST_F(Reports, ChromeTraceBalancesAndKeepsNanoseconds) {
  const Log log = Open(FdrBuilder()
                           .Buffer(7, uint64_t{1} << 62)
                           .Exit(9)
                           .Function(Kind::kEntryWithArgument, 3, 1001)
                           .Argument(UINT64_MAX)
                           .Typed(4, "\xff", 2));
  EXPECT_EQ(
      fuzz::CollectText([&](TextSink& out) { WriteChromeTrace(log, names_, findings_, out); }),
      R"({"version":1,"displayTimeUnit":"ns","traceEvents":[
{"name":"a;b\n\"","ph":"B","pid":100,"tid":7,"ts":1.001,"args":{"arg0":"18446744073709551615"}},
{"name":"typed event","ph":"i","pid":100,"tid":7,"ts":1.003,"args":{"type":4,"data":"\\xff"}},
{"name":"a;b\n\"","ph":"E","pid":100,"tid":7,"ts":1.003,"args":{"unfinished":true}}
]}
)");
}

TEST_F(Reports, IdsOutsideTheMapAreReported) {
  EXPECT_EQ(names_.Name(4), "#4");
  names_.ReportUnknown(Open(FdrBuilder()), findings_);
  EXPECT_THAT(fuzz::DescribeFindings(findings_.list()),
              HasSubstr("such as 4 [xray-unknown-function]"));
}

TEST(FunctionNames, AreDemangledOnlyOnRequestAndNumberedIfEmpty) {
  FunctionNames names({"_Z5parsev", ""}, false);
  EXPECT_EQ(names.Name(0) + names.Name(1) + names.Name(2), "#0_Z5parsev#2");
}

TEST(DurationText, KeepsThreeDigits) {
  EXPECT_EQ(DurationText(0), "0.00ns");
  EXPECT_EQ(DurationText(81e-9), "81.0ns");
  EXPECT_EQ(DurationText(999.7e-6), "1.00ms");
  EXPECT_EQ(DurationText(1234), "1234s");
}

TEST(DurationText, DropsADecimalOrChangesUnitWhereRoundingWouldAddADigit) {
  const std::pair<double, const char*> cases[] = {
      {9.994e-9, "9.99ns"}, {9.996e-9, "10.0ns"}, {99.94e-9, "99.9ns"}, {99.95e-9, "100ns"},
      {999.4e-9, "999ns"},  {999.6e-9, "1.00us"}, {999.4e-6, "999us"},  {999.6e-6, "1.00ms"},
      {0.9994, "999ms"},    {0.9995, "1.00s"},    {999.6, "1000s"}};
  for (const auto& [seconds, text] : cases) EXPECT_EQ(DurationText(seconds), text);
}

TEST(XrayMap, NumbersFunctionsInSectionOrder) {
  ByteWriter sleds;
  for (const auto& [function, version] :
       {std::pair{0x500, 2}, {0x500, 2}, {0x400, 2}, {0x600, 1}}) {
    sleds.U64(0);
    sleds.U64(version == 2 ? function - (0x1000 + sleds.size()) : function);
    sleds.U16(5);
    sleds.U8(version);
    sleds.Zeros(13);
  }
  EXPECT_THAT(Must(program::DecodeXrayMap(sleds.bytes(), 0x1000, 8, std::endian::little)),
              ElementsAre(0x500, 0x400, 0x600));
  EXPECT_THAT(Complaint(program::DecodeXrayMap("abc", 0, 8, std::endian::little)),
              HasSubstr("no multiple of 32"));
}

}  // namespace
}  // namespace profvet::xray

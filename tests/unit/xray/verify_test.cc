// Each case builds a log with one thing wrong, and checks the complaint and what survives.

#include "xray/check/verify.h"

#include <gmock/gmock.h>

#include "fuzz/xray/log_builder.h"
#include "fuzz/xray/log_generator.h"
#include "fuzz/xray/plain_reader.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::xray {
namespace {

using fuzz::FdrBuilder;
using testing::HasSubstr;

// The findings, and then the number of events.
std::string Verdict(const std::string& bytes) {
  Findings findings;
  const Result<Log> log = OpenLog(Source(bytes), findings);
  if (!log.ok()) return Complaint(log);
  FunctionNames names;
  const uint64_t events = Verify(*log, names, findings);
  return absl::StrCat(fuzz::DescribeFindings(findings.list()), events);
}

// Buffers at bytes 32, 128 and 224.
std::string ThreeBuffers() {
  FdrBuilder log;
  for (const uint64_t tsc : {100, 200, 300}) log.Buffer(7, tsc).Enter(1).Exit(1);
  return log.Finish();
}

FdrBuilder OneCall(uint16_t version = 5) { return FdrBuilder(version).Buffer(7, 100).Enter(1); }

TEST(Verify, AcceptsEveryVersion) {
  for (uint16_t version = 1; version <= 5; ++version) {
    EXPECT_EQ(Verdict(OneCall(version).Exit(1).Buffer(7, 200).Custom("x", 201).Finish()), "3");
  }
}

TEST(Verify, NamesTheBufferThatLacksItsCpuRecordAfterOverflow) {
  const std::string log = OneCall().OpenWithoutCpu(7, 200).Exit(1).Buffer(7, 300).Enter(2).Finish();
  EXPECT_EQ(Verdict(log),
            "error: byte 184: buffer 1 of thread 7: Exit comes before any NewCPUId record "
            "[xray-missing-cpu-record]\n2");
}

TEST(Verify, FindsTheMissingCpuRecordBeforeEveryKindOfEvent) {
  const FdrBuilder start = FdrBuilder().OpenWithoutCpu(7, 1);
  for (FdrBuilder log :
       {FdrBuilder(start).Custom("x"), FdrBuilder(start).Typed(1, "x"),
        FdrBuilder(start).TscWrap(5), FdrBuilder(2).OpenWithoutCpu(7, 1).Enter(1)}) {
    EXPECT_THAT(Verdict(log.Finish()), HasSubstr("[xray-missing-cpu-record]\n0"));
  }
}

TEST(Verify, FindsACutBetweenRecords) {
  EXPECT_EQ(Verdict(ThreeBuffers().substr(0, 312)),
            "error: byte 312: buffer 2 of thread 7: the file ends after 72 of its 80 bytes "
            "[truncated]\n5");
}

TEST(Verify, FindsEveryCutThatIsNotBetweenBuffers) {
  const std::string log = ThreeBuffers();
  for (size_t size = 1; size < log.size(); ++size) {
    const bool between_buffers = size >= 32 && (size - 32) % 96 == 0;
    EXPECT_EQ(Verdict(log.substr(0, size)).find("[truncated]") == std::string::npos,
              between_buffers)
        << size;
  }
}

TEST(Verify, FindsEveryStatedSizeThatEndsInsideThePreamble) {
  for (uint64_t size = 0; size < 64; ++size) {
    std::string log = OneCall().Finish().substr(0, 48 + size);
    Store(&log[33], size);
    EXPECT_THAT(Verdict(log), HasSubstr("[xray-bad-extents]\n0")) << size;
  }
}

TEST(Verify, TellsAnEmptyLogFromACorruptOne) {
  const std::string empty = "warning: the log has no events [xray-empty-log]\n0";
  EXPECT_EQ(Verdict(FdrBuilder().Finish()), empty);
  EXPECT_EQ(Verdict(FdrBuilder().Buffer(7, 1).Finish()), empty);
  EXPECT_EQ(Verdict(fuzz::BasicLog(3, {})), empty);
  EXPECT_EQ(Verdict(FdrBuilder().OpenWithoutCpu(7, 1).Finish()),
            "error: byte 96: buffer 0 of thread 7: ends at byte 96, inside the preamble "
            "[xray-bad-extents]\n0");
  EXPECT_EQ(Verdict(""), "the file is empty [empty-file]");
}

TEST(Verify, RefusesAnUnusableHeader) {
  EXPECT_THAT(Verdict(FdrBuilder(6).Finish()), HasSubstr("reads versions 1 to 5 [unsupported]"));
  EXPECT_THAT(Verdict(fuzz::BasicLog(4, {})), HasSubstr("reads versions 1 to 3 [unsupported]"));
  EXPECT_THAT(Verdict(FdrBuilder(1, 0).Finish()), HasSubstr("buffers of 0 bytes [malformed]"));
  EXPECT_THAT(Verdict("plain text"), HasSubstr("is not an XRay log"));
  EXPECT_THAT(Verdict("text"), HasSubstr("is not an XRay log"));
  EXPECT_THAT(Verdict("tex"), HasSubstr("inside the file header [truncated]"));
}

TEST(Verify, AWrongSizeDoesNotCostTheNextBuffer) {
  std::string log = ThreeBuffers();
  for (const uint64_t size : {uint64_t{88}, uint64_t{1} << 40, UINT64_MAX}) {
    Store(&log[129], size);
    EXPECT_THAT(Verdict(log), HasSubstr("the next buffer starts after 80 [xray-bad-extents]\n6"));
  }
  Store(&log[129], uint64_t{72});
  EXPECT_EQ(Verdict(log), "error: byte 216: 8 bytes outside any buffer [xray-stray-bytes]\n5");
}

TEST(Verify, AnyOneBadByteCostsAtMostItsOwnBuffer) {
  for (size_t at = 128; at < 224; ++at) {
    for (const char value : {'\0', '\x0f', '\x0b', '\xff'}) {
      std::string log = ThreeBuffers();
      log[at] = value;
      int survivors = 0;
      for (const Event& event : fuzz::DecodeXrayLog(log).events) {
        survivors += event.tsc == 101 || event.tsc == 102 || event.tsc == 301 || event.tsc == 302;
      }
      EXPECT_EQ(survivors, 4) << at;
    }
  }
}

TEST(Verify, ZerosBetweenOrAfterBuffersAreOnlyAWarning) {
  for (const size_t at : {128, 320}) {
    EXPECT_EQ(Verdict(ThreeBuffers().insert(at, 5000, '\0')),
              absl::StrCat("warning: byte ", at,
                           ": 5000 zero bytes outside any buffer [xray-stray-bytes]\n6"));
  }
}

TEST(Verify, RejectsRecordsOutOfOrder) {
  EXPECT_THAT(Verdict(OneCall().Exit(1).Argument(4).Finish()),
              HasSubstr("CallArgument follows Exit, not an entry [xray-record-order]\n2"));
  for (const uint8_t kind : {0, 1, 4, 7, 9}) {
    EXPECT_THAT(Verdict(OneCall().Metadata(kind).Finish()), HasSubstr("[xray-record-order]\n1"));
  }
  EXPECT_THAT(Verdict(FdrBuilder().Open().NewCpu(0, 1).Finish()),
              HasSubstr("NewCPUId stands where NewBuffer is due"));
}

TEST(Verify, RejectsUnknownKindsAndImpossibleSizes) {
  EXPECT_THAT(Verdict(OneCall().Metadata(10).Finish()), HasSubstr("kind 10 [xray-bad-record]\n1"));
  EXPECT_THAT(Verdict(OneCall().Function(Kind::kTypedEvent, 1, 1).Finish()),
              HasSubstr("a function record has the unknown kind 5"));
  EXPECT_THAT(Verdict(OneCall().Custom("").Finish()), HasSubstr("an event has a size of 0"));
  EXPECT_THAT(Verdict(OneCall().Metadata(5, "\xff\xff\xff\x7f").Finish()),
              HasSubstr("inside an event's payload [xray-bad-extents]\n1"));
}

TEST(Verify, BlamesTheStockLoggerForABufferCutAfterATypedEvent) {
  std::string log = OneCall().Typed(1, "typed!").Exit(1).Finish();
  log.resize(log.size() - 16);
  Store(&log[33], uint64_t{log.size() - 48});
  EXPECT_THAT(fuzz::DecodeXrayLog(log).errors.at(0).cause, HasSubstr("16 bytes short"));
}

TEST(Verify, WarnsWhenTimeRunsBackwards) {
  EXPECT_THAT(Verdict(OneCall().NewCpu(1, 91).Exit(1).Finish()),
              HasSubstr("time goes back by 10 ticks [xray-bad-time]\n2"));
  EXPECT_THAT(Verdict(OneCall().Buffer(7, 100).Enter(1).Finish()),
              HasSubstr("buffer 1 of thread 7: starts 1 tick before"));
  const Event late{.thread = 7, .tsc = 9}, other{.thread = 8}, early{.thread = 7, .tsc = 6};
  EXPECT_THAT(Verdict(fuzz::BasicLog(3, {late, early})), HasSubstr("goes back by 3 ticks"));
  EXPECT_THAT(Verdict(fuzz::BasicLog(3, {late, other, early})),
              HasSubstr("byte 96: thread 7: starts 3 ticks before"));
}

TEST(Verify, IgnoresWhateverFillsAVersion1Buffer) {
  std::string log = OneCall(1).Finish();
  std::fill(log.begin() + 104, log.end(), '\xff');
  EXPECT_EQ(Verdict(log), "1");
}

TEST(Verify, ABadBasicRecordCostsNoOther) {
  const Event entry{.kind = Kind::kEntryWithArgument, .id = 1, .thread = 7, .arguments = {9}};
  std::string log = fuzz::BasicLog(3, {entry, entry, entry});
  EXPECT_EQ(Verdict(log), "3");
  EXPECT_THAT(Verdict(log.substr(0, 170)), HasSubstr("inside a record [truncated]\n2"));
  log[96] = 9;
  EXPECT_EQ(Verdict(log),
            "error: byte 96: a record has an unknown type or kind [xray-bad-record]\n"
            "error: byte 128: thread 7: an argument of function 1 does not follow its entry "
            "[xray-record-order]\n2");
}

TEST(Verify, ReadsADamagedRing) {
  const std::string ring = fuzz::AsRingFile(ThreeBuffers());
  EXPECT_EQ(Verdict(ring), "note: is a ring that was not flushed [xray-unflushed-ring]\n6");
  EXPECT_THAT(Verdict(ring.substr(0, 5000)),
              testing::AllOf(HasSubstr("[truncated]"), HasSubstr("\n4")));
  std::string overlong = ring;
  Store(&overlong[128], uint64_t{5000});
  EXPECT_THAT(Verdict(overlong), testing::AllOf(HasSubstr("[xray-bad-extents]"), HasSubstr("\n4")));
  std::string newer = ring;
  newer[8] = 2;
  EXPECT_THAT(Verdict(newer), HasSubstr("version 2 ring file [unsupported]"));
}

TEST(Verify, AFileThatShrinksGivesAFinding) {
  const Workspace workspace;
  Findings findings;
  const Log log = Must(OpenLog(workspace.Write("log", ThreeBuffers()), findings));
  workspace.Must("truncate -s 130 log");
  FunctionNames names;
  EXPECT_EQ(Verify(log, names, findings), 2U);
  EXPECT_THAT(fuzz::DescribeFindings(findings.list()), HasSubstr("shrank"));
}

}  // namespace
}  // namespace profvet::xray

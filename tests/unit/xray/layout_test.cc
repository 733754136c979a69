// Where a log's buffers are found, in which order they are read, and how `explain` maps them.

#include <gmock/gmock.h>

#include <filesystem>

#include "fuzz/xray/log_builder.h"
#include "fuzz/xray/log_generator.h"
#include "fuzz/xray/plain_reader.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"
#include "xray/check/explain.h"
#include "xray/check/verify.h"

namespace profvet::xray {
namespace {

using fuzz::FdrBuilder;
using testing::ElementsAre;
using testing::HasSubstr;

class Layout : public testing::Test {
 protected:
  Log Open(const std::string& bytes) {
    findings_ = Findings();
    return Must(OpenLog(Source(bytes), findings_));
  }

  std::vector<uint64_t> RecordSizes(const std::string& bytes) {
    std::vector<uint64_t> sizes;
    for (const Buffer& buffer : Open(bytes).buffers) sizes.push_back(buffer.records.size);
    return sizes;
  }

  std::string Said() const { return fuzz::DescribeFindings(findings_.list()); }

  std::string Map(const std::string& bytes, int depth, int deepest_shown = 2) {
    std::string text;
    const auto add = [&](const MapEntry& it) {
      if (it.depth > deepest_shown) return;
      absl::StrAppend(&text, std::string(it.depth, ' '), it.extent.offset, "+", it.extent.size, " ",
                      it.field, "|", it.value, "|", it.note, it.damaged ? "!\n" : "\n");
    };
    MapLog(Open(bytes), {.depth = depth}, names_, add, findings_);
    return text;
  }

  // Slots at bytes 128 and 320. The first has 72 bytes of records, and the second is empty.
  static std::string Ring() {
    return fuzz::AsRingFile(FdrBuilder(5, 128).Buffer(7, 100).Enter(1).Finish());
  }

  Findings findings_;
  FunctionNames names_;
};

TEST_F(Layout, APayloadThatLooksLikeABufferIsNotTakenForOne) {
  const std::string inner = FdrBuilder().Buffer(8, 1).Finish().substr(32);
  FdrBuilder builder;
  const size_t end = builder.Buffer(7, 100).Custom(inner).size();
  const std::string log = builder.Buffer(7, 200).Finish();
  // Two tags of the next buffer are enough to confirm the size, and so is the end of the file.
  for (const size_t more : {0, 17, 32, 33, 80}) {
    EXPECT_EQ(RecordSizes(log.substr(0, end + more)).at(0), 160U) << more;
  }
}

TEST_F(Layout, OneTagDoesNotConfirmAWrongSize) {
  std::string log = FdrBuilder().Buffer(7, 100).Buffer(7, 200).Argument(0x0f).Finish();
  Store(&log[33], uint64_t{145});  // It leads to the argument's value.
  EXPECT_THAT(RecordSizes(log), ElementsAre(64, 80));
}

TEST_F(Layout, ABufferIsFoundAfterAnyNumberOfStrayBytes) {
  for (const size_t size : {2, 4063, 4064, 4065, 4095, 4096, 4097, 8192, 8193}) {
    for (const size_t junk_at : {size_t{0}, size / 2, size - 1}) {
      std::string log = FdrBuilder().Buffer(7, 100).Finish().insert(32, size, '\0');
      log[32 + junk_at] = 'x';
      EXPECT_THAT(RecordSizes(log), ElementsAre(64));
      EXPECT_EQ(Said(), absl::StrCat("error: byte 32: ", size,
                                     " bytes outside any buffer [xray-stray-bytes]\n"));
    }
  }
}

TEST_F(Layout, TheHeaderMayGiveAnyPossibleBufferSize) {
  EXPECT_THAT(RecordSizes(FdrBuilder(1, 64).Buffer(7, 1).Finish()), ElementsAre(64));
  for (const uint64_t size : {0, 64}) {
    EXPECT_THAT(RecordSizes(FdrBuilder(2, size).Buffer(7, 1).Enter(1).Exit(1).Finish()),
                ElementsAre(64));
    EXPECT_EQ(Said(), "");
  }
  for (const uint64_t size : {128, 1 << 30}) {
    std::string ring = Ring();
    Store(&ring[32], size);
    EXPECT_THAT(RecordSizes(ring), ElementsAre(72));
  }
}

TEST_F(Layout, ASlotIsReadAsFarAsItsCountAndTheFileAllow) {
  for (const size_t size : {128, 136, 143}) {
    EXPECT_THAT(RecordSizes(Ring().substr(0, size)), ElementsAre()) << size;
  }
  for (const size_t left : {0, 71, 72}) {
    const Buffer buffer = Open(Ring().substr(0, 144 + left)).buffers.at(0);
    EXPECT_EQ(buffer.records.size, left);
    EXPECT_EQ(buffer.extent.size, 16 + left);
    EXPECT_EQ(buffer.cut, left < 72);
  }
  for (const uint64_t used : {1, 128, 129}) {
    std::string ring = Ring();
    Store(&ring[128], used);
    EXPECT_THAT(RecordSizes(ring), ElementsAre(used > 128 ? 64 : used));
    EXPECT_EQ(findings_.Count(Severity::kError), used > 128 ? 1U : 0U);
  }
}

TEST_F(Layout, ABasicLogIsReadInRunsOfBoundedSize) {
  std::vector<Event> events(2 * 2048 + 1, {.id = 1, .thread = 7});
  EXPECT_THAT(RecordSizes(fuzz::BasicLog(3, events)), ElementsAre(65536, 65536, 32));
  events[2047].arguments = {4, 5};  // They stay with their entry.
  EXPECT_THAT(RecordSizes(fuzz::BasicLog(3, events)), ElementsAre(65600, 65536, 32));
  events.resize(5);
  events[2].thread = events[3].thread = events[4].thread = 8;
  events[4].process = 1;
  EXPECT_THAT(RecordSizes(fuzz::BasicLog(3, events)), ElementsAre(64, 64, 32));
  EXPECT_THAT(RecordSizes(fuzz::BasicLog(2, events)), ElementsAre(64, 96));
}

TEST_F(Layout, BuffersGoByWallTimeThenByTheirFirstTsc) {
  FdrBuilder builder(2);  // Without a Pid record, a second NewCPUId fits the preamble's size.
  builder.OpenWithoutCpu(7, 1'000'000).NewCpu(0, 1);
  builder.OpenWithoutCpu(7, 999'999).NewCpu(0, 5).NewCpu(1, 6);
  builder.OpenWithoutCpu(7, 999'999).NewCpu(0, 4).NewCpu(1, 7);
  builder.OpenWithoutCpu(7, 999'999).NewCpu(0, 5);
  const Log log = Open(builder.Finish());
  EXPECT_THAT(log.threads.at(0).buffers, ElementsAre(2, 1, 3, 0));
  EXPECT_EQ(log.buffers.at(0).wall_microseconds, 1'000'000U);
}

TEST_F(Layout, AFileThatShrinksBeforeItIsIndexedIsRefused) {
  const Workspace workspace;
  for (const std::string& bytes : {FdrBuilder(1).Buffer(7, 1).Finish(), Ring(),
                                   FdrBuilder().Buffer(7, 1).Buffer(7, 2).Finish(),
                                   fuzz::BasicLog(3, std::vector<Event>(5))}) {
    for (const size_t left : {0, 130}) {
      const std::string path = workspace.Write("log", bytes);
      Source source = Must(Source::Open(path));
      std::filesystem::resize_file(path, left);
      EXPECT_THAT(Complaint(OpenLog(std::move(source), findings_)), HasSubstr("shrank"));
    }
  }
}

TEST_F(Layout, ABasicRecordThatChangesAfterIndexingIsReported) {
  const Workspace workspace;
  const std::string bytes = fuzz::BasicLog(3, std::vector<Event>(3, {.thread = 7}));
  const Log log = Must(OpenLog(workspace.Write("log", bytes), findings_));
  workspace.Must("printf x | dd of=log bs=1 seek=64 conv=notrunc");
  EXPECT_EQ(Verify(log, names_, findings_), 1U);
  EXPECT_THAT(Said(), HasSubstr("byte 64: thread 7: a record has an unknown type or kind"));
}

TEST_F(Layout, TheMapOfARingAccountsForEveryByte) {
  std::string ring = Ring();
  for (const size_t reason : {0, 1, 2, 3}) Store(&ring[48 + 8 * reason], uint64_t{1} << reason);
  const std::string start = R"(0+128 header|ring file|
 0+16 magic, version and slots||
 16+2 version|5|
 18+2 mode|1|flight data recorder
 20+4 clock flags|3|1: constant TSC, 2: non-stop TSC
 24+8 ticks per second|1000000000|
 32+8 buffer size|128|
 40+88 dropped events|15|
128+192 buffer 0|1 event|thread 7, process 100
 128+16 slot header|72 bytes|
 144+16 NewBuffer|thread 7|
 160+16 WallTime|0.000100 s|
 176+16 Pid|100|
 192+16 NewCPUId|cpu 0, tsc 100|
 208+8 body||
)";
  const std::string end = " 216+104 unused||\n320+192 empty slots||\n";
  EXPECT_EQ(Map(ring, 2), start + "  208+8 Entry|#1|tsc 101, +1\n" + end);
  EXPECT_EQ(Map(ring, 1), start + end);
  EXPECT_EQ(Map(ring, 0, 0), Map(ring, 2, 0));
  Store(&ring[56], UINT64_MAX);
  EXPECT_EQ(Open(ring).header.dropped, UINT32_MAX);
}

TEST_F(Layout, TheMapOfAPlainLogShowsItsHeaderAndItsDamage) {
  EXPECT_EQ(Map(fuzz::BasicLog(3, {}) + "cut", 2), R"(0+32 header|version 3 basic-mode log|
 0+2 version|3|
 2+2 mode|0|basic
 4+4 clock flags|3|1: constant TSC, 2: non-stop TSC
 8+8 ticks per second|1000000000|
 16+16 padding||
32+3 unreadable bytes||!
)");
  std::string log = FdrBuilder().Buffer(7, 100).NewCpu(0, 1).Metadata(10).Finish();
  EXPECT_THAT(Map(log, 1), HasSubstr(" 24+8 padding||\n32+112 buffer 0|0 events|thread 7, "
                                     "process 100!\n 32+16 BufferExtents|96 bytes|\n"));
  // The warning about time comes first, but it is not why the rest is lost.
  EXPECT_THAT(Map(log, 1), HasSubstr(" 128+16 unreadable bytes||buffer 0 of thread 7: a metadata "
                                     "record has the unknown kind 10!\n"));
  EXPECT_THAT(Map(log.replace(24, 8, std::string("pvd1\1\0\0\0", 8)), 1),
              HasSubstr(" 24+8 dropped events|1|\n32+"));
}

}  // namespace
}  // namespace profvet::xray

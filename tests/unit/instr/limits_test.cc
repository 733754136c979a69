// Both sides of each limit of the readers and writers.

#include <gmock/gmock.h>
#include <sys/mman.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_header.h"
#include "instr/io/raw_segment.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"
#include "tests/support/results.h"

namespace profvet::instr {
namespace {

using ::testing::HasSubstr;

TEST(Limits, ASectionHolds65536NamesAndFourForEachByte) {
  constexpr size_t kMost = 65536 + 4 * 1000;
  for (const size_t count : {kMost, kMost + 1}) {
    const std::string first = Must(EncodeNames({Name("a")}, false));
    std::string section = first + Must(EncodeNames(std::vector(count - 1, Name("b")), true));
    ASSERT_LT(section.size(), 1000U);
    section.resize(1000);
    Cursor cursor(section);
    EXPECT_EQ(ReadNames(cursor).size(), kMost);
    EXPECT_EQ(
        Complaint(cursor.status()),
        count == kMost ? "ok" : "byte 3: more than 69536 names in one section [limit-exceeded]");
  }
}

TEST(Limits, RecordsMayClaimTheirSections16TimesAnd1MiBMore) {
  constexpr uint32_t kCounters = 8446;
  static_assert(32 * (8 * kCounters + 24) - 128 == (1 << 20) + 16 * (32 * 64 + 8 * kCounters + 24));
  Profile profile{.records = std::vector(32, Record{.name = Name("f"), .counters = {0}})};
  profile.records[0].counters.resize(kCounters - 31);
  profile.records[0].bitmap.resize(24);
  const auto read_with = [&](uint32_t last_bitmap) {
    std::string file = Must(WriteRaw(profile));
    const RawSegment raw = Must(RawSegment::Open(file));
    for (uint64_t i = 0; i < 32; ++i) {
      raw.codec().Encode({.name_ref = Name("f").ref(),
                          .counter_ptr = raw.codec().PointerTo(i, 0, raw.header().counters_delta),
                          .bitmap_ptr = raw.codec().PointerTo(i, 0, raw.header().bitmap_delta),
                          .num_counters = i < 31 ? kCounters : kCounters - 15,
                          .num_bitmap_bytes = i < 31 ? 24 : last_bitmap},
                         &file[raw.RecordOffset(i)]);
    }
    return Complaint(ReadProfile(file));
  };
  EXPECT_EQ(read_with(16), "ok");
  EXPECT_EQ(read_with(17),
            "byte 2112: the records claim the same counters more than 16 times over "
            "[limit-exceeded]");
}

TEST(Limits, AHeaderThatClaims256TiBIsWrongAndASmallerOneIsCut) {
  const auto complaint = [](uint64_t size) {
    ByteWriter file;
    file.Zeros(8);
    AppendRawHeader(
        {.magic = format::kRawMagic64, .version = 10, .padding_after_counters = size - 128}, file);
    const Result<RawSegment> raw = RawSegment::Open(file.bytes(), 8);
    return Complaint(raw.ok() ? raw->CheckComplete() : raw.status());
  };
  EXPECT_EQ(complaint(uint64_t{1} << 48),
            "byte 8: the section sizes in the header add up to more than 256 TiB [malformed]");
  EXPECT_EQ(complaint((uint64_t{1} << 48) - 1),
            "byte 136: ends at byte 136 of 281474976710663, inside the padding [truncated]");
}

TEST(Limits, ASiteHolds255ValuesAndARawRecord65535Sites) {
  const auto with = [](size_t sites, size_t values) {
    Profile profile{.records = {{.name = Name("f"), .counters = {1}}}};
    profile.records[0].sites[format::kMemopSize].resize(sites);
    profile.records[0].sites[format::kMemopSize].back().resize(values, {8, 1});
    return profile;
  };
  const Profile full = with(65535, 255);
  EXPECT_TRUE(SameContent(Must(ReadProfile(Must(WriteRaw(full)))), full));
  EXPECT_EQ(Complaint(WriteRaw(with(65536, 1))),
            "f: raw version 10 cannot hold these value sites [cannot-hold]");
  for (const auto& file : {WriteRaw(with(1, 256)), WriteIndexed(with(1, 256), 12)}) {
    EXPECT_EQ(Complaint(file), "f: a site has 256 values; 255 fit [cannot-hold]");
  }
}

TEST(Limits, ABucketHolds65535Names) {
  const uint64_t one = 1;
  std::vector<std::string> names(65536);
  FlatRecords records;
  for (std::string& name : names) {
    name = absl::StrCat("f", 100000 + records.list.size());
    records.list.push_back({7, name, 0, {&one, 1}});
  }
  EXPECT_EQ(Complaint(IndexedWriter::Plan({}, records, 12, 1)),
            "f165535: too many names share a bucket [cannot-hold]");
  records.list.pop_back();
  EXPECT_EQ(Complaint(IndexedWriter::Plan({}, records, 12, 1)), "ok");
}

// Planning only measures the sites, so they need addresses but no memory.
TEST(Limits, EachRecordsValueDataMustBeBelow4GiB) {
  constexpr size_t kRoom = size_t{4} << 30;
  void* room = mmap(nullptr, kRoom, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(room, MAP_FAILED);
  const absl::Cleanup unmap = [room] { munmap(room, kRoom); };
  const auto plan = [&](const std::vector<size_t>& sites_of_each) {
    const uint64_t one = 1;
    std::vector<FlatExtras> extras(sites_of_each.size());
    FlatRecords records;
    for (size_t i = 0; i < extras.size(); ++i) {
      extras[i].values.kinds[0].site_sizes = {static_cast<const char*>(room), sites_of_each[i]};
      records.list.push_back({7, "f", i, {&one, 1}, &extras[i]});
    }
    return Complaint(IndexedWriter::Plan({}, records, 12, 1));
  };
  constexpr size_t kMost = kRoom - 24;  // After two headers of 8 bytes, and padded to 8.
  EXPECT_EQ(plan({kMost, kMost}), "ok");
  EXPECT_EQ(plan({kMost + 1}), "f: over 4 GiB of value data [cannot-hold]");
  EXPECT_THAT(plan({1, kMost + 1, 1}), HasSubstr("over 4 GiB"));
}

TEST(Limits, IndexedVersionsFrom5To14AreWritten) {
  for (const uint32_t version : {4, 15}) {
    EXPECT_EQ(Complaint(WriteIndexed({}, version)),
              absl::StrCat("profvet does not write indexed version ", version, " [cannot-hold]"));
  }
}

}  // namespace
}  // namespace profvet::instr

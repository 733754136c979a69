// What the headers in lib/format promise, and what a writer puts in fields that no reader needs.

#include <gmock/gmock.h>

#include "format/raw_record.h"
#include "format/releases.h"
#include "format/xray.h"
#include "instr/io/indexed_reader.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_reader.h"
#include "instr/io/raw_segment.h"
#include "instr/io/raw_writer.h"
#include "tests/support/results.h"

namespace profvet::instr {
namespace {

TEST(Formats, EachRawFeatureBeginsAtItsVersion) {
  using namespace format;
  for (const auto& [has, since] : {std::pair(&RawHasBinaryIds, 7U),
                                   {&RawPadsBinaryIds, 8},
                                   {&RawHasRelativePointers, 8},
                                   {&RawSignatureHasMagic, 8},
                                   {&RawAlwaysPadsCounters, 9},
                                   {&RawHasBitmaps, 9},
                                   {&RawRefusesHugeCounters, 9},
                                   {&RawHasVtables, 10},
                                   {&RawHasUniformCounters, 11}}) {
    EXPECT_TRUE(has(since) && !has(since - 1)) << since;
  }
}

TEST(Formats, EachIndexedVersionHasAFirstReleaseThatReadsIt) {
  const uint32_t releases[] = {9, 9, 9, 9, 9, 9, 11, 12, 15, 16, 17, 18, 19, 22, 23, 0};
  for (uint32_t version = 0; version < std::size(releases); ++version) {
    EXPECT_EQ(format::FirstReleaseWithIndexed(version), releases[version]);
    EXPECT_EQ(format::IsKnownIndexedVersion(version), version >= 1 && version <= 14);
  }
}

TEST(Formats, AFieldThatTheVersionLacksIsZero) {
  const Profile profile{.records = {{.name = Name("f"), .counters = {1}}}};
  const std::string raw = Must(WriteRaw(profile, {.version = 4}));
  const RawSegment segment = Must(RawSegment::Open(raw));
  for (const auto& field : format::kRawHeaderFields) {
    EXPECT_TRUE(field.IsIn(4) || segment.header().*field.member == 0) << field.name;
  }
  const RawRecord record = segment.RecordAt(0);
  EXPECT_EQ(record.uniform_ptr | record.bitmap_ptr | record.num_bitmap_bytes, 0U);
  EXPECT_EQ(segment.record_fields().wave_size, 0U);

  const std::string indexed = Must(WriteIndexed(profile, 5));
  const format::IndexedHeader header = Must(IndexedFile::Open(indexed)).header();
  for (const auto& field : format::kIndexedHeaderFields) {
    EXPECT_TRUE(field.IsIn(5) || header.*field.member == 0) << field.name;
  }
  EXPECT_EQ(header.unused, 0U);
}

TEST(Formats, ARecordThatIsCutKeepsItsWholeFieldsAndHasZerosForTheRest) {
  const format::RawRecordCodec codec(11, 8, std::endian::big);
  const format::RawRecordFields& at = codec.fields();
  for (size_t size = 0; size <= codec.stride(); ++size) {
    const std::string section(codec.stride() + size, '\1');
    EXPECT_EQ(codec.CountIn(section.size()), size == 0 ? 1U : 2U);
    const RawRecord record = codec.Decode(section, 1);
    for (const auto& [value, end] : {std::pair(record.name_ref, 8U),
                                     {record.hash, 16},
                                     {record.counter_ptr, at.counter_ptr + 8},
                                     {record.uniform_ptr, at.uniform_ptr + 8},
                                     {record.bitmap_ptr, at.bitmap_ptr + 8},
                                     {record.function_ptr, at.function_ptr + 8},
                                     {record.values_ptr, at.values_ptr + 8},
                                     {record.num_counters, at.num_counters + 4},
                                     {record.num_sites[2], at.num_value_sites + 6},
                                     {record.num_bitmap_bytes, at.num_bitmap_bytes + 4}}) {
      ASSERT_EQ(value != 0, end <= size) << size << " " << end;
    }
  }
}

TEST(Formats, EncodingARecordOverwritesItsFieldsAndNothingElse) {
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    for (const auto& [version, width, padding] :
         {std::tuple(8U, 8U, 0), {8, 4, 4}, {9, 8, 4}, {10, 8, 2}, {11, 4, 6}}) {
      const format::RawRecordCodec codec(version, width, order);
      std::string stored(codec.stride(), '\0');
      for (size_t i = 0; i < stored.size(); ++i) stored[i] = static_cast<char>(i + 1);
      std::string again(codec.stride() + 1, '\xff');
      codec.Encode(codec.Decode(stored, 0), again.data());
      EXPECT_EQ(std::ranges::count(again, '\xff'), padding + 1) << version;
      for (size_t i = 0; i < stored.size(); ++i) {
        EXPECT_THAT(again[i], testing::AnyOf(stored[i], '\xff')) << version << " " << i;
      }
    }
  }
}

TEST(Formats, ARawHeaderNamesTheLastValueKindOfItsVersion) {
  for (const auto& [version, last] : {std::pair(9U, 1U), {10, 2}}) {
    const std::string file = Must(WriteRaw({}, {version}));
    EXPECT_EQ(Must(RawSegment::Open(file)).header().last_value_kind, last);
  }
}

TEST(Formats, TheDirectoryIsAtMostThreeQuartersFull) {
  for (const auto& [names, buckets] :
       {std::pair(0U, 1U), {2, 1}, {3, 8}, {5, 8}, {6, 16}, {47, 64}, {48, 128}}) {
    Profile profile;
    for (size_t i = 0; i < names; ++i) profile.records.push_back({Name(std::to_string(i)), 1, {1}});
    const std::string file = Must(WriteIndexed(profile, 12));
    EXPECT_EQ(Must(Must(IndexedFile::Open(file)).ReadDirectory()).bucket_offsets.size(),
              8 * buckets);
  }
}

TEST(Formats, AnXrayHeaderIsTaggedOnlyIfEventsWereDroppedAndItsCountSaturates) {
  format::xray::FileHeader header;
  for (const uint64_t count : {uint64_t{1}, uint64_t{UINT32_MAX}, uint64_t{1} << 32, uint64_t{0}}) {
    header.SetDropped(count);
    EXPECT_EQ(header.dropped_tag, count == 0 ? 0 : format::xray::kDroppedTag);
    EXPECT_EQ(header.dropped, std::min<uint64_t>(count, UINT32_MAX));
  }
}

TEST(Formats, ASlotOfARingTakesWholeCacheLines) {
  for (const auto& [buffer, stride] : {std::pair(0U, 64U), {48, 64}, {49, 128}, {4096, 4160}}) {
    EXPECT_EQ(format::xray::RingStride(buffer), stride);
  }
}

TEST(Formats, AnIndexedRecordIsPaddedWithZeros) {
  Record record{.name = Name("f"), .hash = 9, .counters = {5}, .bitmap = {6}, .uniformity = {7}};
  record.sites[format::kMemopSize] = {{{64, 3}}};
  ByteWriter expected;
  for (const uint64_t word : {9, 1, 5, 1, 6, 1, 7}) expected.U64(word);
  for (const uint32_t half : {40, 1, 1, 1}) expected.U32(half);  // Size, kinds, kind, sites.
  for (const uint64_t word : {1, 64, 3}) expected.U64(word);
  EXPECT_THAT(Must(WriteIndexed({.records = {record}}, 14)), testing::HasSubstr(expected.Take()));
}

TEST(Formats, OnlyTheFirstProfileOfARawFileDecidesWhetherItHasATrace) {
  Profile profile{.records = {{.name = Name("f"), .counters = {1}}}};
  const std::string plain = Must(WriteRaw(profile));
  profile.flags = format::kTemporal;
  profile.traces = {{1, {Name("f").ref()}}};
  profile.trace_stream_size = 1;
  const std::string traced = Must(WriteRaw(profile));
  EXPECT_EQ(Must(ReadRaw(traced + plain)).traces, profile.traces);
  EXPECT_TRUE(Must(ReadRaw(plain + traced)).traces.empty());
}

TEST(Formats, CountersStartWhereMostFunctionsThatHaveAnySay) {
  const std::string file = Must(WriteRaw({}));
  const RawSegment segment = Must(RawSegment::Open(file));
  const auto at = [](uint64_t offset, uint32_t counters) {
    return RawFunction{.counters_offset = offset, .num_counters = counters};
  };
  EXPECT_EQ(FindCounterSkew(segment, {}), 0U);
  EXPECT_EQ(FindCounterSkew(segment, {at(0, 0), at(8, 0), at(16, 5), at(7, 1), at(15, 1)}), 7U);
}

TEST(Formats, ACounterIsUniformFromNinetyPercent) {
  const Record record{.counters = {100, 100, 0, UINT64_MAX, UINT64_MAX, 1, 1, 1, 1},
                      .uniform_counters = {90, 89, 0, UINT64_MAX, UINT64_MAX / 2, 1, 1, 1, 0},
                      .uniformity = {0x7f}};
  EXPECT_THAT(UniformityBits(record), testing::ElementsAre(0b0110'1101, 0xfe));
}

TEST(Formats, AnAddressNamesTheVtableThatItLiesIn) {
  Profile profile{.records = {{.name = Name("f"), .counters = {1}}}, .vtable_names = {Name("v")}};
  profile.records[0].sites[format::kVtableTarget] = {{{0, 1}}};
  std::string file = Must(WriteRaw(profile));
  const uint64_t vtable = Must(RawSegment::Open(file)).sections().vtables.offset;
  const auto is_named = [&](uint64_t start, uint32_t size, uint64_t address) {
    Store(&file[vtable + 8], start);
    Store(&file[vtable + 16], size);
    Store(&file[file.size() - 16], address);
    return Must(ReadRaw(file)).records[0].sites[format::kVtableTarget][0][0].value != 0;
  };
  for (uint64_t address = 0; address < 4; ++address) {
    EXPECT_EQ(is_named(1, 1, address), address == 1);
    EXPECT_EQ(is_named(1, 2, address), address == 1 || address == 2);
    EXPECT_FALSE(is_named(0, 8, address) || is_named(1, 0, address)) << address;
  }
}

TEST(Formats, WholeCountersLeaveOutTheSkewAndACutCounter) {
  const std::string file =
      Must(WriteRaw({.records = {{.name = Name("f"), .counters = {1, 2, 3}}}}));
  const uint64_t start = Must(RawSegment::Open(file)).sections().counters.offset;
  for (const auto& [held, skew, whole] :
       {std::tuple(24U, 0U, 24U), {23, 0, 16}, {24, 7, 16}, {22, 7, 8}, {3, 7, 0}}) {
    const RawSegment cut = Must(RawSegment::Open(Bytes(file).substr(0, start + held)));
    EXPECT_EQ(cut.WholeCounters(skew), file.substr(start + skew, whole));
  }
}

// Writers set only the fields that they need.
TEST(Formats, HeadersStartAsZeros) {
  const auto is_zeros = [](const auto& header) {
    const Bytes bytes(reinterpret_cast<const char*>(&header), sizeof header);
    return bytes.find_first_not_of('\0') == Bytes::npos;
  };
  format::RawHeader raw;
  format::IndexedHeader indexed;
  format::xray::FileHeader log;
  format::xray::RingHeader ring;
  format::xray::RingSlot slot;
  EXPECT_TRUE(is_zeros(raw) && is_zeros(indexed) && is_zeros(log) && is_zeros(slot));
  EXPECT_TRUE(is_zeros(ring.slots) && is_zeros(ring.dropped) && is_zeros(ring.padding));
}

}  // namespace
}  // namespace profvet::instr

// What is found and rescued in each field, and next to each kind of damage.

#include "absl/strings/str_cat.h"
#include "instr/check/blame.h"
#include "instr/check/indexed_examine.h"
#include "instr/io/sections.h"
#include "tests/unit/check/specimen.h"

namespace profvet::check {
namespace {

TEST(RescueTest, BothEndsOfEachFieldOfARecordAreComparedAndRestored) {
  for (const instr::RawFormat& format :
       {instr::RawFormat{8, 4, std::endian::big}, {9, 4}, {10, 8, std::endian::big}, {11, 8}}) {
    instr::Profile profile = Specimen();
    if (format.version > 8) profile.records[2].bitmap = {5};
    const std::string whole = Raw(profile, format);
    const instr::RawSegment segment = Must(instr::RawSegment::Open(whole));
    const format::RawRecordFields& at = segment.record_fields();
    const std::pair<std::string, Extent> fields[] = {
        {"FuncHash", {8, 8}},
        {"CounterPtr", {at.counter_ptr, format.pointer_size}},
        {"BitmapPtr", {at.bitmap_ptr, format.pointer_size}},
        {"NumCounters", {at.num_counters, 4}},
        {"NumValueSites",
         {at.num_value_sites, uint64_t{2} * format::RawValueKinds(format.version)}},
        {"NumBitmapBytes", {at.num_bitmap_bytes, 4}}};
    for (const auto& [name, extent] : fields) {
      if (extent.offset == 0) continue;  // This version lacks the field.
      for (const uint64_t within : {extent.offset, extent.end() - 1}) {
        const uint64_t byte = segment.RecordOffset(2) + within;
        const Checked checked(With<char>(whole, byte, whole[byte] ^ 1), {whole});
        EXPECT_THAT(checked.said,
                    HasSubstr(absl::StrCat("byte ", byte, ": a.c:helper: ", name, " of record 2")));
        EXPECT_EQ(checked.records, profile.records) << format.version << " " << name;
      }
    }
  }
}

TEST(RescueTest, IdleCountersAreZeroedOnlyIfTheZerosReachTheLastNumberOfCounters) {
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    std::string file =
        Raw({.records = {{instr::Name("f"), 1, std::vector<uint64_t>(20)}}}, {.order = order});
    const uint64_t count = SectionsOf(file).records.offset + 48;
    file.pop_back();
    EXPECT_THAT(Checked(file).said, Not(HasSubstr("[zeroed-range]")));
    const uint64_t low_byte = order == std::endian::big ? count + 3 : count;
    file[low_byte - 1] = 1;
    EXPECT_THAT(Checked(With(file, low_byte, '\0')).said,
                HasSubstr(absl::StrCat("byte ", low_byte, ": ", count + 176 - low_byte,
                                       " bytes are zero")));
  }
}

TEST(RescueTest, ZerosExplainNoByteBeforeThemAndAreNoCut) {
  const std::string whole = Raw(Specimen());
  const instr::RawSections at = SectionsOf(whole);
  const uint64_t last = at.records.end() - 64;
  const std::string file = With(whole, last - 1, '\1').replace(last, 72, 72, '\0');
  const Checked checked(file.substr(0, at.counters.end()), {whole});
  EXPECT_THAT(checked.said, HasSubstr("NumBitmapBytes of record 1"));
  EXPECT_THAT(checked.said, Not(HasSubstr("NameRef")));
  EXPECT_THAT(checked.retention.details, testing::Contains("some counters are zeroed"));
}

TEST(RescueTest, AProfileIsFoundAfterAnyNumberOfStrayBytes) {
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    for (size_t size = 1; size <= 9; ++size) {
      LayoutCache cache;
      const std::string file = std::string(size, '\1') + Raw(Specimen(), {.order = order});
      EXPECT_EQ(SplitRaw(file, cache).back().extent.offset, size);
    }
  }
}

TEST(RescueTest, OneByteCountersHaveNoPaddingAndEvenOneCanBeCutOff) {
  instr::Profile profile{.flags = format::kOneByteCounters,
                         .records = {{instr::Name("f"), 1, {1}}}};
  const std::string single = Raw(profile);
  EXPECT_THAT(Checked(single.substr(0, SectionsOf(single).counters.offset)).retention.details,
              ElementsAre("the counters are gone"));
  profile.records[0].counters = {1, 1};
  EXPECT_THAT(Checked(With(Raw(profile), 128 + 48, uint32_t{1})).said,
              HasSubstr("no record claims 1 counter after those of record 0 [counter-gap]"));
}

TEST(RescueTest, AnOddHeaderFieldThatAMergeIgnoresIsNamedAtItsPlace) {
  const std::string file = Raw(Specimen());
  EXPECT_EQ(Checked(With(file, 120, '\3')).said,
            "byte 120: ValueKindLast is 3, not 2 [malformed]\n");
  EXPECT_EQ(Checked(With(file, 12, '\1')).said,
            "byte 8: the version has unknown flags 0x100000000 [malformed]\n");
}

TEST(RescueTest, WithoutRecordsABuildIdVouchesForOneWrongHeaderField) {
  const std::string whole = Raw(Specimen());
  const std::string file = With(whole, 24, '\4').substr(0, SectionsOf(whole).records.offset);
  EXPECT_THAT(Checked(file, {whole}).said, HasSubstr("NumData is 0x4 here"));
  EXPECT_THAT(Checked(With(file, 40, '\4'), {whole}).said, Not(HasSubstr("[odd-sibling]")));
}

TEST(RescueTest, ASiblingWithTheSameSizesOutranksAMajorityWithOthers) {
  instr::Profile larger = Specimen();
  larger.records[2].counters.push_back(1);
  const std::string whole = Raw(Specimen());
  const Checked checked(whole.substr(0, whole.size() - 9), {Raw(larger), Raw(larger), whole});
  EXPECT_THAT(checked.said, Not(HasSubstr("[odd-sibling]")));
  EXPECT_EQ(checked.records, Specimen().records);
}

TEST(RescueTest, WithoutABuildIdASiblingLendsItsHeaderOnlyIfAllNamesAgree) {
  instr::Profile profile = Specimen();
  profile.binary_ids.clear();
  const std::string whole = Raw(profile), file = With(whole, 40, '\x31');
  EXPECT_THAT(Checked(file, {whole}).retention.details, ElementsAre("header taken from sibling"));
  profile.records[2].name = instr::Name("a.c:helped");
  EXPECT_THAT(Checked(file, {Raw(profile)}).said, Not(HasSubstr("[odd-sibling]")));
}

TEST(RescueTest, ACutBitmapIsALossOfExtrasOnly) {
  instr::Profile profile = Specimen();
  profile.records[0].bitmap = {5, 6};
  const std::string file = Raw(profile);
  const uint64_t end = SectionsOf(file).bitmaps.end();
  EXPECT_FALSE(Checked(file.substr(0, end), {file}).retention.extras_lost);
  const Checked cut(file.substr(0, end - 1), {file});
  EXPECT_TRUE(cut.retention.extras_lost);
  EXPECT_FALSE(cut.retention.counts_unknown);
  EXPECT_THAT(cut.records.at(0).bitmap, ElementsAre(5, 0));
}

TEST(RescueTest, UniformCountersAreKeptOnlyIfAllAreThere) {
  instr::Profile profile = Specimen();
  for (instr::Record& record : profile.records) record.uniform_counters = record.counters;
  const std::string file = Raw(profile, {.version = 11});
  const uint64_t end = SectionsOf(file).uniform_counters.end();
  EXPECT_EQ(Checked(file.substr(0, end), {file}).records, profile.records);
  EXPECT_EQ(Checked(file.substr(0, end - 1), {file}).records, Specimen().records);
}

TEST(RescueTest, ACutStreamGivesNoMoreNamesThanItHasBytes) {
  std::string names = Must(instr::EncodeNames(std::vector(1000, instr::Name("f")), true));
  names.pop_back();
  Cursor section(names);
  EXPECT_EQ(RescueNameList(section).size(), names.size());
}

TEST(RescueTest, AnIndexedItemIsFoundOnceItIsWholeButNeverInsideAnother) {
  const auto scan = [](Bytes file) {
    std::vector<Extent> items;
    ScanIndexedRecords(file, [&](const instr::IndexedRecord& record) {
      items.push_back({record.item_offset, record.extent.end() - record.item_offset});
    });
    return items;
  };
  instr::Profile profile{.records = {{instr::Name("f"), 1, {5}}}};
  const std::string file = Must(instr::WriteIndexed(profile, 12));
  const Extent item = scan(file).at(0);
  EXPECT_THAT(scan(file.substr(0, item.end())), ElementsAre(item));
  EXPECT_THAT(scan(file.substr(0, item.end() - 1)), IsEmpty());
  profile.records[0].name = instr::Name(file.substr(item.offset, item.size));
  EXPECT_EQ(scan(Must(instr::WriteIndexed(profile, 12))).size(), 1U);

  profile.records[0] = {instr::Name("g"), 1, {5}};
  profile.records[0].bitmap.resize(item.size);
  std::string outer = Must(instr::WriteIndexed(profile, 12));
  const uint64_t inside = scan(outer).at(0).end() - 2 * item.size;
  outer.replace(inside, item.size, file, item.offset, item.size);
  EXPECT_THAT(scan(outer.substr(0, inside + item.size)), IsEmpty());
}

TEST(RescueTest, ARepeatedBlockOfAnIndexedFileDoublesNoCount) {
  const std::string file = Must(instr::WriteIndexed(Specimen(), 12));
  const instr::IndexedFile indexed = Must(instr::IndexedFile::Open(file));
  const Checked repeated(file.substr(0, indexed.header().directory_offset) +
                         file.substr(indexed.buckets_offset()));
  EXPECT_THAT(repeated.records, testing::UnorderedElementsAreArray(Specimen().records));
}

TEST(RescueTest, AnIndexedItemWithAWildSizeCostsNoOther) {
  const std::string file = Must(instr::WriteIndexed(Specimen(), 12));
  const uint64_t size_field = Must(instr::IndexedFile::Open(file)).buckets_offset() + 2 + 16;
  for (const size_t size : {file.size(), file.size() - 1}) {
    EXPECT_EQ(Checked(With(file, size_field + 2, '\x01').substr(0, size)).records.size(), 2U);
  }
}

TEST(RescueTest, AnIndexedFileWithABadHeaderHasNoKindToHoldAgainstOthers) {
  LayoutCache cache;
  const std::string file = Must(instr::WriteIndexed(Specimen(), 12));
  EXPECT_THAT(Examine(file, cache, nullptr).flags, ElementsAre(0));
  const Examination damaged = Examine(With(file, 0, 'x'), cache, nullptr);
  EXPECT_EQ(damaged.retention.records_kept, 3U);
  EXPECT_THAT(damaged.flags, IsEmpty());
}

TEST(BlameTest, AnOutlierIsOverAHundredTimesTheMedianOrImplausible) {
  const auto outliers = [](const std::vector<uint64_t>& values) {
    std::vector<std::vector<Share>> shares;
    shares.reserve(values.size());
    for (const uint64_t value : values) shares.push_back({{"f", "", {{"counter 0", value}}}});
    const BlamedCounter counter = Blame(shares).at(0).counters.at(0);
    std::string inputs;
    for (const BlamedCounter::Part& part : counter.parts) {
      absl::StrAppend(&inputs, part.input, part.outlier ? "! " : " ");
    }
    return inputs;
  };
  EXPECT_EQ(outliers({2, 200, 0}), "1 0 ");
  EXPECT_EQ(outliers({2, 201, 0}), "1! 0 ");
  EXPECT_EQ(outliers({0xf000'0000, 0xdeadbeef, 0xf000'0000}), "1! 0 2 ");
}

}  // namespace
}  // namespace profvet::check

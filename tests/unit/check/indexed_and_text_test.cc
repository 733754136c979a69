#include "absl/strings/str_replace.h"
#include "instr/check/diff.h"
#include "instr/io/indexed_reader.h"
#include "instr/io/text_writer.h"
#include "instr/salvage/explain.h"
#include "tests/unit/check/specimen.h"

namespace profvet::check {
namespace {

using ::testing::UnorderedElementsAre;

class IndexedTest : public ::testing::Test {
 protected:
  const std::string file_ = Must(instr::WriteIndexed(Specimen(), 12));
  const uint64_t directory_ = Must(instr::IndexedFile::Open(file_)).header().directory_offset;
};

TEST_F(IndexedTest, EveryVersionIsClean) {
  for (uint32_t version = 5; version <= format::kNewestIndexedVersion; ++version) {
    EXPECT_EQ(Checked(Must(instr::WriteIndexed(Specimen(), version))).said, "") << version;
  }
}

TEST_F(IndexedTest, TheSummaryTellsHowMuchACutTook) {
  const Checked checked(file_.substr(0, directory_ - 20));
  EXPECT_THAT(checked.said, HasSubstr("[truncated]"));
  EXPECT_EQ(checked.kept.size(), 2U);
  EXPECT_FALSE(checked.retention.counts_unknown);
  EXPECT_EQ(checked.retention.counts_kept + checked.retention.counts_lost, 100);
}

TEST_F(IndexedTest, AChangedCounterContradictsTheSummary) {
  const Checked checked(With(file_, file_.find("main") + 4 + 16, uint64_t{2}));
  EXPECT_THAT(checked.said, HasSubstr("gives 100 as the total count, but the records give 101"));
  EXPECT_TRUE(checked.retention.counts_unknown);
}

TEST_F(IndexedTest, ADamagedItemCostsNoOther) {
  for (const uint64_t offset : {file_.find("main"), file_.find("main") - 8}) {
    const Checked checked(With(file_, offset, uint16_t{0x7777}));
    EXPECT_THAT(checked.said, Not(IsEmpty()));
    EXPECT_THAT(checked.kept, UnorderedElementsAre("_ZN2ns4workEi", "a.c:helper"));
    EXPECT_EQ(checked.retention.counts_lost, 10);
  }
}

TEST_F(IndexedTest, CountersThatLookLikeLengthsDoNotEndTheSearch) {
  instr::Profile profile = Specimen();
  for (instr::Record& record : profile.records) record.counters.assign(2000, 40);
  const std::string file = Must(instr::WriteIndexed(profile, 12));
  for (const char* name : {"main", "work", "helper"}) {
    EXPECT_EQ(Checked(With(file, file.find(name), '?')).kept.size(), 2U) << name;
  }
}

TEST_F(IndexedTest, EachBucketIsChecked) {
  for (uint64_t bucket = 0; bucket < Load<uint64_t>(&file_[directory_]); ++bucket) {
    const Checked checked(With(file_, directory_ + 16 + 8 * bucket, uint64_t{77}));
    EXPECT_THAT(checked.said, HasSubstr("[bad-hash-table]"));
    EXPECT_EQ(checked.kept.size(), 3U);
  }
}

TEST_F(IndexedTest, AZeroedBinaryIdIsALoss) {
  const Checked checked(file_.substr(0, directory_) + std::string(4096, '\0'));
  EXPECT_THAT(checked.said, HasSubstr("[zeroed-range]"));
  EXPECT_EQ(checked.kept.size(), 3U);
  EXPECT_TRUE(checked.retention.extras_lost);
}

TEST_F(IndexedTest, JoinedFilesAreNoticed) {
  const Checked checked(file_ + file_);
  EXPECT_THAT(checked.said, HasSubstr("[trailing-data]"));
  EXPECT_TRUE(checked.retention.records_unknown);
  EXPECT_TRUE(checked.retention.counts_unknown);
}

TEST_F(IndexedTest, HotAndWarmMarksAreNoSuspects) {
  instr::Profile profile = Specimen();
  profile.records[0].counters = {UINT64_MAX, 0};
  EXPECT_EQ(Checked(Must(instr::WriteIndexed(profile, 12))).said, "");
}

TEST_F(IndexedTest, ZerosBeforeTheHashTableAreNotMarked) {
  const std::string old = Must(instr::WriteIndexed(Specimen(), 7));
  const uint64_t directory = Must(instr::IndexedFile::Open(old)).header().directory_offset;
  const std::string padded = With(old, 32, directory + 16).insert(directory, 16, '\0');
  const auto expect_unmarked = [](const MapEntry& entry) { EXPECT_FALSE(entry.damaged); };
  EXPECT_TRUE(salvage::Explain(padded, {.depth = 9}, expect_unmarked).empty());
}

TEST(DiffTest, TheOrderOfHotMarksAmongCountsDoesNotMatter) {
  const instr::Record hot{instr::Name("f"), 1, {UINT64_MAX, 9}};
  const instr::Record counted{instr::Name("f"), 1, {1, 2}};
  DiffProfiles({.records = {hot, hot, counted}}, {.records = {counted, hot, hot}},
               [](const Difference& difference) { ADD_FAILURE() << difference.field; });
}

TEST(TextTest, ValueLinesAfterABlankLineAreNoFunction) {
  EXPECT_THAT(Checked("f\n1\n1\n5\n1\n0\n1\n1\n\ng:68\n1\n1\n7\n\nh\n").kept, IsEmpty());
}

TEST(TextTest, ValueDataAfterABitmapIsSalvagedWithItsFunction) {
  instr::Profile profile = Specimen();
  profile.records[0].bitmap = {5};
  profile.records[0].sites[format::kMemopSize] = {{{8, 3}}};
  const Checked checked(Must(instr::WriteText(profile)) + "junk\n");
  EXPECT_THAT(checked.records, ::testing::UnorderedElementsAreArray(profile.records));
}

TEST(TextTest, ABadLineCostsOneFunction) {
  const Checked checked(
      absl::StrReplaceAll(Must(instr::WriteText(Specimen())), {{"\n15\n", "\nfifteen\n"}}));
  EXPECT_THAT(checked.said, HasSubstr("a.c:helper: expected a counter"));
  EXPECT_THAT(checked.kept, UnorderedElementsAre("main", "_ZN2ns4workEi"));
  EXPECT_TRUE(checked.retention.counts_unknown);
}

}  // namespace
}  // namespace profvet::check

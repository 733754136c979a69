#include "tests/unit/check/specimen.h"

namespace profvet::check {
namespace {

class RawTest : public ::testing::Test {
 protected:
  uint64_t RecordAt(uint64_t index) const { return at_.records.offset + 64 * index; }

  const std::string file_ = Raw(Specimen());
  const std::string sibling_ = Raw(Specimen(2), {.load_address = 0x70000});
  const instr::RawSections at_ = SectionsOf(file_);
};

TEST_F(RawTest, EveryVersionIsCleanAndIsRepairedFromASibling) {
  for (const uint32_t version : {7, 8, 9, 10, 11}) {
    for (const uint32_t width : {4, 8}) {
      for (const std::endian order : {std::endian::little, std::endian::big}) {
        SCOPED_TRACE(testing::Message() << version << " " << width);
        std::string file = Raw(Specimen(), {version, width, order});
        const std::string sibling = Raw(Specimen(3), {version, width, order, false, 0x70000});
        EXPECT_EQ(Checked(file, {sibling}).said, "");
        const uint64_t hash_byte = SectionsOf(file).records.offset + 10;
        file[hash_byte] ^= 4;
        const Checked checked(file, {sibling});
        EXPECT_THAT(checked.said,
                    HasSubstr("byte " + std::to_string(hash_byte) + ": main: FuncHash"));
        EXPECT_EQ(checked.records, Specimen().records);
      }
    }
  }
}

TEST_F(RawTest, NoFlippedBitOutsideTheCountersGivesAWrongRecord) {
  for (uint64_t bit = 0; bit < 8 * file_.size(); bit += 3) {
    if (bit / 8 - at_.counters.offset < at_.counters.size) continue;
    std::string file = file_;
    file[bit / 8] ^= 1 << bit % 8;
    EXPECT_EQ(Checked(file, {sibling_}).records, Specimen().records) << "bit " << bit;
  }
}

TEST_F(RawTest, ACutKeepsOnlyWholeFunctions) {
  const Checked checked(file_.substr(0, at_.counters.offset + 8 * 5 + 3), {sibling_});
  EXPECT_THAT(checked.said, HasSubstr("inside the counters [truncated]"));
  EXPECT_THAT(checked.kept, ElementsAre("main", "_ZN2ns4workEi"));
  EXPECT_TRUE(checked.retention.counts_unknown);
}

TEST_F(RawTest, NamesComeFromAnyProgramThatHasThem) {
  instr::Profile other = Specimen();
  other.binary_ids = {"another program"};
  other.records.pop_back();
  const Checked checked(file_.substr(0, at_.names.offset), {Raw(other)});
  EXPECT_THAT(checked.kept, ElementsAre("main", "_ZN2ns4workEi"));
  EXPECT_FALSE(checked.retention.counts_unknown);
  EXPECT_EQ(checked.retention.counts_lost, 20);
}

TEST_F(RawTest, ACutZlibStreamGivesItsFirstNames) {
  const std::string file = Raw(Specimen(), {.compress_names = true});
  EXPECT_THAT(Checked(file.substr(0, SectionsOf(file).names.end() - 10)).kept,
              ElementsAre("main", "_ZN2ns4workEi"));
}

TEST_F(RawTest, AFlippedNameHashIsNamedButNotGuessed) {
  const Checked checked(With(file_, RecordAt(1), instr::Name("_ZN2ns4workEi").ref() ^ 8));
  EXPECT_THAT(checked.said, HasSubstr("ns::work(int): no name has the hash"));
  EXPECT_THAT(checked.kept, ElementsAre("main", "a.c:helper"));
}

TEST_F(RawTest, OfTwoFunctionsOnTheSameCountersOnlyTheIntruderGoes) {
  const std::string file =
      With(file_, RecordAt(2) + 16, Load<uint64_t>(&file_[RecordAt(0) + 16]) - 128);
  const Checked checked(file);
  EXPECT_THAT(checked.said, HasSubstr("a.c:helper: record 2 claims counters of record 0"));
  EXPECT_THAT(checked.kept, ElementsAre("main", "_ZN2ns4workEi"));
  EXPECT_EQ(Checked(file, {sibling_}).records, Specimen().records);
}

TEST_F(RawTest, CountsThatNoRecordClaimsAreAnError) {
  const Checked checked(With(file_, RecordAt(1) + 48, uint32_t{2}));
  EXPECT_THAT(checked.said,
              HasSubstr("no record claims 1 counter after those of record 1 [counter-gap]"));
  EXPECT_THAT(checked.kept, ElementsAre("main", "a.c:helper"));
}

TEST_F(RawTest, AFlippedHeaderBitIsFoundWithoutHelp) {
  const Checked checked(With(file_, 40, uint64_t{7 + 1024}));
  EXPECT_EQ(checked.said,
            "byte 41: bit 2 of this byte, in NumCounters, is flipped [flipped-bit]\n");
  EXPECT_EQ(checked.records, Specimen().records);
}

TEST_F(RawTest, IdleCountersAreNotZeroedRecordsWhenTheHeaderIsWrong) {
  instr::Profile idle = Specimen();
  idle.records[0].counters.resize(40);
  const std::string file = Raw(idle);
  const Checked checked(With(file, 24, uint64_t{7}), {file});
  EXPECT_EQ(checked.said, "byte 24: NumData is 0x7 here, but 0x3 in sibling [odd-sibling]\n");
  EXPECT_EQ(checked.records, idle.records);
}

TEST_F(RawTest, AnImplausibleFunctionIsDroppedAlone) {
  const Checked checked(With(file_, at_.counters.offset + 24, uint64_t{0x7ffd12345678}));
  EXPECT_THAT(checked.said, HasSubstr("ns::work(int): counter 1 is suspect"));
  EXPECT_THAT(checked.kept, ElementsAre("main", "a.c:helper"));
  EXPECT_EQ(checked.retention.counts_lost, 50);
  EXPECT_EQ(checked.retention.counts_estimated, 40);
}

TEST_F(RawTest, ZerosThatRunOnFromTheRecordsAreNoCounts) {
  std::string file = file_;
  std::fill(&file[RecordAt(2)], &file[at_.counters.offset + 8], '\0');
  const Checked checked(file, {sibling_});
  EXPECT_THAT(checked.said,
              HasSubstr("in the function records and on into the counters [zeroed-range]"));
  EXPECT_THAT(checked.kept, ElementsAre("_ZN2ns4workEi", "a.c:helper"));
  EXPECT_TRUE(checked.retention.counts_unknown);
}

TEST_F(RawTest, ShiftedCountersAreNotBelieved) {
  for (const size_t size : {1, 8, 16}) {
    EXPECT_THAT(Checked(std::string(file_).erase(at_.counters.offset, size), {sibling_}).kept,
                IsEmpty());
    EXPECT_THAT(
        Checked(std::string(file_).insert(at_.counters.offset, size, '\0'), {sibling_}).kept,
        IsEmpty());
  }
}

// As continuous mode writes it, with the counters on pages of their own.
std::string PagePadded(std::string file) {
  const instr::RawSections at = SectionsOf(file);
  const uint64_t before = 4096 - at.counters.offset % 4096;
  const uint64_t after = 4096 - at.counters.size % 4096;
  file.insert(at.counters.end(), after, '\0').insert(at.counters.offset, before, '\0');
  return With(With(file, 32, before), 48, after);
}

TEST_F(RawTest, ASiblingWithOtherPaddingDoesNotShiftTheCounters) {
  instr::Profile large = Specimen();
  for (instr::Record& record : large.records) {
    while (record.counters.size() < 600) record.counters.push_back(record.counters.size());
  }
  const std::string tight = Raw(large);
  const std::string paged = PagePadded(tight);
  for (const auto& [file, sibling] : {std::pair(tight, paged), std::pair(paged, tight)}) {
    const Checked cut(file.substr(0, SectionsOf(file).names.offset), {sibling});
    EXPECT_TRUE(cut.records == large.records) << cut.said;
    const Checked miscounted(With(file, 24, uint64_t{0x30}), {sibling});
    EXPECT_TRUE(miscounted.records == large.records) << miscounted.said;
  }
}

TEST_F(RawTest, AnotherBuildLendsNoRecords) {
  instr::Profile anonymous = Specimen();
  anonymous.binary_ids.clear();
  instr::Profile rebuilt = anonymous;
  rebuilt.records[0] = {instr::Name("main"), 0x12, {1, 2, 3}};
  rebuilt.records[2] = {instr::Name("a.c:helper"), 0x34, {4}};
  const std::string file = Raw(anonymous);
  EXPECT_EQ(Checked(file.substr(0, file.size() - 9), {Raw(rebuilt)}).records, anonymous.records);
  EXPECT_EQ(Checked(file, {Raw(rebuilt)}).records, anonymous.records);
}

TEST_F(RawTest, ATornProfileAndItsSuccessorAreBothRecovered) {
  const Checked checked(file_.substr(0, at_.names.offset + 3) + sibling_, {sibling_});
  EXPECT_THAT(checked.said, HasSubstr("another profile starts here, inside the names"));
  EXPECT_EQ(checked.retention.counts_kept, 300);
}

TEST_F(RawTest, AppendedDataIsToldApart) {
  EXPECT_THAT(Checked(file_ + sibling_).said, HasSubstr("[appended-profile]"));
  EXPECT_THAT(Checked(file_ + Raw(Specimen(), {.version = 8})).said,
              HasSubstr("version 8 follows"));
  const Checked message(file_ + "Segmentation fault\n");
  EXPECT_THAT(message.said, HasSubstr("19 bytes of something else [trailing-data]"));
  EXPECT_FALSE(message.retention.counts_unknown);
  EXPECT_TRUE(Checked(file_ + sibling_.substr(8)).retention.counts_unknown);
}

TEST_F(RawTest, ValueDataIsNeverGivenToTheWrongFunction) {
  instr::Profile profile = Specimen();
  profile.records[1].sites[format::kMemopSize] = {{{8, 1}}};
  profile.records[2].sites[format::kMemopSize] = {{{16, 2}}};
  const std::string file = Raw(profile);
  const Checked cut(file.substr(0, file.size() - 1));
  EXPECT_EQ(cut.records[1], profile.records[1]);
  EXPECT_THAT(cut.records[2].sites[format::kMemopSize], ElementsAre(IsEmpty()));

  const Checked spurious(With(file, RecordAt(0) + 52, uint16_t{1}));
  EXPECT_THAT(spurious.said, HasSubstr("[value-block-mismatch]"));
  EXPECT_THAT(spurious.records[1].sites[format::kMemopSize], ElementsAre(IsEmpty()));
  EXPECT_EQ(spurious.retention.counts_kept, 100);
}

}  // namespace
}  // namespace profvet::check

// Damage at each place in a file, and on both sides of each limit.

#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "instr/check/map_writer.h"
#include "instr/check/programs.h"
#include "instr/check/rules.h"
#include "instr/io/text_writer.h"
#include "instr/salvage/explain.h"
#include "instr/salvage/raw_repair.h"
#include "tests/unit/check/specimen.h"

namespace profvet::check {
namespace {

// Offsets in the header are those of raw version 10.
class BoundsTest : public ::testing::Test {
 protected:
  static constexpr uint64_t kAddress = 0x7ffd'1234'5678;

  static std::string Flipped(std::string file, uint64_t offset, char bits) {
    file[offset] ^= bits;
    return file;
  }

  static std::string CountersOnly(const std::vector<uint64_t>& words) {
    ByteWriter out;
    out.Append(With(Raw({.flags = format::kDebugInfoCorrelated}), 40, uint64_t{words.size()}));
    for (const uint64_t word : words) out.U64(word);
    return out.Take();
  }

  const std::string file_ = Raw(Specimen());
  const instr::RawSections at_ = SectionsOf(file_);
  LayoutCache cache_;
};

TEST_F(BoundsTest, PastTheHeaderASiblingAddsItsFindingToThoseOfTheFileAlone) {
  const uint64_t last = at_.records.end() - 64;
  for (const uint64_t offset : {at_.header.end(), at_.binary_ids.offset + 27, at_.records.offset,
                                last + 16, last + 48, at_.names.offset + 2, at_.names.end() - 1}) {
    const std::string file = Flipped(file_, offset, 8);
    const Checked checked(file, {file_, file_});
    EXPECT_THAT(checked.said,
                testing::StartsWith(absl::StrCat(Checked(file).said, "byte ", offset, ": ")));
    EXPECT_THAT(checked.said, testing::EndsWith("in sibling and 1 other profile [odd-sibling]\n"));
    EXPECT_EQ(checked.records, Specimen().records) << offset;
  }
}

TEST_F(BoundsTest, ACutFileIsComparedAsFarAsItsHeaderItsIdAndItsWholeRecordsGo) {
  const Donor donor{Examine(file_, cache_, nullptr).layouts.at(0), "sibling"};
  const std::pair<uint64_t, uint64_t> cases[] = {{40, at_.header.end()},
                                                 {140, 141},
                                                 {at_.records.offset + 8, at_.records.offset + 64},
                                                 {at_.names.offset + 4, at_.names.offset + 5}};
  for (const auto& [damaged, least] : cases) {
    for (uint64_t size = 1; size < file_.size(); ++size) {
      std::string file = Flipped(file_, damaged, 1).substr(0, size);
      RawPart part = ExaminePart(file, {0, size}, cache_);
      salvage::RepairFromDonor(file, part, {&donor, true}, cache_);
      ASSERT_EQ(part.findings.Count(kOddSibling), size >= least ? 1U : 0U)
          << damaged << " " << size;
      ASSERT_EQ(file == file_.substr(0, size), size >= least || size <= damaged);
    }
  }
}

TEST_F(BoundsTest, ACutCostsJustTheFunctionsWhoseCountersItReaches) {
  for (uint64_t size = at_.counters.offset + 8; size < at_.names.end(); ++size) {
    const uint64_t counters = std::min<uint64_t>((size - at_.counters.offset) / 8, 7);
    const Retention kept = Checked(file_.substr(0, size), {file_}).retention;
    EXPECT_EQ(kept.counts_kept, counters == 7 ? 100 : counters >= 5 ? 80 : counters >= 2 ? 10 : 0);
    EXPECT_EQ(kept.counts_unknown, counters < 7) << size;
    EXPECT_EQ(
        std::ranges::count(kept.details, absl::StrCat(7 - counters, " of 7 counters are cut off")),
        counters < 7 ? 1 : 0);
  }
}

TEST_F(BoundsTest, TwoZerosAtTheStartOfTheNamesPutTheLastCounterInDoubt) {
  const std::string file = With(file_, at_.names.offset + 1, '\0');
  EXPECT_EQ(Checked(With(file, at_.names.offset, '\0'), {file_}).retention.counts_kept, 80);
  EXPECT_EQ(Checked(With(file_, at_.names.offset, uint16_t{0x100}), {file_}).retention.counts_kept,
            100);
}

TEST_F(BoundsTest, JunkIsALossOnlyIfItCouldBeAProfile) {
  const std::pair<std::string, bool> cases[] = {{"x", false},
                                                {"\x81", true},
                                                {"\xff", true},
                                                {"\x81......", true},
                                                {"\x81.......", false},
                                                {std::string(159, '\1'), false},
                                                {std::string(160, '\1'), true},
                                                {std::string(160, 'x') + "\n", false}};
  for (const auto& [junk, lost] : cases) {
    const Checked checked(file_ + junk);
    EXPECT_THAT(checked.said, HasSubstr(absl::StrCat("followed by ", junk.size(), " byte")));
    EXPECT_EQ(checked.retention.counts_kept, 100);
    EXPECT_EQ(checked.retention.counts_unknown, lost) << junk;
    EXPECT_EQ(checked.retention.records_unknown, lost) << junk;
  }
}

TEST_F(BoundsTest, AFlippedHeaderBitIsSoughtInTheFirstSixteenProfiles) {
  std::string before;
  for (int i = 0; i < 15; ++i) before += file_;
  const std::string damaged = Flipped(file_, 41, 4);
  EXPECT_THAT(Checked(before + damaged).said,
              HasSubstr(absl::StrCat("byte ", before.size() + 41, ": bit 2 of this byte")));
  EXPECT_THAT(Checked(before + file_ + damaged).said, Not(HasSubstr("[flipped-bit]")));
}

TEST_F(BoundsTest, TheQuickLookSumsAndSuspectsEveryCounter) {
  instr::Profile profile{.records = {{instr::Name("f"), 1}}};
  std::vector<uint64_t>& counters = profile.records[0].counters;
  for (uint64_t size = 1; size <= 25; ++size) {
    counters.push_back(0xdeadbeef);
    EXPECT_EQ(Examine(Raw(profile), cache_, nullptr).findings.Count(kCounterPoison), 1U);
    counters.back() = size;
    EXPECT_EQ(Examine(Raw(profile), cache_, nullptr).retention.counts_kept, size * (size + 1) / 2);
  }
  profile.records[0].sites[format::kMemopSize] = {{{8, 1}}, {{8, 0xdeadbeef}}};
  EXPECT_THAT(Describe(Examine(Raw(profile), cache_, nullptr).findings.list().at(0)),
              HasSubstr("f: a count of value site 1 is suspect"));
}

TEST_F(BoundsTest, ASuspectIsAnErrorOnlyAboveTheLargestRawCount) {
  for (const uint64_t excess : {0, 1}) {
    const std::string file = With(file_, at_.counters.offset, format::kLargestRawCount + excess);
    EXPECT_EQ(Examine(file, cache_, nullptr).findings.list().at(0).severity,
              excess > 0 ? Severity::kError : Severity::kWarning);
  }
}

TEST_F(BoundsTest, EveryListedSuspectHasItsFunction) {
  instr::Profile profile{.records = {{instr::Name("f"), 1}}};
  profile.records[0].counters.assign(kFindingsPerFileAndRule + 1, kAddress);
  for (const std::string& file :
       {Raw(profile), Must(instr::WriteIndexed(profile, 12)), Must(instr::WriteText(profile))}) {
    EXPECT_THAT(Checked(file).said, HasSubstr("f: counter 100 is suspect"));
  }
}

TEST_F(BoundsTest, CutoffsAreComparedUnlessTheTotalMayHaveWrapped) {
  for (const uint64_t excess : {0, 1}) {
    const std::string file = Must(instr::WriteIndexed(
        {.records = {{instr::Name("f"), 1, {format::kLargestRawCount + excess}}}}, 7));
    // The first cutoff follows 5 words of header and 8 of summary.
    for (const uint64_t word : {13, 14, 15}) {
      EXPECT_EQ(
          Examine(Flipped(file, 8 * word, 2), cache_, nullptr).findings.Count(kSummaryMismatch),
          1 - excess);
    }
  }
}

TEST_F(BoundsTest, APointerOfAnotherReleaseLiesWithinTwoGibibytes) {
  constexpr uint64_t kReach = uint64_t{1} << 31;
  const std::string old = Raw(Specimen(), {.version = 7});
  const auto relative = [&](uint64_t pointer) {
    return Checked(With(old, SectionsOf(old).records.offset + 16, pointer)).said;
  };
  EXPECT_THAT(relative(1 - kReach), HasSubstr("has a relative pointer"));
  EXPECT_THAT(relative(-kReach), HasSubstr("[pointer-out-of-range]"));
  const auto absolute = [&](uint64_t names, uint64_t pointer) {
    return Checked(With(With(file_, 96, names), at_.records.offset + 16, pointer)).said;
  };
  EXPECT_THAT(absolute(kReach + 1, 2 * kReach), HasSubstr("has an absolute pointer"));
  EXPECT_THAT(absolute(kReach, kReach), HasSubstr("[pointer-out-of-range]"));
}

TEST_F(BoundsTest, CopiesOfAWeakFunctionCannotMultiplyAFileWithoutBound) {
  // Five copies of 32,980 counters take 256 KiB more than four times the records and counters.
  for (const uint32_t counters : {32'980, 32'981}) {
    instr::Profile profile{.records = std::vector<instr::Record>(6, {instr::Name("f"), 1, {0}})};
    profile.records[0].counters.assign(counters, 1);
    std::string file = Raw(profile);
    for (uint64_t record = 128 + 64; record < 128 + 6 * 64; record += 64) {
      Store(&file[record + 16], Load<uint64_t>(&file[record - 64 + 16]) - 64);
      Store(&file[record + 48], counters);
    }
    EXPECT_EQ(Examine(file, cache_, nullptr).findings.Count(kCounterOverlap) > 0,
              counters > 32'980);
  }
}

TEST_F(BoundsTest, AProgramCannotClaimCountersOutOfAllProportion) {
  constexpr uint64_t kMost = (1 << 24) + 1024 * 64;
  for (const auto section : {&program::Module::counters, &program::Module::bitmaps}) {
    program::Module module{.record_bytes = std::string(64, '\0')};
    (module.*section).size = kMost;
    EXPECT_EQ(Must(BlankProfileOf(module, 10)).size(), 128 + 64 + kMost);
    ++(module.*section).size;
    EXPECT_THAT(Complaint(BlankProfileOf(module, 10)), HasSubstr("impossibly large"));
  }
}

TEST_F(BoundsTest, PlacesEndWhereTheNextBegin) {
  const instr::RawSegment segment = Must(instr::RawSegment::Open(file_));
  EXPECT_EQ(SectionAt(segment, at_.names.offset - 1), "the counters");
  EXPECT_EQ(SectionAt(segment, at_.names.offset), "the names");
  EXPECT_EQ(SectionAt(segment, at_.names.end()), "the padding");
  EXPECT_EQ(SectionAt(segment, at_.values_offset), "the value data");
  const RawPart part{.zeroed = {{10, 10}}};
  for (const Extent inside : {Extent{9, 2}, {19, 1}})
    EXPECT_NE(ZeroedWithin(part, inside), nullptr);
  for (const Extent outside : {Extent{9, 1}, {20, 1}, {15, 0}}) {
    EXPECT_EQ(ZeroedWithin(part, outside), nullptr) << outside.offset;
  }
}

TEST_F(BoundsTest, CountsWhoseRecordsCannotBeHadAreLostOnceTheFileNeedsSalvage) {
  const std::string file = CountersOnly({5, 7}) + CountersOnly({30});
  const Retention intact = Examine(file, cache_, nullptr).retention;
  EXPECT_EQ(intact.counts_kept, 42);
  EXPECT_TRUE(intact.records_unknown);
  const Retention damaged = Examine(file_ + file + "junk", cache_, nullptr).retention;
  EXPECT_EQ(damaged.counts_kept, 100);
  EXPECT_EQ(damaged.counts_lost, 42);
}

TEST_F(BoundsTest, OnlyAShortageInRestoringRecordsStopsASurvey) {
  const std::string file = CountersOnly({5, 7});
  const auto survey = [&](const Result<std::string>& restored) {
    return salvage::Survey::Run(std::vector<merge::Input>{{"a", 1, file}},
                                {.restore = [=](const instr::RawSegment&) { return restored; }});
  };
  EXPECT_EQ(Complaint(survey(Finding(kOutOfResources, "why"))), "why [out-of-resources]");
  EXPECT_THAT(Must(survey(Finding(kMalformed, "why"))).files()[0].retention.details,
              ElementsAre("why"));
  EXPECT_THAT(Must(survey(file_.substr(0, 200))).files()[0].retention.details,
              ElementsAre("the program's records do not account for its counters"));
}

TEST_F(BoundsTest, RestoredRecordsNameEachSuspectAtItsPlaceButCannotVouchForPadding) {
  const std::vector<uint64_t> counters = {kAddress, kAddress, 1, 2};
  const auto examine = [&](const std::string& file) {
    return Examine(file, cache_, nullptr, {}, [&](const instr::RawSegment&) {
      return Raw({.records = {{instr::Name("f"), 1, counters}}});
    });
  };
  const Examination whole = examine(CountersOnly(counters));
  ASSERT_EQ(whole.findings.list().size(), 2U);
  EXPECT_THAT(Describe(whole.findings.list()[0]), HasSubstr("byte 128: f: counter 0 is suspect"));
  EXPECT_THAT(Describe(whole.findings.list()[1]), HasSubstr("byte 136: f: counter 1 is suspect"));
  const Retention padded = examine(With(CountersOnly({1, 2, 3, 4}), 32, uint64_t{8})).retention;
  EXPECT_EQ(padded.records_kept, 0U);
  EXPECT_TRUE(padded.records_unknown && padded.counts_unknown);
}

TEST_F(BoundsTest, JunkAfterCountersWithoutRecordsCostsNoBitmap) {
  const instr::Profile profile{.records = {{instr::Name("f"), 1, {1, 2}, {5}}}};
  const std::string file = With(With(CountersOnly({1, 2}), 56, '\1'), 64, '\7') +
                           std::string("\5\0\0\0\0\0\0\0junk", 12);
  std::vector<instr::Record> records;
  Examine(
      file, cache_, nullptr, [&](const instr::Profile& kept) { records = kept.records; },
      [&](const instr::RawSegment&) { return Raw(profile); });
  EXPECT_EQ(records, profile.records);
}

TEST_F(BoundsTest, WindowsCountersWithoutRecordsAreMappedAtTheirSkew) {
  std::vector<std::string> counters;
  salvage::Explain(CountersOnly({uint64_t{5} << 56, uint64_t{7} << 56, 0}), {.depth = 2},
                   [&](const MapEntry& entry) {
                     if (entry.depth < 2) return;
                     counters.push_back(absl::StrCat(entry.extent.offset, ": ", entry.value));
                   });
  EXPECT_THAT(counters, ElementsAre("135: 5", "143: 7"));
}

TEST_F(BoundsTest, ALongNameIsCutAndAHugeOneIsNotDemangled) {
  const std::string most(300, 'a');
  EXPECT_EQ(ShownName(most), most);
  EXPECT_EQ(ShownName(most + "a"), most + "...");
  const std::string huge = "_Z4800" + std::string(4800, 'a') + "v";
  EXPECT_EQ(ShownName(huge), huge.substr(0, 300) + "...");
}

TEST_F(BoundsTest, TheMapOfATornProfileEndsWhereTheNextStarts) {
  std::string map;
  salvage::Explain(file_.substr(0, 200) + file_, {.depth = 0}, [&](const MapEntry& entry) {
    absl::StrAppend(&map, entry.field, " ", entry.extent.offset, "+", entry.extent.size, ", ");
  });
  EXPECT_THAT(map, HasSubstr("function records 160+40, header 200+128, "));
}

TEST_F(BoundsTest, BuildIdsAreMappedWithOrWithoutPadding) {
  for (const uint64_t size : {11, 16}) {
    const MapOptions options;
    std::vector<Extent> ids;
    const auto sink = [&](const MapEntry& entry) { ids.push_back(entry.extent); };
    MapWriter(file_, options, sink).AddBinaryIds({0, 2 * size}, {"abc", "def"});
    EXPECT_THAT(ids, ElementsAre(Extent{0, size}, Extent{size, size}));
  }
}

TEST_F(BoundsTest, SectionsOfAMapNeverOverlap) {
  const MapOptions options;
  std::string fields;
  const auto sink = [&](const MapEntry& entry) { fields += entry.field + " "; };
  MapWriter map("0123456789abcdefghij", options, sink);
  EXPECT_TRUE(map.Add({{0, 2}, 0, "first"}));
  EXPECT_FALSE(map.Add({{1, 2}, 0, "overlapping"}));
  EXPECT_TRUE(map.Add({{9, 1}, 0, "second"}));
  EXPECT_TRUE(map.Add({{18, 2}, 0, "third"}));
  EXPECT_FALSE(map.Add({{20, 1}, 0, "outside"}));
  EXPECT_EQ(fields, "first padding second unreadable third ");
}

}  // namespace
}  // namespace profvet::check

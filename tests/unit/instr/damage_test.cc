// Each test writes a good file, spoils one field, and checks the complaint.

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "instr/io/indexed_reader.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_segment.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"
#include "tests/support/results.h"

namespace profvet::instr {
namespace {

using ::testing::HasSubstr;

Profile TwoFunctions() {
  Profile profile{.records = {{.name = Name("f"), .hash = 1, .counters = {5, 6}},
                              {.name = Name("g"), .hash = 2, .counters = {7}}}};
  profile.records[1].sites[format::kCallTarget] = {{{Name("f").ref(), 7}}};
  return profile;
}

class RawDamage : public testing::Test {
 protected:
  template <typename T>
  std::string After(uint64_t offset, T value) {
    Store(&file_[offset], value);
    return Complaint(ReadProfile(file_));
  }

  std::string file_ = Must(WriteRaw(TwoFunctions(), {.compress_names = true}));
  const RawSections at_ = Must(RawSegment::Open(file_)).sections();
  const format::RawRecordFields fields_ = format::RecordFieldsOf(10, 8);
};

TEST_F(RawDamage, ACutSaysWhereItFalls) {
  const uint64_t cut = at_.counters.offset + 3;
  EXPECT_THAT(Complaint(ReadProfile(file_.substr(0, cut))),
              HasSubstr(absl::StrCat("ends at byte ", cut, " of ", at_.values_offset,
                                     ", inside the counters")));
}

TEST_F(RawDamage, EveryPrefixIsTruncated) {
  for (size_t size = 1; size < file_.size(); ++size) {
    EXPECT_THAT(Complaint(ReadProfile(file_.substr(0, size))), HasSubstr("[truncated]")) << size;
  }
}

TEST_F(RawDamage, UnknownVersion) {
  EXPECT_THAT(After(8, uint32_t{6}), HasSubstr("byte 8: raw version 6"));
}

TEST_F(RawDamage, SectionSizeThatWraps) {
  EXPECT_THAT(After(24, uint64_t{1} << 58), HasSubstr("add up to more than"));
}

TEST_F(RawDamage, CountersPastTheirSection) {
  EXPECT_THAT(
      After(at_.records.offset + fields_.num_counters, uint32_t{4}),
      HasSubstr("byte 128: f: record 0 puts 32 bytes of counters at offset 0 of a section of 24"));
}

TEST_F(RawDamage, RecordWithoutCounters) {
  EXPECT_THAT(After(at_.records.offset + fields_.num_counters, uint32_t{0}),
              HasSubstr("no counters"));
}

TEST_F(RawDamage, NamesThatDoNotInflate) {
  EXPECT_THAT(After(at_.names.offset + 4, uint16_t{0xffff}), HasSubstr("in the names"));
}

TEST_F(RawDamage, ValueBlockOfImpossibleSize) {
  EXPECT_THAT(After(at_.values_offset, uint32_t{12}),
              HasSubstr("g: a value block claims 12 bytes"));
}

TEST_F(RawDamage, ZerosMayFollowButNothingElse) {
  EXPECT_EQ(Must(ReadProfile(file_ + std::string(16, '\0') + file_ + '\0')).records.size(), 4U);
  EXPECT_THAT(Complaint(ReadProfile(file_ + "junk")), HasSubstr("4 bytes that are no profile"));
  EXPECT_THAT(Complaint(ReadProfile(file_ + Must(WriteRaw(TwoFunctions(), {.version = 8})))),
              HasSubstr("raw version 8 follows one of version 10"));
}

TEST(RawLimits, RecordsThatAllClaimOneLargeRangeAreRefused) {
  Profile profile{.records = {1000, {.name = Name("f"), .counters = {0}}}};
  profile.records[0].counters.resize(50000);
  std::string file = Must(WriteRaw(profile, {.version = 7}));
  const uint64_t records = format::RawHeaderSize(7);
  for (uint64_t i = 1; i < 1000; ++i) file.replace(records + i * 48, 48, file.substr(records, 48));
  EXPECT_THAT(Complaint(ReadProfile(file)), HasSubstr("[limit-exceeded]"));
}

TEST(IndexedDamage, EveryPrefixIsRefused) {
  const std::string file = Must(WriteIndexed(TwoFunctions(), 13));
  for (size_t size = 1; size < file.size(); ++size) {
    EXPECT_THAT(Complaint(ReadProfile(file.substr(0, size))), HasSubstr("[truncated]")) << size;
  }
}

TEST(IndexedDamage, RecordsThatTheDirectoryDoesNotCount) {
  std::string file = Must(WriteIndexed(TwoFunctions(), 13));
  Store(&file[Must(IndexedFile::Open(file)).header().directory_offset + 8], uint64_t{1});
  EXPECT_THAT(Complaint(ReadProfile(file)), HasSubstr("counts 1 names, but more records follow"));
}

TEST(ForeignFiles, AreNamedForWhatTheyAre) {
  EXPECT_THAT(Complaint(ReadProfile("\x81rforpm\xff")), HasSubstr("MemProf"));
  EXPECT_THAT(Complaint(ReadProfile("\x84\xe4\xd0\xb1\xf4\xc9\x94\xa8\x53")),
              HasSubstr("sample profile"));
  EXPECT_THAT(Complaint(ReadProfile("\177ELF")), HasSubstr("a program"));
  EXPECT_THAT(Complaint(ReadProfile(std::string(64, '\0'))), HasSubstr("starts with zeros"));
}

TEST(Writers, RefuseToDropData) {
  Profile profile = TwoFunctions();
  profile.records[0].bitmap = {1};
  EXPECT_THAT(
      Complaint(WriteIndexed(profile, 10)),
      HasSubstr(
          "f: indexed version 10 cannot hold MC/DC bitmaps; that takes version 11 (LLVM 18)"));
  EXPECT_THAT(Complaint(WriteRaw(profile, {.version = 8})), HasSubstr("cannot hold MC/DC bitmaps"));
  EXPECT_THAT(Complaint(WriteIndexed({.flags = format::kTemporal}, 9)),
              HasSubstr("temporal traces"));
}

TEST(IndexedDamage, EachPartAroundTheRecordsIsValidated) {
  Profile profile = TwoFunctions();
  profile.flags = format::kTemporal;
  profile.binary_ids = {"id"};
  profile.vtable_names = {Name("v")};
  profile.traces = {{1, {2}}};
  const std::string good = Must(WriteIndexed(profile, 12));
  const format::IndexedHeader at = Must(IndexedFile::Open(good)).header();
  for (const auto& [offset, complaint] :
       {std::pair(uint64_t{0}, "byte 0: not an indexed profile [unknown-format]"),
        {at.binary_ids_offset + 8, "the binary IDs runs past its stated end"},
        {at.vtable_names_offset + 8, "the names runs past its stated end"},
        {at.traces_offset, "inside the temporal traces"},
        {at.traces_offset + 24, "inside the temporal traces"}}) {
    EXPECT_THAT(Complaint(ReadIndexed(std::string(good).replace(offset, 1, "c"))),
                HasSubstr(complaint));
  }
}

TEST(IndexedDamage, TheMemProfFlagCountsFromVersion8) {
  EXPECT_EQ(Must(ReadProfile(Must(WriteIndexed({.flags = format::kMemProf}, 7)))).flags, 0U);
  EXPECT_THAT(Complaint(ReadProfile(Must(WriteIndexed({.flags = format::kMemProf}, 8)))),
              HasSubstr("byte 8: the profile has a MemProf section"));
}

}  // namespace
}  // namespace profvet::instr

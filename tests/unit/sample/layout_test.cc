// Where things lie in a file: the map that `explain` shows, and the places of faults.

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "sample/check/byte_map.h"
#include "tests/unit/sample/profiles.h"

namespace profvet::sample {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

// "DEPTH OFFSET+SIZE FIELD=VALUE" for each entry, with "!" if it is damaged.
std::string MapOf(Bytes file, int depth, const std::optional<FunctionQuery>& function = {},
                  const Names& known = {}) {
  std::string text;
  const auto list = [&](const MapEntry& it) {
    absl::StrAppend(&text, it.depth, " ", it.extent.offset, "+", it.extent.size, " ", it.field,
                    it.value.empty() ? "" : "=", it.value, it.damaged ? "!\n" : "\n");
  };
  Findings findings;
  MapBytes(file, function, depth, known, list, findings);
  return text;
}

// It has the names f and g, and one function, which starts at byte 52.
std::string GccFileOf(const std::vector<uint32_t>& words) {
  ByteWriter out;
  out.Append("adcg*704");
  for (const uint32_t word : {5U, 0xaa000000, 0U, 2U, 1U, 0x66U, 1U, 0x67U, 0xac000000, 0U, 1U}) {
    out.U32(word);
  }
  for (const uint32_t word : words) out.U32(word);
  return out.Take();
}

std::string SmallGccFile() { return GccFileOf({3, 0, 0, 1, 0, 0x20001, 1, 9, 0, 7, 1, 0, 4, 0}); }

TEST(SampleMap, NamesEachKindOfLineAndMarksABadOne) {
  EXPECT_EQ(MapOf("f:1:0\n 1: 1\n 1: vtables A:1\n 2: g:1\n !Flat\n\xef\xbb\xbf# c\nx", 3),
            "0 0+51 text\n2 0+42 profile=f\n3 0+5 header=f:1:0\n3 6+5 line= 1: 1\n"
            "3 12+15 vtables= 1: vtables A:1\n3 28+7 inlinee= 2: g:1\n3 36+6 metadata= !Flat\n"
            "2 43+6 comment=\xef\xbb\xbf# c\n1 50+1 damage!\n");
  EXPECT_EQ(MapOf("f:1:0\nx", 0), "0 0+7 text\n");
  EXPECT_EQ(MapOf(Bytes("\0\0", 2), 1), "0 0+2 unread bytes!\n1 0+1 damage!\n");
}

TEST(SampleMap, HasThePartsOfRawBinary) {
  const std::string file = FileOf(ProfileOf("f:1:0\n"), {Encoding::kRawBinary});
  EXPECT_EQ(MapOf(file, 0),
            "0 0+10 the header\n0 10+85 the summary\n0 95+3 the name table\n"
            "0 98+5 the function profiles\n");
  EXPECT_THAT(MapOf(file, 2),
              EndsWith("1 94+1 counts taken=0\n0 95+3 the name table\n2 95+1 number of names=1\n"
                       "2 96+2 name=f\n0 98+5 the function profiles\n2 98+5 profile=f\n"));
  for (const auto& [size, part] :
       {std::pair(9, "header"), {10, "summary"}, {95, "name table"}, {99, "function profiles"}}) {
    EXPECT_THAT(Complaint(Parse(file.substr(0, size))), HasSubstr(absl::StrCat("the ", part)));
  }
}

TEST(SampleMap, ASectionThatIsCutOrOverlapsAnotherIsDamaged) {
  std::string file = FileOf(ProfileOf("f:1:0\n"));
  EXPECT_THAT(MapOf(file.substr(0, file.size() - 1), 1), EndsWith("+2 the offset table!\n"));
  // The empty symbol list becomes an unknown section that starts inside the name table.
  const format::sample::SectionHeader names = Must(Parse(file)).sections[1];
  for (size_t at = 18 + 5 * 32; const uint64_t field : {9UL, 0UL, names.offset + 1, names.size}) {
    Store(&file[std::exchange(at, at + 8)], field);
  }
  EXPECT_THAT(MapOf(file, 0),
              HasSubstr(absl::StrCat("+3 the name table\n0 ", names.offset + 3,
                                     "+1 a section of unknown type!\n0 ", names.offset + 4)));
}

TEST(SampleMap, ACompressedSectionIsOneFieldAndGuidsBorrowNames) {
  const Profile profile = ProfileOf("f:1:0\n");
  const std::string packed = FileOf(profile, {.compress = true});
  EXPECT_THAT(
      MapOf(packed, 3),
      testing::ContainsRegex("profiles\n2 [0-9+]+ plain size=5\n2 [0-9+]+ packed size=[0-9]+\n"
                             "2 [0-9+]+ zlib stream\n0 "));
  EXPECT_THAT(MapOf(packed, 3), testing::Not(HasSubstr("profile=")));
  EXPECT_THAT(MapOf(FileOf(profile, {.md5 = true}), 2, FunctionQuery("f"), profile.names),
              EndsWith("+5 profile=f\n"));
}

TEST(SampleGcc, EachPartAndFieldIsMapped) {
  EXPECT_EQ(TextOf(ProfileOf(SmallGccFile())), "f:9:3\n 2.1: 9 g:4\n");
  EXPECT_EQ(Must(Parse(SmallGccFile())).encoding, Encoding::kRawBinary);
  EXPECT_EQ(MapOf(SmallGccFile() + "more", 1),
            "0 0+12 the header\n1 0+8 magic and version\n1 8+4 stamp=5\n0 12+28 the name table\n"
            "0 40+68 the function profiles\n0 108+4 the sections for GCC alone\n");
  EXPECT_THAT(MapOf(SmallGccFile(), 2),
              HasSubstr("2 16+4 section's length=0\n2 20+4 number of entries=2\n"
                        "2 24+4 words in the name=1\n2 28+4 name\n"));
  EXPECT_THAT(MapOf(SmallGccFile(), 3, FunctionQuery("f")),
              testing::StartsWith("2 52+56 profile=f\n3 52+8 head count=3\n3 60+4 name index=0\n"));
}

TEST(SampleGcc, EveryTruncationNamesItsPartAndKeepsNoHalfFunction) {
  const std::string file = SmallGccFile();
  for (size_t size = 8; size < file.size(); ++size) {
    const char* part = size < 12 ? "header" : size < 40 ? "name table" : "function profiles";
    Findings damage;
    const ParsedFile parsed = Must(
        Parse(file.substr(0, size), {.on_damage = [&](const Finding& it) { damage.Add(it); }}));
    EXPECT_TRUE(parsed.profile.records.empty());
    EXPECT_EQ(Lines(damage.list()), absl::StrCat("byte ", size, ": ends at byte ", size,
                                                 ", inside the ", part, " [truncated]\n"));
  }
}

TEST(SampleGcc, ABadFieldIsNamedAtItsByte) {
  const auto with = [](size_t at, char value) {
    std::string file = SmallGccFile();
    file[at] = value;
    return file;
  };
  EXPECT_THAT(Complaint(Parse(with(88, 6))),
              HasSubstr("byte 88: the kind of target is 0x6, but must be 0x7"));
  EXPECT_THAT(Complaint(Parse(with(96, 1))),
              HasSubstr("byte 92: the name index is 4294967297, but must be below 2"));
  EXPECT_THAT(MapOf(with(60, 2), 0), EndsWith("0 64+44 unread bytes!\n"));
}

TEST(SampleGcc, InliningUpToTheLimitWorksAndPastItIsRefused) {
  const auto nested = [](size_t depth) {
    std::vector<uint32_t> words = {0, 0, 0};
    for (size_t i = 1; i < depth; ++i) words.insert(words.end(), {0, 1, 0, 0});
    words.resize(words.size() + 2);
    return Parse(GccFileOf(words)).status();
  };
  EXPECT_EQ(Complaint(nested(kDeepestContext)), "ok");
  const Status refused = nested(kDeepestContext + 1);
  ASSERT_THAT(Complaint(refused), HasSubstr(absl::StrCat("byte ", 64 + 16 * 2048, ": calling")));
  EXPECT_THAT(refused.finding().remedy, HasSubstr("Shorten the contexts"));
}

}  // namespace
}  // namespace profvet::sample

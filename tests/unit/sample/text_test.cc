#include <gmock/gmock.h>

#include "absl/strings/str_replace.h"
#include "sample/io/selection.h"
#include "tests/unit/sample/profiles.h"

namespace profvet::sample {
namespace {

using testing::HasSubstr;

constexpr char kNestedText[] =
    "main:1000:3\n 1: 10\n 2.1: 20 bar:15 foo:5\n 2.1: vtables A:3 B:9 \n 3: foo:300\n  1: 100\n"
    "  !CFGChecksum: 7\n 3: vtables A:1 \n !CFGChecksum: 99\n !Attributes: 1\n";

std::string Rewritten(Bytes text) { return TextOf(ProfileOf(text)); }
std::string HexText(Bytes file) { return FileOf(ProfileOf(file), {Encoding::kText, true}); }

TEST(SampleText, EveryKindOfLineReadsBack) { EXPECT_EQ(Rewritten(kNestedText), kNestedText); }

TEST(SampleText, ReadsAsPeopleSaveIt) {
  for (const char* ending : {"\r\n", "  \n", "\t\r\n\r\n", "\n  # note\n"}) {
    const std::string saved = absl::StrReplaceAll(kNestedText, {{"\n", ending}});
    EXPECT_EQ(Rewritten("\xef\xbb\xbf" + saved), kNestedText);
  }
  for (const std::string start : {"", "\r\n", "# note\n"}) {
    EXPECT_EQ(Rewritten("f:1:0\n\xef\xbb\xbf" + start + "f:2:0\n"), "f:3:0\n");
  }
  EXPECT_EQ(Rewritten("f:1:0\n    1: 1"), "f:1:0\n 1: 1\n");
}

TEST(SampleText, RepeatsAddUpExceptTargetsWithinALine) {
  EXPECT_EQ(Rewritten("f:1:1\n 1: 1 g:5 g:2\n 1: 3 g:1\n 2: h:1\n 2: h:2\nf:2:2\n 1: 1\n"),
            "f:3:3\n 1: 5 g:3\n 2: h:3\n");
}

TEST(SampleText, NamesMayHoldColonsAndSpaces) {
  for (const char* text :
       {"a.c:ns::f(int, int):9:0\n 1: 2 -[A b:]:2 operator new:1\n 2: x::y z:3\n",
        "[ns::f:3 @ ns::g]:9:0\n"}) {
    EXPECT_EQ(Rewritten(text), text);
  }
  EXPECT_EQ(ProfileOf("[ns::f:3 @ g]:9:0").records[0].context[0], (Frame{GuidOf("ns::f"), {3}}));
}

TEST(SampleText, NumbersMayFillTheirFields) {
  const char* text =
      "f:18446744073709551615:9999999999999999999\n 4294967295.4294967295: 1\n"
      " !CFGChecksum: 18446744073709551615\n !Attributes: 4294967295\n";
  EXPECT_EQ(Rewritten(text), text);
  EXPECT_EQ(Rewritten("f:1:0\n 65535.0: 1\n 65536.0: 1\n"), "f:1:0\n 65535: 1\n 65536.0: 1\n");
  EXPECT_EQ(Rewritten("f:000000000000000000001:0\n"), "f:1:0\n");
  EXPECT_EQ(Rewritten("[f:-2.1 @ g]:1:0\n"), "[f:4294967294.1 @ g]:1:0\n");
}

TEST(SampleText, OnlyAnAtSignBetweenSpacesPartsFrames) {
  for (const char* name : {"a@b", "a @b", "a@ b", "a@@ b", "a @", "@ b", "a:1x", "a:", "a:-"}) {
    Names names;
    EXPECT_EQ(Must(ParseContext(name, names)), (Context{{GuidOf(name)}})) << name;
  }
  EXPECT_EQ(Rewritten("[a@ @ b@c @ d]:1:0\n"), "[a@:0 @ b@c:0 @ d]:1:0\n");
  EXPECT_THAT(Complaint(Parse("[ @ b]:1:0\n")), HasSubstr("has no function"));
}

TEST(SampleText, ItsLinesTellWhatKindOfProfileItIs) {
  const std::pair<const char*, Traits> cases[] = {
      {"f:1:0\n !Attributes: 5\n !Flat\n", {}},
      {"f:1:0\n !Attributes: 2\ng:1:0\n !Attributes: 1\n", {.pre_inlined = true}},
      {"f:1:0\n 1: g:1\n  !CFGChecksum: 0\n", {.probes = true}},
      {"[f]:1:0\ng:1:0\n", {.contexts = true}},
      {"f:1:0\n 1: 1 g.__uniq.1:1\n", {.unique_suffixes = true}}};
  for (const auto& [text, traits] : cases) {
    const Profile profile = ProfileOf(text);
    EXPECT_EQ(profile.traits, traits) << text;
    EXPECT_EQ(ProfileOf(FileOf(profile, {.md5 = true})).traits, traits) << text;
    EXPECT_EQ(SelectFunction(profile, "f").traits, traits) << text;
  }
}

TEST(SampleText, ANulInTheFirst64BytesMeansThatItIsNoText) {
  for (const auto& [start, size, complaint] : {std::tuple("adcg", 63, "GCC's format"),
                                               {"adcg", 64, "a NUL byte in text"},
                                               {"text", 63, "not a sample profile"},
                                               {"text", 64, "a NUL byte in text"}}) {
    EXPECT_THAT(Complaint(Parse(start + std::string(size - 4, 'x') + '\0')), HasSubstr(complaint));
  }
}

TEST(SampleText, HasNoVersionAndNoMd5Table) {
  const ParsedFile file = Must(Parse("adcg:1:0\n"));
  EXPECT_EQ(std::tuple(file.encoding, file.size, file.version, file.md5),
            std::tuple(Encoding::kText, 9U, 0U, false));
}

TEST(SampleText, ErrorsNameTheLineAndTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"f:1:0\n\t1: 1\n", "line 2: indented with a tab"},
      {"f:1:0\n -1: 1\n", "line 2: expected OFFSET"},
      {"f:1:0\n 65536: 1\n", "line 2: the line offset 65536 is above 65535"},
      {"f:1:0\n 65536: a.b:1\n", "line 2: the line offset 65536 is above 65535"},
      {"f:1:0\n 1.4294967296: 1\n", "line 2: expected OFFSET"},
      {"f:1:0\n\n 1: 18446744073709551616\n", "line 3: expected a count below 2^64"},
      {"f:1:0\n 1: 1 g\n", "line 2: expected TARGET:COUNT, found 'g'"},
      {"f:1:0\n !Colour: 1\n", "line 2: expected !CFGChecksum"},
      {"f:1:0\n !Attributes: 4294967296\n", "line 2: expected !CFGChecksum"},
      {"f:1:0\ng:1\n", "line 2: expected NAME:TOTAL:HEAD"},
      {"[f:1 @ g:1:0\n", "line 1: expected [CONTEXT]"},
      {"[:1 @ g]:1:0\n", "line 1: a frame of the context has no function"},
      {"f:1:0\n\xef\xbb\xbf\n 1: 1\n", "line 3: expected NAME:TOTAL:HEAD at the start"},
      {" 1: 1\n", "line 1: not a sample profile"},
      {"main\n0x1f\n1\n7\n", "line 1: not a sample profile"},
      {"\xff\xfe"
       "f",
       "UTF-16"},
      {"adcg*704", "the header"},
      {"", "the file is empty"}};
  for (const auto& [text, complaint] : cases) {
    EXPECT_THAT(Complaint(Parse(text)), HasSubstr(complaint));
  }
}

TEST(SampleText, RefusesToWriteANameThatWouldNotReadBack) {
  for (const char* name : {"", "a\nb:1:1", "#a", "[a]", " a"}) {
    Profile profile;
    profile.records.push_back({{{profile.names.Add(name)}}});
    Findings warnings;
    EXPECT_THAT(Complaint(Write(profile, {Encoding::kText}, warnings)),
                HasSubstr("would not read back"));
    EXPECT_EQ(ProfileOf(FileOf(profile)).records, profile.records);
  }
}

TEST(SampleText, AShortNameIsRefusedJustWhereItWouldNotReadBack) {
  std::vector<std::string> names = {""};
  for (size_t i = 0; names[i].size() < 4; ++i) {
    for (const char last : Bytes("a1: @")) names.push_back(names[i] + last);
  }
  for (const char* form : {"$:1:1\n", "[x:1 @ $:1 @ y]:1:1\n", "[x:1 @ $]:1:1\n",
                           "x:1:1\n 1: 1 y:3 $:2 z:1\n", "x:1:1\n 1: $:1\n"}) {
    for (const std::string& name : names) {
      // The writer takes no chance with a frame that starts like the end of a separator.
      if (form[0] == '[' && name.starts_with("@ ")) continue;
      Profile profile = ProfileOf(absl::StrReplaceAll(form, {{"$", Names().Spell(GuidOf(name))}}));
      profile.names.Add(name);
      const std::string text = absl::StrReplaceAll(form, {{"$", name}});
      const Result<ParsedFile> read = Parse(text);
      Findings warnings;
      EXPECT_EQ(Write(profile, {Encoding::kText}, warnings).ok(),
                read.ok() && read->profile.records == profile.records)
          << text;
    }
  }
}

TEST(SampleText, VtablesAreWrittenOnceWhereverTheyAre) {
  const char* text = "f:1:0\n 1: 1\n 1: vtables A:1 \n 1: g:1\n 2: vtables B:2 \n";
  EXPECT_EQ(Rewritten(text), text);
}

TEST(HexText, HasGuidsForFramesAndTargets) {
  EXPECT_EQ(HexText("[main:3 @ _Z5funcAi]:99:11\n 1: 9 _Z5funcBi:9\n"),
            "[0xdb956436e78dd5fa:3 @ 0x5790b5589256d455]:99:11\n 1: 9 0x630ba95aaba8cb5:9\n"
            " !Attributes: 0\n");
}

TEST(HexText, NumbersThatAreNamesAreHashedAsTheCompilerDoes) {
  EXPECT_EQ(GuidOf("123"), 0x5b0759ac62b92c20U);
  for (const char* name :
       {"0", "010", "0b1", "0x", "-1", "0x10000000000000000", "18446744073709551616"}) {
    EXPECT_EQ(ParseGuid(name), std::nullopt) << name;
  }
  EXPECT_EQ(ParseGuid("15822663052811949562"), GuidOf("main"));
}

TEST(HexText, AZeroOffsetIsPrinted) {
  EXPECT_EQ(HexText("[0x1:0.1 @ 0x2:0 @ 0x3]:1:0\n"),
            "[0x1:0.1 @ 0x2:0 @ 0x3]:1:0\n !Attributes: 0\n");
}

TEST(HexText, AllSpellingsOfAContextAreOne) {
  EXPECT_EQ(Rewritten("[_Z5funcBi:0 @ 0x7]:1:0\n[0x0630ba95aaba8cb5 @ 0X07]:2:0\n"
                      "[446061515086924981:0.0 @ 0x7:5]:4:0\n"),
            "[_Z5funcBi:0 @ 0x7]:7:0\n");
}

TEST(HexText, ContextsThatCollideInLlvmStayApart) {
  EXPECT_EQ(ProfileOf("[0x409:1 @ 0x5]:1:0\n[0x3e8:2 @ 0x5]:2:0\n").records.size(), 2U);
}

TEST(HexText, AGuidCanBeAnInlinee) {
  const char* text = "f:5:0\n 1: 6699318081062747564:5\n 2: 0x7:5\n";
  EXPECT_EQ(Rewritten(text), text);
}

TEST(HexText, TiesAreInTheOrderOfWhatIsPrinted) {
  const std::string hex = HexText("[bar]:1:0\n 1: 1 bar:1 foo:1\n[foo]:1:0\n");
  EXPECT_THAT(hex, testing::StartsWith("[0x5cf8c24cdb18bdac]"));
  EXPECT_THAT(hex, HasSubstr("0x5cf8c24cdb18bdac:1 0xe413754a191db537:1"));
  EXPECT_EQ(HexText(hex), hex);
}

TEST(SampleNames, SuffixesAreStrippedAsTheCompilerDoes) {
  EXPECT_THAT(SpellingsOf("f.__uniq.1.part.2.llvm.3"),
              testing::ElementsAre("f.__uniq.1.part.2.llvm.3", "f.__uniq.1", "f"));
  EXPECT_THAT(SpellingsOf("f.llvm.1.cold"), testing::ElementsAre("f.llvm.1.cold"));
}

TEST(SampleNames, ADecimalNumeralIsAGuidFromTwoToThe32) {
  EXPECT_EQ(ParseGuid("4294967295"), std::nullopt);
  EXPECT_EQ(ParseGuid("04294967296"), std::nullopt);
  EXPECT_EQ(ParseGuid("4294967296"), 4294967296U);
  EXPECT_EQ(Names().Spell(4294967295, Radix::kDecimal), "0xffffffff");
  EXPECT_EQ(Names().Spell(4294967296, Radix::kDecimal), "4294967296");
}

}  // namespace
}  // namespace profvet::sample

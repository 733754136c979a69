#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "os/input_file.h"
#include "sample/check/check.h"
#include "sample/contexts/transforms.h"
#include "tests/support/workspace.h"
#include "tests/unit/sample/profiles.h"

namespace profvet::sample {
namespace {

using testing::HasSubstr;
namespace layout = format::sample;

std::string Stored(const std::string& name) {
  return Must(ReadFile(SourceRoot() + "/corpus/sample/" + name));
}

layout::SectionHeader SectionOf(Bytes file, uint64_t type) {
  const ParsedFile parsed = Must(Parse(file));
  return *std::ranges::find(parsed.sections, type, &layout::SectionHeader::type);
}

// Of an extbinary file, counted from the section's start.
std::string WithByte(std::string file, uint64_t type, size_t index, char value) {
  file[SectionOf(file, type).offset + index] = value;
  return file;
}

std::string Checked(Bytes file) {
  Findings findings;
  Checker(findings).Check("f", file);
  return Lines(findings.list());
}

TEST(SampleBinary, ReadsTheLayoutsOfLlvm13And23) {
  for (const char* name : {"contexts-llvm13.prof", "contexts-v104.prof"}) {
    EXPECT_EQ(TextOf(ProfileOf(Stored(name))), TextOf(ProfileOf(Stored("contexts.txt"))));
    EXPECT_EQ(Checked(Stored(name)), "");
  }
  EXPECT_EQ(TextOf(ProfileOf(Stored("nested-v104.prof"))), Stored("nested.txt"));
}

TEST(SampleBinary, RefusesByNameWhatItCannotRead) {
  EXPECT_THAT(Complaint(Parse(Stored("contexts-llvm13-md5.prof"))), HasSubstr("frames are lost"));
  EXPECT_THAT(Complaint(Parse(Stored("nested-compact.prof"))), HasSubstr("compact binary"));
  std::string file = Stored("nested-v104.prof");
  file[18 + 32 + 12] |= 8;  // A new flag of the name table.
  EXPECT_THAT(Complaint(Parse(file)), HasSubstr("Eytzinger"));
  file[9] = 105;
  EXPECT_THAT(Complaint(Parse(file)), HasSubstr("byte 9: sample profile version 105"));
}

TEST(SampleBinary, EveryTruncationIsNamedWithItsPlace) {
  const std::string file = FileOf(ProfileOf(Stored("contexts.txt")));
  for (size_t size = 9; size < file.size(); ++size) {
    EXPECT_THAT(Complaint(Parse(file.substr(0, size))),
                HasSubstr("ends at byte " + std::to_string(size) + ", inside the "));
  }
}

TEST(SampleBinary, ErrorsNameTheField) {
  const std::string file = FileOf(ProfileOf(Stored("contexts.txt")));
  EXPECT_THAT(Complaint(Parse(WithByte(file, layout::kFunctions, 1, 9))),
              HasSubstr("the key index is 9, but must be below 4"));
  EXPECT_THAT(Complaint(Parse(WithByte(file, layout::kContexts, 1, 0))), HasSubstr("no frames"));
  EXPECT_THAT(Complaint(Parse(WithByte(file, layout::kNames, 0, 2))),
              HasSubstr("left over in the name table"));
  const std::string packed = FileOf(ProfileOf(file), {.compress = true});
  EXPECT_THAT(Complaint(Parse(WithByte(packed, layout::kNames, 0, 99))),
              HasSubstr("do not inflate"));
}

TEST(SampleBinary, TheUniqueSuffixFlagIsSetOnlyIfANameHasOne) {
  const auto flagged = [](Bytes file) {
    const std::string hashed = FileOf(ProfileOf(file), {.md5 = true});
    const std::string again = FileOf(ProfileOf(hashed), {.md5 = true});
    return (SectionOf(again, layout::kNames).flags & layout::kNamesUniqueSuffix) != 0;
  };
  EXPECT_FALSE(flagged("[f:1 @ g]:1:0\n"));
  EXPECT_TRUE(flagged("[f:1 @ g.__uniq.1]:1:0\n"));
}

TEST(SampleBinary, LoadingOneFunctionSkipsTheBytesOfTheOthers) {
  const std::string file =
      FileOf(ProfileOf("[a]:9:0\n[a:1 @ b]:3:0\n[a:1 @ b:2 @ c]:2:0\n[c]:1:0\n"));
  const std::string damaged = WithByte(file, layout::kFunctions, 1, 99);
  ASSERT_FALSE(Parse(damaged).ok());
  Findings warnings;
  EXPECT_EQ(TextOf(Must(Read(damaged, warnings, {.only = {GuidOf("b")}})).profile),
            "[a:1 @ b]:3:0\n[a:1 @ b:2 @ c]:2:0\n");
}

TEST(SampleBinary, ByDefaultWritesWhatLlvm14Reads) {
  const Profile profile = ProfileOf("f:1:0\n 1: vtables A:1\n");
  const ParsedFile file = Must(Parse(FileOf(profile)));
  EXPECT_EQ(file.version, 103U);
  EXPECT_EQ(file.sections.size(), 7U);
  for (const layout::SectionHeader& section : file.sections) EXPECT_EQ(section.flags, 0U);
}

TEST(SampleBinary, AFileTellsItsEncoding) {
  for (const Encoding encoding : {Encoding::kExtBinary, Encoding::kRawBinary, Encoding::kText}) {
    const std::string file = FileOf(ProfileOf("f:1:0\n"), {encoding});
    EXPECT_EQ(Must(Parse(file)).encoding, encoding);
    EXPECT_EQ(HasMagic(file), encoding != Encoding::kText);
  }
}

TEST(SampleBinary, CompressionLeavesOnlyEmptySectionsEmpty) {
  const std::string plain = FileOf({});
  for (const layout::SectionHeader& packed : Must(Parse(FileOf({}, {.compress = true}))).sections) {
    EXPECT_EQ(packed.size == 0, SectionOf(plain, packed.type).size == 0) << packed.type;
  }
}

TEST(SampleBinary, ASecondNameTableEndsTheContextTable) {
  std::string file = FileOf(ProfileOf("[f:1 @ g]:1:0\n"));
  file.replace(18 + 3 * 32, 32, file.substr(18 + 32, 32));  // In place of the offset table.
  EXPECT_THAT(Complaint(Parse(file)), HasSubstr("has contexts but no context table"));
}

TEST(SampleBinary, ListsOfTheSmallestItemsFitTheirSections) {
  for (const char* text :
       {"[f]:0:0\n", "f:0:0\n 0: 0\n 1: 0\n 2: 0\n", "f:0:0\n 0: 0 f:0 g:0 h:0\n",
        "f:0:0\n 0: g:0\n", "f:0:0\n 0: vtables A:0\n", "f:0:0\n 0: g:0\n  !Attributes: 1\n"}) {
    const Profile profile = ProfileOf(text);
    for (const bool vtables : {false, true}) {
      EXPECT_EQ(Complaint(Parse(FileOf(profile, {.vtables = vtables}))), "ok") << text;
    }
  }
}

TEST(SampleBinary, ABadContextOfLlvm13IsRefusedAfterItsName) {
  std::string file = Stored("contexts-llvm13.prof");
  const size_t at = file.find("[main:3 @ foo]");
  file.replace(at, 7, "[:12345");
  EXPECT_EQ(Complaint(Parse(file)), "byte " + std::to_string(at + 15) +
                                        ": a frame of the context has no function [bad-text]");
}

TEST(SampleBinary, DamageIsNotSentToSalvage) {
  const std::string file = FileOf(ProfileOf("f:1:0\n"));
  for (const std::string& bad :
       {file.substr(0, file.size() - 1), WithByte(file, layout::kFunctions, 1, 9)}) {
    Findings findings;
    Checker(findings).Check("f", bad, [](const Profile&) { ADD_FAILURE(); });
    ASSERT_EQ(findings.list().size(), 1U);
    EXPECT_THAT(findings.list()[0].remedy, HasSubstr("Convert the recording again"));
    EXPECT_EQ(Parse(bad).finding().remedy, findings.list()[0].remedy);
  }
  EXPECT_EQ(Parse(Stored("nested-compact.prof")).finding().remedy, "");
}

TEST(SampleBinary, AnOffsetTableServesOnlyTheFunctionsThatFollowIt) {
  std::string file = FileOf(ProfileOf("f:9:0\n 1: h:1\ng:1:0\n"), {.split_layout = true});
  Store<uint64_t>(&file[18 + 4 * 32 + 24], 0);  // The size of the second table.
  EXPECT_EQ(TextOf(Must(Parse(file, {.only = {GuidOf("g")}})).profile), "g:1:0\n");
  EXPECT_EQ(Checked(file), "");
}

TEST(SampleDepth, MetadataHasTheSameLimit) {
  Profile profile = ProfileOf("f:1:0\n !CFGChecksum: 1\n");
  Samples* innermost = &profile.records[0].samples;
  for (size_t depth = 2; depth <= kDeepestContext + 1; ++depth) {
    innermost = &innermost->inlinees.emplace_back().samples;
    if (depth < kDeepestContext) continue;
    size_t damaged_sections = 0;
    Must(Parse(FileOf(profile), {.on_damage = [&](const Finding&) { ++damaged_sections; }}));
    EXPECT_EQ(damaged_sections, depth > kDeepestContext ? 2U : 0U);
  }
}

TEST(SampleDepth, UpToTheLimitWorksAndPastItIsRefused) {
  std::string frames;
  for (size_t i = 1; i < kDeepestContext; ++i) frames += "f:1 @ ";
  EXPECT_THAT(Complaint(Parse("[f:1 @ " + frames + "f]:1:0\n")), HasSubstr("2048 functions deep"));
  EXPECT_THAT(Complaint(Parse("[" + frames + "f]:1:0\n 1: g:1\n")), HasSubstr("line 2: calling"));
  Profile deep = ProfileOf("[" + frames + "f]:1:0\n");
  EXPECT_EQ(ProfileOf(FileOf(deep)).records, deep.records);
  deep.records[0].context.push_back({});
  EXPECT_THAT(Complaint(Parse(FileOf(deep))), HasSubstr("2048 functions deep"));

  std::string nested = "f:1:0\n";
  for (size_t i = 1; i < kDeepestContext; ++i) nested += std::string(i, ' ') + "1: f:1\n";
  deep = ProfileOf(nested);
  EXPECT_EQ(TextOf(ProfileOf(FileOf(deep))), nested);
  Profile deeper = deep;
  deeper.records[0].samples = {.inlinees = {{{}, GuidOf("f"), deep.records[0].samples}}};
  EXPECT_THAT(Complaint(Parse(FileOf(deeper))), HasSubstr("2048 functions deep"));
  Conflicts conflicts;
  Flatten(deep, conflicts);
  EXPECT_EQ(TextOf(deep), "f:2048:2047\n 1: 2047 f:2047\n");
}

TEST(SampleCheck, FindsEmptyProfiles) {
  EXPECT_THAT(Checked(FileOf({})), HasSubstr("no functions [sample-empty]"));
  EXPECT_THAT(Checked("f:0:0\n 1: 0\n"), HasSubstr("every count is 0"));
  EXPECT_EQ(Checked("f:0:0\n 1: 1\n"), "");
}

TEST(SampleCheck, FindsStaleSummaries) {
  const std::string file = FileOf(ProfileOf("f:9:0\n 1: 9\n"));
  EXPECT_EQ(Checked(file), "");
  EXPECT_THAT(Checked(WithByte(file, layout::kSummary, 0, 8)),
              HasSubstr("gives the sum of counts as 8, but it is 9 [sample-stale-summary]"));
  EXPECT_THAT(Checked(WithByte(file, layout::kSummary, 8, 1)),
              HasSubstr("least count at cutoff 10000"));
}

TEST(SampleCheck, FindsAWrongOffsetTable) {
  const std::string file = WithByte(FileOf(ProfileOf("f:9:0\ng:1:0\n")), layout::kOffsets, 4, 0);
  EXPECT_TRUE(Parse(file).ok());
  EXPECT_THAT(Checked(file), HasSubstr("g: the offset table does not lead to this function"));
  EXPECT_THAT(Complaint(Parse(file, {.only = {GuidOf("g")}})),
              HasSubstr("[sample-bad-offset-table]"));
}

TEST(SampleCheck, AWrongOffsetTableIsReportedAtItsStartAndHidesNothingElse) {
  const std::string sound = FileOf(ProfileOf("f:0:0\ng:0:0\n"));
  const std::string at = "byte " + std::to_string(SectionOf(sound, layout::kOffsets).offset);
  const std::string fault =
      ": the offset table does not lead to this function [sample-bad-offset-table]";
  // The table is a count, and then a key and an offset for each function.
  for (const auto& [index, value, function] :
       {std::tuple(1, 1, ": f"), {2, 5, ": f"}, {3, 0, ": f"}, {4, 0, ": g"}}) {
    const std::string file = WithByte(sound, layout::kOffsets, index, value);
    EXPECT_EQ(Checked(file), absl::StrCat("f: ", at, function, fault,
                                          "\nf: every count is 0, in 2 profiles [sample-empty]\n"));
    EXPECT_THAT(Complaint(Parse(file, {.only = {GuidOf("f"), GuidOf("g")}})),
                testing::AllOf(testing::StartsWith(at), testing::EndsWith(fault)));
  }
}

TEST(SampleCheck, ComparesOnlyTheCutoffsThatItKnows) {
  const std::string file = WithByte(FileOf(ProfileOf("f:9:0\n 1: 9\n")), layout::kSummary, 9, 5);
  EXPECT_THAT(Checked(file), HasSubstr("number of counts at cutoff 10000 as 5, but it is 0"));
  EXPECT_EQ(Checked(WithByte(file, layout::kSummary, 6, '\x91')), "");
}

TEST(SampleCheck, ABinaryMustHaveAnOutermostFunctionAndLendsItsNames) {
  const auto checked = [](const char* defined) {
    Names binary;
    binary.Add(defined);
    Findings findings;
    Checker(findings, &binary)
        .Check(
            "f", FileOf(ProfileOf("[a:1 @ b]:1:0\n[c]:1:0\n"), {.md5 = true}),
            [&](const Profile& sound) { EXPECT_EQ(sound.names.Spell(GuidOf(defined)), defined); });
    return Lines(findings.list());
  };
  EXPECT_EQ(checked("a") + checked("c"), "");
  EXPECT_EQ(checked("b"),
            "f: the binary has no function of the file's 2 profiles [sample-wrong-binary]\n");
}

TEST(SampleCheck, FindsChecksumConflictsWithinAndBetweenFiles) {
  EXPECT_THAT(Checked("[a:1 @ f]:1:0\n !CFGChecksum: 1\n[a:2 @ f]:1:0\n !CFGChecksum: 2\n"),
              HasSubstr("f: has checksum 2 in [a:2 @ f], but 1 in another context"));
  Findings findings;
  Checker checker(findings);
  checker.Check("old", "f:1:0\n !CFGChecksum: 1\n");
  checker.Check("new", "g:1:0\n 1: f:1\n  !CFGChecksum: 2\n");
  EXPECT_THAT(Lines(findings.list()),
              HasSubstr("new: f: has checksum 2 in [g:1 @ f], but 1 in old"));
}

TEST(SampleCheck, FindsWhatLlvmWouldConfuse) {
  EXPECT_THAT(Checked("[0x7:1 @ 0x409]:1:0\n[0x7:2 @ 0x3e8]:1:0\n"),
              HasSubstr("0x7:2 @ 0x3e8: has the same key in LLVM as [0x7:1 @ 0x409]"));
  EXPECT_THAT(Checked("[0x409:1 @ 0x5]:1:0\n[0x3e8:2 @ 0x5]:1:0\n"),
              HasSubstr("[sample-key-collision]"));
  EXPECT_THAT(Checked("[0x7:0.1 @ 0x1]:1:0\n[0x7:0 @ 0x2100000001]:1:0\n"),
              HasSubstr("[sample-key-collision]"));
  EXPECT_EQ(Checked("[0x7:1 @ 0x409]:1:0\n[0x7:3 @ 0x3e8]:1:0\n"), "");
}

TEST(SampleCheck, FindsNamesWithOneGuid) {
  // Marc Stevens's MD5 collision in plain text.
  const std::string tail = "cKSMd5zYpgqf1YRDhkmxHkhPWptrkoyz28wnI9V0aHeAuaKnak:1:0\n";
  EXPECT_THAT(Checked("TEXTCOLLBYfGiJUETHQ4hE" + tail + "TEXTCOLLBYfGiJUETHQ4hA" + tail),
              HasSubstr("has the same GUID as TEXTCOLLBYfGiJUETHQ4hA"));
  const Names both =
      ProfileOf("TEXTCOLLBYfGiJUETHQ4hA" + tail + "TEXTCOLLBYfGiJUETHQ4hE" + tail).names;
  Names copied;
  copied.Add(both);
  Names joined = ProfileOf("TEXTCOLLBYfGiJUETHQ4hE" + tail).names;
  joined.Add(ProfileOf("TEXTCOLLBYfGiJUETHQ4hA" + tail).names);
  for (const Names& names : {both, copied, joined}) {
    EXPECT_THAT(names.shadowed(), testing::ElementsAre(HasSubstr("Q4hE")));
  }
}

TEST(SampleCheck, ListsEveryBadLine) {
  EXPECT_THAT(Checked("f:1:0\n x\nbad\n 1: 1\ng:1:0\n y\n"),
              testing::MatchesRegex("f: line 2[^\n]*\nf: line 3[^\n]*\nf: line 6[^\n]*\n"));
}

}  // namespace
}  // namespace profvet::sample

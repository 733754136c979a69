// What the commands make of profiles when they are given programs.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "fuzz/objects/elf_writer.h"
#include "instr/check/rules.h"
#include "instr/io/text_writer.h"
#include "ops/instrumentation.h"
#include "ops/line_blame.h"
#include "ops/matching.h"
#include "ops/sample_profiles.h"
#include "tests/unit/check/specimen.h"

namespace profvet::ops {
namespace {

class GivenProgramsTest : public ::testing::Test {
 protected:
  // A function for each letter. A capital has other code.
  static instr::Profile ProfileOf(absl::string_view letters, std::vector<std::string> ids = {}) {
    instr::Profile profile{.flags = format::kIrLevel, .binary_ids = std::move(ids)};
    for (const char letter : letters) {
      profile.records.push_back(
          {instr::Name(std::string(1, letter | 0x20)), static_cast<uint64_t>(letter), {1}});
    }
    return profile;
  }

  // Adds the program that writes such profiles. Its names lie 4 GiB above its records.
  void AddProgram(const std::string& name, const instr::Profile& profile,
                  const std::string& library = "") {
    constexpr uint64_t kRecords = uint64_t{1} << 32;
    const std::string file = check::Raw(profile);
    const instr::RawSegment raw = Must(instr::RawSegment::Open(file));
    const auto section = [&](Extent extent) { return std::string(raw.BytesOf(extent)); };
    fuzz::ElfImage image;
    image.Add({"__llvm_prf_data", section(raw.sections().records), kRecords});
    image.Add({"__llvm_prf_cnts", section(raw.sections().counters),
               kRecords + raw.header().counters_delta});
    image.Add({"__llvm_prf_names", section(raw.sections().names), 2 * kRecords});
    const uint16_t constants = image.Add({".rodata", section({8, 8}), 3 * kRecords});
    if (!stripped_)
      image.AddSymbols({{"__llvm_profile_raw_version", constants, 3 * kRecords, 8, STT_OBJECT}});
    for (const std::string& id : profile.binary_ids) image.AddBuildId(id);
    if (!library.empty()) image.AddDynamic({{DT_NEEDED, library}});
    binaries_.push_back(space_.Write(name, image.Write()));
  }

  void SetSymbols(const std::vector<std::string>& names) {
    fuzz::ElfImage image;
    const uint16_t text = image.Add({".text", "code", 0x2000, SHF_EXECINSTR});
    std::vector<fuzz::ElfSymbol> symbols;
    symbols.reserve(names.size());
    for (const std::string& name : names) symbols.push_back({name, text, 0x2000, 1});
    image.AddSymbols(symbols);
    binaries_ = {space_.Write("program", image.Write())};
  }

  // The findings, without their folder, and then the fits.
  std::string Check(const Family& family, const std::string& file) const {
    std::string fits, said;
    const auto note_fits = [&](const Comparison& comparison) {
      fits = "compared:";
      for (size_t i = 0; i < comparison.functions.size(); ++i) {
        if (comparison.functions[i] == 0) continue;
        absl::StrAppend(&fits, " ", comparison.functions[i], " ", kFitNames[i]);
      }
    };
    Findings findings;
    Must(family.check({{space_.Write("file", file)}, binaries_, 1, {}, note_fits}, findings));
    for (const Finding& finding : findings.list()) {
      absl::StrAppend(&said, SeverityName(finding.severity), ": ", Describe(finding), "\n");
    }
    return absl::StrReplaceAll(said + fits, {{space_.Path(""), ""}});
  }

  const Workspace space_;
  std::vector<std::string> binaries_;
  bool stripped_ = false;
};

TEST_F(GivenProgramsTest, ThereIsAComparisonIfThereAreFunctionsOrABuildId) {
  using testing::EndsWith;
  AddProgram("p", ProfileOf("ab", {"the build"}));
  EXPECT_EQ(Check(kInstrFamily, Must(instr::WriteText(ProfileOf("ab")))), "compared: 2 matching");
  EXPECT_THAT(Check(kInstrFamily, Must(instr::WriteIndexed(ProfileOf("", {"the build"}), 12))),
              EndsWith("compared: 2 unprofiled"));
  EXPECT_THAT(Check(kInstrFamily, ":ir\n"), EndsWith("[no-functions]\n"));
}

TEST_F(GivenProgramsTest, ARawProfileIsToldHowItDiffers) {
  AddProgram("p", ProfileOf("abc"));
  const std::pair<const char*, const char*> cases[] = {
      {"ab", "warning: file: lacks functions of p (0 changed, 1 new)"},
      {"abcd", "error: file: d: is not in p (0 changed, 0 new, 1 gone)"},
      {"aBde", "error: file: b: has other code in p (1 changed, 1 new, 2 gone)"},
      {"de", "error: file: has no function of p [binary-mismatch]"}};
  for (const auto& [letters, said] : cases) {
    EXPECT_THAT(Check(kInstrFamily, check::Raw(ProfileOf(letters))), testing::StartsWith(said));
  }
}

TEST_F(GivenProgramsTest, ANameThatOverEightModulesHaveDoesNotChooseAmongThem) {
  AddProgram("rare", ProfileOf("cx"));
  const std::string file = check::Raw(ProfileOf("abc"));
  for (int i = 1; i <= 9; ++i) {
    AddProgram(absl::StrCat("common", i), ProfileOf("ab" + std::string(1, 'd' + i)));
    if (i < 8) continue;
    EXPECT_THAT(Check(kInstrFamily, file),
                testing::HasSubstr(i == 8 ? "is not in common1 (" : "is not in rare ("));
  }
}

TEST_F(GivenProgramsTest, ASilentLibraryIsOnlyANoteIfItIsUnnamedAndTheProfileMayBeSparse) {
  const auto silent = [](const char* severity) {
    return testing::HasSubstr(absl::StrCat(severity, ": libx.so: wrote nothing"));
  };
  AddProgram("libx.so", ProfileOf("x"));
  AddProgram("p", ProfileOf("a"), "libx.so");
  EXPECT_THAT(Check(kInstrFamily, Must(instr::WriteText(ProfileOf("a")))), silent("warning"));
  binaries_.erase(binaries_.begin());
  EXPECT_THAT(Check(kInstrFamily, Must(instr::WriteText(ProfileOf("a")))), silent("note"));
  EXPECT_THAT(Check(kInstrFamily, check::Raw(ProfileOf("a"))), silent("warning"));
}

TEST_F(GivenProgramsTest, BuildsAreNotMixedIfBothAreAmongThePrograms) {
  const instr::Profile old = ProfileOf("Ab", {"an old build"}),
                       now = ProfileOf("ab", {"a new one"});
  const std::string file = check::Raw(old) + check::Raw(now);
  AddProgram("now", now);
  EXPECT_THAT(Check(kInstrFamily, file), testing::HasSubstr("[mixed-builds]"));
  AddProgram("old", old);
  EXPECT_EQ(Check(kInstrFamily, file), "compared: 3 matching");
}

TEST_F(GivenProgramsTest, InputsThatCannotBeSummedAreAFindingAndNoFailure) {
  AddProgram("p", ProfileOf("a"));
  Findings findings;
  Must(CheckProfiles({{"ir", 1, ":ir\na\n97\n1\n1\n"}, {"fe", 1, "a\n97\n1\n2\n"}},
                     {.binaries = binaries_}, findings));
  EXPECT_EQ(findings.Count(check::kMixedKinds), 1U);
}

TEST_F(GivenProgramsTest, ACutFileIsComparedAsEvenAStrippedProgramRestoresIt) {
  const instr::Profile profile = ProfileOf("ab", {"the build"});
  const std::string file = check::Raw(profile);
  stripped_ = true;
  AddProgram("p", profile);
  EXPECT_THAT(Check(kInstrFamily, file.substr(0, check::SectionsOf(file).names.offset)),
              testing::EndsWith("compared: 2 matching"));
}

TEST_F(GivenProgramsTest, APseudoCountFitsAnyNumberOfCountersAndWeighsNothing) {
  AddProgram("p", ProfileOf("a"));
  instr::Profile profile = ProfileOf("a");
  profile.records[0].counters = {UINT64_MAX, 7};
  EXPECT_EQ(WeightOf(profile.records[0]), 0U);
  EXPECT_EQ(Check(kInstrFamily, Must(instr::WriteIndexed(profile, 12))), "compared: 1 matching");
}

TEST_F(GivenProgramsTest, ExplainTakesAddressesAndLostNamesFromTheRightProgram) {
  const instr::Profile profile = ProfileOf("ab", {"the build"});
  AddProgram("p", profile);
  const std::string file = check::With(check::Raw(profile), 96, uint64_t{0x7f02'0000'0000});
  const auto first_entry = [&](const std::string& content) {
    std::vector<std::string> entries;
    Findings findings;
    Must(kInstrFamily.explain(
        {space_.Write("file", content), FunctionQuery("b"), 0, binaries_},
        [&](const MapEntry& entry) { entries.push_back(entry.value + " " + entry.note); },
        findings));
    return entries.at(0);
  };
  EXPECT_EQ(first_entry(file), "b in memory at 0x7f0100000040");
  EXPECT_EQ(first_entry(file.substr(0, check::SectionsOf(file).names.offset)),
            "b in memory at 0x7f0100000040");
  AddProgram("p", ProfileOf("ab", {"another build"}));
  EXPECT_EQ(first_entry(file), "b in memory at __llvm_prf_data + 0x40");
}

TEST_F(GivenProgramsTest, APlainSymbolTakesItsSamplesBesideANamesakeWithAUniqueSuffix) {
  const std::string samples = "f:1:0\n 1: 1\ng.__uniq.2:1:0\n 1: 1\n";
  for (const auto& symbols : {std::vector<std::string>{"f.__uniq.1", "f", "g.__uniq.2"},
                              {"f", "f.__uniq.1", "g.__uniq.2"}}) {
    SetSymbols(symbols);
    EXPECT_EQ(Check(kSampleFamily, samples), "compared: 2 matching 1 unprofiled");
  }
  SetSymbols({"f.__uniq.1", "g.__uniq.2"});
  EXPECT_THAT(Check(kSampleFamily, samples), testing::HasSubstr("f: is called f.__uniq.1 in"));
  SetSymbols({"f.__uniq.1.cold"});
  EXPECT_EQ(Check(kSampleFamily, "f.__uniq.1.cold:1:0\n 1: 1\n"), "compared: 1 matching");
}

TEST_F(GivenProgramsTest, SamplesMayBeTenPercentStale) {
  SetSymbols({"f"});
  EXPECT_EQ(Check(kSampleFamily, "f:90:0\n 1: 90\ng:10:0\n 1: 10\n"),
            "compared: 1 matching 1 gone");
  EXPECT_THAT(Check(kSampleFamily, "f:89:0\n 1: 89\ng:10:0\n 1: 10\n"),
              testing::HasSubstr("10.1% of the samples fit no function of program"));
}

TEST_F(GivenProgramsTest, BlameSaysWhatItLacksToAnswerForALine) {
  const auto blame = [&](const std::string& source, const std::vector<std::string>& paths) {
    return BlameLine({source, 1}, paths, binaries_, 1);
  };
  std::string text = "profvet-index 1\ntest t\n";
  for (const char folder : std::string("abcdef")) {
    absl::StrAppend(&text, "file /", std::string(1, folder), "/x.c\nlines 1 0\n");
  }
  const std::string index = space_.Write("index", text + "end\n"),
                    empty = space_.Write("empty", "");
  EXPECT_EQ(Complaint(blame("x.c", {index})),
            "'x.c' could be /a/x.c or /b/x.c or /c/x.c or /d/x.c or /e/x.c [usage]");
  EXPECT_THAT(Complaint(blame("x.c", {})), testing::HasSubstr("blame needs a test index"));
  EXPECT_THAT(Complaint(blame("x.c", {space_.Write("text", ":ir\n")})),
              testing::HasSubstr("a profile knows no source lines"));
  // Without a program an empty file is a damaged index, and with one a damaged profile.
  EXPECT_THAT(
      Complaint(blame("a/x.c", {index, empty})),
      testing::AllOf(testing::StartsWith(empty), testing::Not(testing::HasSubstr("usage"))));
  AddProgram("p", ProfileOf("a"));
  EXPECT_THAT(Complaint(blame("x.c", {empty})), testing::HasSubstr("no program has a coverage"));
  const std::string counters =
      check::With(check::Raw({.flags = format::kDebugInfoCorrelated}), 40, uint64_t{1});
  const LineBlame partial = Must(
      blame("a/x.c", {index, empty, space_.Write("counters", counters + std::string(8, '\0'))}));
  EXPECT_EQ(partial.all_tests, 1U);
  EXPECT_EQ(partial.left_out, 2U);
  EXPECT_EQ(partial.findings.Count(Severity::kError), 2U);
  EXPECT_THAT(partial.findings.list().at(1).remedy, testing::HasSubstr("wrote it with --binary"));
}

}  // namespace
}  // namespace profvet::ops

#include "absl/strings/str_cat.h"
#include "tests/unit/check/specimen.h"

namespace profvet::check {
namespace {

std::string SaidOfSecond(const std::string& first, const std::string& second) {
  const salvage::Survey survey =
      Must(salvage::Survey::Run(std::vector<merge::Input>{{"1", 1, first}, {"2", 1, second}}, {}));
  std::string said;
  for (const Finding& finding : survey.files()[1].findings.list()) {
    absl::StrAppend(&said, SeverityName(finding.severity), ": ", Describe(finding));
  }
  return said;
}

// A function for each letter, with `m` for main. A capital has other code.
std::string BuildOf(absl::string_view letters, uint64_t flags = 0) {
  instr::Profile profile{.flags = flags};
  for (const char letter : letters) {
    const std::string name(1, letter | 0x20);
    profile.records.push_back(
        {instr::Name(name == "m" ? "main" : name), static_cast<uint64_t>(letter), {1}});
  }
  return Raw(profile);
}

TEST(CrossChecksTest, TwoBuildsOfOneProgramShareEnoughNames) {
  const auto mixed = [](const char* start, const char* end) {
    return absl::StrCat(start, "has no build ID, against no build ID in 1; ", end,
                        " [mixed-builds]");
  };
  const std::string changed =
      mixed("warning: a: ", "the code differs in 1 function, this among them");
  const std::tuple<const char*, const char*, uint64_t, std::string> cases[] = {
      {"ma", "mA", 0, changed},
      {"mab", "mAc", 0, changed},
      {"mab", "mAcd", 0, ""},
      {"mab", "Ab", 0, ""},
      {"mab", "mac", 0, ""},
      {"mab", "Mab", 0, mixed("note: ", "only main differs")},
      {"mab", "Ma", 0, ""},
      {"mabcdefgh", "mAbcdefghi", format::kIrLevel, changed},
      {"mabcdefg", "mAbcdefgh", format::kIrLevel, ""}};
  for (const auto& [first, second, flags, said] : cases) {
    EXPECT_EQ(SaidOfSecond(BuildOf(first, flags), BuildOf(second, flags)), said) << second;
  }
}

TEST(CrossChecksTest, ADuplicateHasTheSameCountersBitmapsAndValuesButAnyPadding) {
  instr::Profile profile = Specimen();
  profile.records[2].bitmap = {1};
  profile.records[2].sites[format::kMemopSize] = {{{8, 1}}};
  const std::string file = Raw(profile);
  const instr::RawSections at = SectionsOf(file);
  EXPECT_THAT(SaidOfSecond(file, file + std::string(8, '\0')), HasSubstr("[duplicate-file]"));
  for (const uint64_t offset : {at.counters.offset, at.bitmaps.offset, uint64_t{file.size() - 8}}) {
    EXPECT_EQ(SaidOfSecond(file, With(file, offset, '\3')), "") << offset;
  }
}

TEST(CrossChecksTest, EqualFilesAreCopiesOnlyIfTheirAddressWasRandom) {
  const std::pair<uint64_t, bool> cases[] = {{0x0fff'ffff'fff8, false}, {0x1000'0000'0000, true},
                                             {0x5555'4fff'fff8, true},  {0x5555'5000'0000, false},
                                             {0x5555'6000'0000, true},  {0x7fff'efff'fff8, true},
                                             {0x7fff'f000'0000, false}, {0x8000'0000'0000, false},
                                             {0x7ff6'1234'1001, false}, {0x7ff6'1234'1002, true}};
  for (const auto& [names_address, random] : cases) {
    const std::string file = With(Raw(Specimen()), 96, names_address);
    EXPECT_EQ(SaidOfSecond(file, file),
              random ? "warning: has the same content as 1, down to its random load address "
                       "[duplicate-file]"
                     : "note: has the same content as 1 [duplicate-file]")
        << std::hex << names_address;
  }
}

}  // namespace
}  // namespace profvet::check

#include <gmock/gmock.h>

#include "absl/strings/str_replace.h"
#include "instr/io/read.h"
#include "instr/io/text_writer.h"
#include "tests/support/results.h"

namespace profvet::instr {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string kCleanText =
    ":ir\ngröße\n0x10\n2\n5\n6\n$1\n0x2f\n1\n0\n1\n1\na:b:7\n\n$s4main\n1\n1\n9\n";

TEST(TextProfiles, HoldCountersBitmapsAndValues) {
  const Profile profile = Must(ReadProfile(kCleanText));
  EXPECT_EQ(profile.flags, format::kIrLevel);
  ASSERT_EQ(profile.records.size(), 2U);
  const Record& record = profile.records[0];
  EXPECT_EQ(record.name.text(), "größe");
  EXPECT_EQ(record.hash, 16U);
  EXPECT_THAT(record.counters, ElementsAre(5, 6));
  EXPECT_THAT(record.bitmap, ElementsAre(0x2f));
  EXPECT_THAT(record.sites[format::kCallTarget],
              ElementsAre(ElementsAre(ValueCount{Name("a:b").ref(), 7})));
  EXPECT_EQ(profile.records[1].name.text(), "$s4main");
}

TEST(TextProfiles, ReadTheSameHoweverTheyWereSaved) {
  for (const std::string& saved : {
           absl::StrReplaceAll(kCleanText, {{"\n", "\r\n"}}),
           absl::StrReplaceAll(kCleanText, {{"\n", " \t\n \n"}}),
           absl::StrReplaceAll(kCleanText, {{":ir", "# note\n:IR"}}),
           "\xef\xbb\xbf" + kCleanText,
           kCleanText.substr(0, kCleanText.size() - 1),
       }) {
    EXPECT_TRUE(SameContent(Must(ReadProfile(saved)), Must(ReadProfile(kCleanText)))) << saved;
  }
  EXPECT_EQ(Must(ReadProfile("é\n1\n1\n1")).records[0].name.text(), "é");
}

TEST(TextProfiles, MistakesNameTheLineTheFunctionAndTheCause) {
  EXPECT_EQ(Complaint(ReadProfile("f\n1\n2\n5\n1,000\n")),
            "line 5: f: expected a counter, found '1,000' [bad-text]");
  EXPECT_THAT(Complaint(ReadProfile("f\n1\n99999999999\n5\n")),
              HasSubstr("ends here, before a counter"));
  EXPECT_THAT(Complaint(ReadProfile("f\n1\n1\n5\n6\n")),
              HasSubstr("found 6 after the last counter"));
  EXPECT_THAT(Complaint(ReadProfile(":what\n")), HasSubstr("line 1: unknown flag ':what'"));
  EXPECT_THAT(ReadProfile("main:10:1\n 1: 10\n").finding().remedy, HasSubstr("--sample"));
}

TEST(TextProfiles, ANameThatWouldReadBackAsSomethingElseIsRefused) {
  for (const char* name : {"2", "$1", "#x", "two\nlines", "space ", ""}) {
    const Profile profile{
        .records = {{.name = Name("!"), .counters = {1}}, {.name = Name(name), .counters = {1}}}};
    EXPECT_THAT(Complaint(WriteText(profile)), HasSubstr("[cannot-hold]")) << name;
  }
}

TEST(TextProfiles, WhichNamesSurviveDependsOnWhetherTheyComeFirst) {
  const auto survives = [](const std::string& name, bool is_first) {
    Profile profile{.records = {{.name = Name(name), .hash = 1, .counters = {1}}}};
    if (!is_first) profile.records.push_back({.name = Name(" !"), .counters = {1}});
    const Result<std::string> text = WriteText(profile);
    EXPECT_TRUE(!text.ok() || SameContent(Must(ReadProfile(*text)), profile)) << name;
    return text.ok();
  };
  for (const char* name : {":x", "\xef\xbb\xbfx", "\x7fx", "\x81x", "\xfex", "\xffx"}) {
    EXPECT_TRUE(!survives(name, true) && survives(name, false)) << name;
  }
  for (const char* name : {"7", " 7", "$7", "$ 0x7"}) {
    EXPECT_TRUE(survives(name, true) && !survives(name, false)) << name;
  }
  for (const char* name : {"x:", "x#", "x7", "$x", "x$7", " x"}) {
    EXPECT_TRUE(survives(name, true) && survives(name, false)) << name;
  }
  for (const std::string& name :
       std::vector<std::string>{{"x\0y", 3}, " #x", "** External Symbol **"}) {
    EXPECT_FALSE(survives(name, true) || survives(name, false)) << name;
  }
}

TEST(TextProfiles, ANameThatATraceOrAValueCannotHoldIsRefusedWithARemedy) {
  const auto traced = [](const char* name) {
    return Profile{.flags = format::kTemporal,
                   .records = {{.name = Name(name), .counters = {1}}},
                   .traces = {{1, {Name(name).ref()}}}};
  };
  for (const Profile& profile :
       {traced("a,b"), traced(" a"), Profile{.vtable_names = {Name("#a")}}}) {
    const Result<std::string> text = WriteText(profile);
    ASSERT_THAT(Complaint(text), HasSubstr("text cannot hold the name"));
    EXPECT_THAT(text.finding().remedy, HasSubstr("indexed"));
  }
}

}  // namespace
}  // namespace profvet::instr

#include <gmock/gmock.h>

#include <clocale>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/pattern.h"
#include "base/rules.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

TEST(Names, AreDemangledForCxxAndRust) {
  EXPECT_EQ(Demangle("a.cc;_ZN2ns1fEi"), "a.cc;ns::f(int)");
  EXPECT_EQ(Demangle("_RNvCs1234_5hello4work"), "hello::work");
  EXPECT_EQ(Demangle("main"), "main");
}

TEST(Names, OneThatWouldExpandWithoutBoundStaysMangled) {
  // Each template argument is a pair of the one before.
  std::string name = "_Z1f1AI1BS0_E";
  for (const char previous : absl::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    const std::string reference = {'S', previous, '_'};
    absl::StrAppend(&name, "S_I", reference, reference, "E");
  }
  EXPECT_EQ(Demangle(name), name);
  EXPECT_EQ(Demangle(name.substr(0, 23)), "f(A<B, B>, A<A<B, B>, A<B, B> >)");
}

TEST(Names, CannotDriveATerminal) {
  EXPECT_EQ(Printable("é\x1b[2J\n\xff\xc2\x9b"), "é\\x1b[2J\\x0a\\xff\\xc2\\x9b");
}

TEST(Names, SurviveAShell) {
  const Workspace workspace;
  for (const std::string word : {"plain", "", "a b'c $(false) `x`", "new\nline\\'\xff"}) {
    EXPECT_EQ(workspace.Must("printf %s " + ShellQuote(word)), word);
  }
}

TEST(Findings, FoldPastTheLimitAndKeepTheCount) {
  Findings findings(2);
  for (int i = 0; i < 300; ++i) findings.Add({kMalformed, absl::StrCat("field ", i)});
  findings.Add({kEmptyFile, "empty"});
  ASSERT_EQ(findings.list().size(), 4U);
  EXPECT_EQ(findings.list()[2].message, "298 more of this kind");
  EXPECT_EQ(findings.Count(Severity::kError), 300U);
}

TEST(Findings, AreValidJsonWhateverTheBytes) {
  Finding finding(kTruncated, "cut", 8);
  finding.function = "a\"\n\xff";
  const Json parsed = Json::parse(JsonLine(ToJson(finding)));
  EXPECT_EQ(parsed["function"], "a\"\n\xef\xbf\xbd");
  EXPECT_EQ(parsed["offset"], 8);
}

TEST(Names, AreDemangledUpTo64KiB) {
  const auto mangled = [](const std::string& name) {
    return absl::StrCat("_ZN", name.size(), name, "17h0123456789abcdefE");
  };
  const std::string longest(1 << 16, 'a');
  EXPECT_TRUE(Demangle(mangled(longest)) == longest);
  EXPECT_TRUE(Demangle(mangled(longest + "a")) == mangled(longest + "a"));
}

TEST(Names, ThatAreOnlyPartlyMangledStayAsTheyAre) {
  for (const std::string& name : {std::string("_Z1fv\0x", 7), std::string("_RNvCs1234_5hello")}) {
    EXPECT_EQ(Demangle(name), name);
  }
}

TEST(Names, AreShownUpToTheLastCodePoint) {
  EXPECT_EQ(Printable("\xf4\x8f\xbf\xbf"), "\xf4\x8f\xbf\xbf");
  EXPECT_EQ(Printable("\xf4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80");
  EXPECT_EQ(Printable(Bytes("a\0b", 3)), "a\\x00b");
  EXPECT_EQ(uselocale(nullptr), LC_GLOBAL_LOCALE);
}

TEST(LineReader, SaysWhereItIsFromBeforeTheFirstLineToTheEnd) {
  LineReader lines = Must(LineReader::Open("#\nab\n\nc"));
  const auto place = [&] { return std::tuple(lines.line(), lines.offset(), lines.remaining()); };
  EXPECT_EQ(lines.Peek(), "ab");
  EXPECT_EQ(place(), std::tuple(1U, 0U, 7U));
  EXPECT_EQ(lines.Next(), "ab");
  EXPECT_EQ(place(), std::tuple(2U, 2U, 2U));
  EXPECT_EQ(lines.Next(), "c");
  EXPECT_EQ(lines.Next(), std::nullopt);
  EXPECT_EQ(place(), std::tuple(4U, 6U, 0U));
}

TEST(Pattern, ThatIsMalformedIsRefusedWithTheReason) {
  EXPECT_THAT(Complaint(Pattern::Compile("a(")),
              testing::StartsWith("'a(' is not a regular expression: Unmatched ("));
  for (const char* bad : {"*", "[a", "[b-a]", "a{2,1}", "a{1", "\\", "\\1", "[[:x:]]"}) {
    EXPECT_THAT(Complaint(Pattern::Compile(bad)), testing::EndsWith("[usage]")) << bad;
  }
}

}  // namespace
}  // namespace profvet

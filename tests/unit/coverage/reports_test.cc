// Reports of small programs that are written out as regions: their limits and their failures.

#include <gmock/gmock.h>

#include <deque>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "coverage/annotate.h"
#include "coverage/export.h"
#include "coverage/html/conditions.h"
#include "coverage/html/html.h"
#include "coverage/line_finder.h"
#include "coverage/rules.h"
#include "coverage/tables.h"
#include "coverage/test_index.h"
#include "tests/support/lowered_limit.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::coverage {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

MappedRegion Code(Position start, Position end, uint32_t counter = 0) {
  return {start, end, {CountTerm::kCounter, counter}};
}

size_t Occurrences(absl::string_view text, absl::string_view part) {
  return std::vector<absl::string_view>(absl::StrSplit(text, part)).size() - 1;
}

class CoverageReports : public testing::Test {
 protected:
  // The function has one view. Its only expression is counter 0 less counter 1.
  void Add(const std::string& name, const std::string& path, const std::vector<MappedRegion>& all,
           const std::vector<uint64_t>& counters) {
    static constexpr CountExpression kLess{
        {CountTerm::kCounter, 0}, {CountTerm::kCounter, 1}, true};
    const instr::Name& kept = names_.emplace_back(name);
    profile_.records.push_back({kept, 1, counters});
    const uint32_t file = map_.files.size();
    map_.files.push_back(path);
    map_.functions.push_back({.name_hash = kept.ref(),
                              .hash = 1,
                              .name = kept.text(),
                              .counters_needed = static_cast<uint32_t>(counters.size()),
                              .files = map_.storage.files.Keep({file}),
                              .expressions = {&kLess, counters.size() > 1 ? 1U : 0U},
                              .regions = map_.storage.regions.Keep(all)});
  }

  // Every file has this source.
  Report Made(const std::string& source = "code\n") {
    counts_ = ProfileCounts::FromProfile(profile_);
    coverage_ = Join({&map_, 1}, counts_, findings_);
    Report report{.coverage = coverage_, .files = std::vector<uint32_t>(coverage_.files.size())};
    std::iota(report.files.begin(), report.files.end(), 0);
    report.local_paths.assign(report.files.size(), space_.Write("source", source));
    return report;
  }

  std::string Shown(Status (*write)(const Report&, TextBuffer&, Findings&), const Report& report) {
    TextBuffer out;
    Must(write(report, out, findings_));
    return std::string(out.text());
  }

  std::string Said() {
    std::string text;
    for (const Finding& it : findings_.list()) text += Describe(it) + "\n";
    findings_ = Findings();
    return text;
  }

  Workspace space_;
  std::deque<instr::Name> names_;
  instr::Profile profile_;
  CoverageMap map_{.path = "program"};
  ProfileCounts counts_;
  Coverage coverage_;
  Findings findings_;
};

TEST_F(CoverageReports, ImpossibleRegionsAreWarnedOfByProgramFunctionAndPlace) {
  const MappedRegion negative{{3, 4}, {3, 5}, {CountTerm::kExpression, 0}};
  Add("f", "a.c", {Code({2, 7}, {2, 6}), Code({2, 8}, {2, 8}), negative, negative},
      {0, UINT64_MAX});
  Add("g", "a.c", {Code({5, 1}, {6, 1}, 2)}, {1, 1, 1});
  profile_.records.back().counters.pop_back();
  Made();
  EXPECT_EQ(findings_.Count(Severity::kWarning), 3U);
  EXPECT_EQ(Said(),
            "program: f: the region at a.c:2:7 ends before it starts, and is taken as empty "
            "[bad-coverage-map]\n"
            "program: f: the region at a.c:3:4 has the count -9223372036854775808, shown as 0 "
            "[negative-count]\n"
            "program: g: needs 3 counters but has 2 in the profile, and is left out "
            "[mismatched-function]\n");
  ASSERT_EQ(coverage_.mismatches.size(), 1U);
  EXPECT_EQ(coverage_.mismatches[0].line, 5U);
  EXPECT_EQ(Describe(coverage_.mismatches[0].finding).substr(0, 10), "g: needs 3");
}

TEST_F(CoverageReports, ANameLosesThePathOfItsFileOnlyIfMoreFollows) {
  Add("a.c", "a.c", {Code({1, 1}, {1, 2})}, {1});
  Add("a.c:f", "a.c", {Code({1, 1}, {1, 2})}, {1});
  Add("main", "", {Code({1, 1}, {1, 2})}, {1});
  std::vector<absl::string_view> names;
  for (const Function& it : Made().coverage.functions) names.push_back(it.name);
  EXPECT_THAT(names, testing::ElementsAre("a.c", "f", "main"));
}

TEST_F(CoverageReports, ExportsEscapeWhatTheirSyntaxCannotHold) {
  for (const char* name : {"a\"", "a\\", "a\x1f", "a\r", "a\xff", "é", " ~"}) {
    Add(name, "x.c", {Code({1, 1}, {1, 2})}, {UINT64_MAX});
  }
  const Report report = Made();
  TextBuffer out;
  WriteJson(report, {}, out);
  WriteLcov(report, {}, out);
  for (const char* part : {R"("a\"")", R"("a\\")", R"("a\u001f")", "\"a\xef\xbf\xbd\"", "\"é\"",
                           "\" ~\"", "\"count\":9223372036854775807,", "FN:1,a\\x0d\n",
                           "FN:1,a\x1f\n", "\nDA:1,18446744073709551615\n"}) {
    EXPECT_THAT(std::string(out.text()), HasSubstr(part));
  }
}

TEST_F(CoverageReports, ByDefaultATableHasTheColumnsOfLlvmCovAndNoColour) {
  Add("f", "a.c", {Code({1, 1}, {3, 2})}, {0});
  TextBuffer out;
  WriteFileTable(Made(), out);
  EXPECT_THAT(std::string(out.text()),
              testing::ContainsRegex("\na.c +1 +1 +0.00% +1 +1 +0.00% +3 +3 +0.00% +0 +0 +-\n"));
  SegmentBuilder builder;
  const Summary summary = SummarizeFunction(coverage_.functions.at(0), builder);
  EXPECT_EQ(summary.functions, (Tally{0, 1}));
  EXPECT_EQ(summary.instantiations, (Tally{0, 1}));
}

TEST_F(CoverageReports, ASkippedLineHasNoCount) {
  Add("f", "a.c",
      {Code({1, 1}, {4, 2}), {.start = {2, 1}, .end = {3, 9}, .kind = RegionKind::kSkipped}}, {7});
  const Listing listing = ListFile(Made().coverage, 0);
  LineWalker walker(listing.segments);
  for (const uint32_t number : {1, 2, 3, 4}) {
    const Line line = walker.At(number);
    EXPECT_EQ(line.mapped, number == 1 || number == 4);
    EXPECT_EQ(line.count, line.mapped ? 7U : 0U);
  }
}

TEST_F(CoverageReports, ATableIsYellowFromEightyPercent) {
  for (const uint32_t ran : {79, 80, 99}) {
    const std::string name = std::to_string(ran);
    Add(name, name, {Code({1, 1}, {ran, 2}), Code({ran + 1, 1}, {100, 2}, 1)}, {1, 0});
  }
  Report report = Made();
  report.style.colour = true;
  TextBuffer out;
  WriteFileTable(report, out);
  for (const char* part : {"[0;31m    79.00%", "[0;33m    80.00%", "[0;33m    99.00%"}) {
    EXPECT_THAT(std::string(out.text()), HasSubstr(part));
  }
}

TEST_F(CoverageReports, AFilterKeepsOnlyTheChosenFunctionsAndTheirFiles) {
  Add("late", "c.c", {Code({2, 1}, {2, 2})}, {3});
  Add("idle", "a.c", {Code({1, 1}, {1, 2})}, {0});
  Add("busy", "a.c", {Code({1, 1}, {1, 2})}, {4});
  Add("other", "b.c", {Code({1, 1}, {1, 2})}, {5});
  Report report = Made("x\n\ty\033\n");
  report.files = {2, 1, 0};
  report.chosen = {true, true, false, false};
  report.style.escape_source = true;
  EXPECT_EQ(Shown(WriteAnnotated, report),
            "idle:\n    1|      0|x\n\nlate:\n    2|      3|\ty\\x1b\n\n");
  // As in llvm-cov, a function has run if any instantiation has, be it chosen or not.
  const Summary summary = SummarizeFiles(coverage_, {0}, 1, report.Chosen()).at(0);
  EXPECT_EQ(summary.functions, (Tally{1, 1}));
  EXPECT_EQ(summary.instantiations, (Tally{0, 1}));
  EXPECT_EQ(summary.lines, (Tally{0, 1}));
  Must(WriteAnnotatedFolder(report, space_.Path("out"), findings_));
  EXPECT_EQ(space_.Must("ls out/coverage"), "a.c.txt\nc.c.txt\n");
  EXPECT_THAT(space_.Read("out/index.txt"), Not(HasSubstr("b.c")));
}

TEST_F(CoverageReports, AFarColumnGetsNoMarker) {
  constexpr uint32_t kFar = 1 << 20;
  Add("f", "a.c",
      {Code({1, 1}, {2, 1}), Code({1, kFar}, {1, kFar + 1}, 1),
       Code({1, kFar + 1}, {1, kFar + 2}, 2)},
      {9, 5, 6});
  Report report = Made();
  report.style.region_counts = true;
  EXPECT_TRUE(Shown(WriteAnnotated, report) ==
              "    1|      9|code\n" + std::string(14 + kFar - 1, ' ') + "^5\n\n");
}

TEST_F(CoverageReports, ASourceThatIsShortOrNoFileIsReportedOnce) {
  Add("f", "a.c", {Code({1, 1}, {3, 1})}, {1});
  Add("g", "b.c", {Code({1, 1}, {3, 1})}, {1});
  Shown(WriteHtmlPage, Made("a\nb\n"));
  EXPECT_EQ(Said(), "");
  Report report = Made("a\n");
  EXPECT_THAT(Shown(WriteHtmlPage, report),
              HasSubstr("has changed since the program was built. Use the source that"));
  EXPECT_EQ(Said(), space_.Path("source") + ": has 1 line, but had 3 or more [missing-source]\n");
  report.local_paths = {"/dev/null", "-"};
  EXPECT_EQ(Shown(WriteAnnotated, report), "");
  EXPECT_EQ(Said(),
            "/dev/null: is no regular file [missing-source]\n"
            "-: is no regular file [missing-source]\n");
}

TEST_F(CoverageReports, AShortageIsAFailureAndNoMissingSource) {
  Add("f", "a.c", {Code({1, 1}, {1, 2})}, {1});
  const Report report = Made();
  TextBuffer out;
  std::vector<Status> statuses;
  {
    const LoweredLimit none(RLIMIT_NOFILE, 0);
    statuses = {WriteAnnotated(report, out, findings_), WriteHtmlPage(report, out, findings_),
                WriteAnnotatedFolder(report, space_.Path("out"), findings_)};
  }
  for (const Status& status : statuses) {
    EXPECT_THAT(Complaint(status), HasSubstr("source: cannot open: Too many open files"));
  }
  EXPECT_EQ(Said(), "");
}

TEST_F(CoverageReports, NoIndexIsWrittenIfAPageCannotBe) {
  Add("f", "a.c", {Code({1, 1}, {1, 2})}, {1});
  Add("g", "sub/b.c", {Code({1, 1}, {1, 2})}, {1});
  space_.Write("out/coverage/sub", "in the way");
  for (const auto write : {WriteHtmlFolder, WriteAnnotatedFolder}) {
    EXPECT_THAT(Complaint(write(Made(), space_.Path("out"), findings_)),
                HasSubstr("out/coverage/sub: cannot make the folder: Not a directory"));
  }
  EXPECT_EQ(space_.Must("cd out && echo * coverage/*"),
            "control.js coverage style.css coverage/a.c.html coverage/a.c.txt coverage/sub\n");
}

TEST_F(CoverageReports, APageThatCannotHaveItsPathGoesElsewhere) {
  std::string path;
  while (path.size() < 2000) path += std::string(199, 'd') + "/";
  path += std::string(2048 - PagePath(path + "x", ".html").size() + 1, 'x');
  for (const std::string& it : {std::string(), path, path + "x", std::string("e\0", 2)}) {
    Add("f" + it, it, {Code({1, 1}, {1, 2})}, {1});
  }
  Must(WriteHtmlFolder(Made(), space_.Path("out"), findings_));
  EXPECT_TRUE(space_.Exists("out/coverage/" + path + ".html"));
  EXPECT_EQ(space_.Must("ls out/other"), "0.html\n2.html\n3.html\n");
}

TEST_F(CoverageReports, TheIndexBoundsItsDepthAndCountsFoldedFindings) {
  for (std::string folder = "/"; folder.size() < 70; folder += "d/") {
    Add(folder, folder + "a.c", {Code({1, 1}, {1, 2})}, {1});
  }
  for (int i = 0; i < 25; ++i) findings_.Add({kNothingCovered, "again"});
  const std::string page = Shown(WriteHtmlPage, Made());
  EXPECT_EQ(Occurrences(page, "<tr class=\"folder\""), 32U);
  EXPECT_EQ(Occurrences(page, "<tr class=\"file\" style=\"--depth:32\""), 3U);
  EXPECT_THAT(page, HasSubstr(">d/d/a.c</a>"));
  EXPECT_THAT(page, HasSubstr("25 findings about this report"));
}

TEST_F(CoverageReports, OnlyTheOutermostListingIsSplitIntoBlocks) {
  Add("f", "a.c", {Code({1, 1}, {1001, 1})}, {999});
  Add("g", "a.c", {Code({1, 1}, {1001, 1})}, {1});
  const std::string page = Shown(WriteHtmlPage, Made(std::string(1001, '\n')));
  const std::string split = R"(</div><div class="block">)";
  EXPECT_EQ(Occurrences(page, split), 2U);
  EXPECT_EQ(Occurrences(page, split + R"(<div class="row ran" id="F1L501">)"), 1U);
  EXPECT_EQ(Occurrences(page, split + R"(<div class="row ran" id="F1L1001">)"), 1U);
  // A count that is shortened has its exact value as a title.
  EXPECT_EQ(Occurrences(page, R"(<b title="1000">1.00k</b>)"), 1001U);
  EXPECT_EQ(Occurrences(page, "<b>999</b>"), 1001U);
}

TEST_F(CoverageReports, AFindingAboutCountersMarksTheFirstLineOfItsFunction) {
  Add("f", "a.c", {Code({2, 1}, {3, 2})}, {1});
  for (const Rule* rule : {&kNamelessFunction, &kBadCoverageMap}) {
    Finding finding(*rule, "odd");
    finding.function = "f";
    findings_.Add(finding);
    const std::string page = Shown(WriteHtmlPage, Made("a\nb\nc\n"));
    EXPECT_EQ(Occurrences(page, R"( suspect" id="F1L2")"), rule == &kBadCoverageMap ? 1U : 0U);
    EXPECT_THAT(page, Not(HasSubstr(R"( suspect" id="F1L3")")));
  }
}

TEST_F(CoverageReports, AFunctionThatNeverRanTakesItsLinesFromTheOneAroundIt) {
  Add("inner", "a.c", {Code({2, 5}, {5, 1})}, {0});
  Add("elsewhere", "b.c", {Code({1, 1}, {9, 1})}, {0});
  Add("outer", "a.c", {Code({1, 1}, {6, 1})}, {1});
  profile_.records.erase(profile_.records.begin(), profile_.records.end() - 1);
  LineFinder finder(map_);
  EXPECT_EQ(finder.Reached(profile_), (LineSet{{"a.c", {1, 2, 6}}}));
  EXPECT_EQ(finder.Reached({}), LineSet());
}

TEST(HtmlExcerptTest, IsCutBetweenCharactersOrGivesThePlace) {
  const auto excerpt = [](const std::string& line, Position start, Position end) {
    TextBuffer out;
    html::PutExcerpt({line}, start, end, out);
    return std::string(out.text().substr(6, out.text().size() - 13));  // Without the tags.
  };
  const std::string most(60, 'x');
  EXPECT_EQ(excerpt(most, {1, 1}, {1, 99}), most);
  EXPECT_EQ(excerpt(most + "x", {1, 1}, {1, 99}), most + "&hellip;");
  EXPECT_EQ(excerpt(most + "€", {1, 3}, {1, 99}), most.substr(2) + "&hellip;");
  EXPECT_EQ(excerpt(std::string(70, '\x80'), {1, 1}, {1, 99}), "&hellip;");
  EXPECT_EQ(excerpt("abc", {0, 1}, {0, 2}), "0:1");
  EXPECT_EQ(excerpt("abc", {2, 1}, {2, 2}), "2:1");
}

TEST(TextBufferTest, StaysSmallAndStopsAtTheSinksFirstFailure) {
  for (const bool fails : {false, true}) {
    std::vector<size_t> pieces;
    TextBuffer out([&](Bytes piece) {
      pieces.push_back(piece.size());
      return fails && pieces.size() == 1 ? Status(Finding(kMissingSource, "full")) : Status();
    });
    Must(out.Flush());
    for (int i = 0; i < 1000; ++i) out.Repeat('x', 1000);
    EXPECT_LT(out.text().size(), 500'000U);
    EXPECT_EQ(out.Flush().ok(), !fails);
    EXPECT_THAT(pieces, testing::Each(testing::Gt(0U)));
    EXPECT_EQ(std::reduce(pieces.begin(), pieces.end()), fails ? pieces.at(0) : 1'000'000);
  }
}

TEST(TestIndexTest, JoinsNeighboursIntoRanges) {
  TestIndexWriter writer;
  writer.AddMapped({{"a.c", {1, 2, 3, 4, 6}}});
  for (const char* test : {"c", "a", "a", "b "}) writer.Add(test, {{"a.c", {1, 2}}});
  writer.Add("c", {{"a.c", {2, 3}}});
  EXPECT_EQ(writer.Encode(),
            "profvet-index 1\ntest a\ntest b\\040\ntest c\nfile a.c\n"
            "lines 4,6\nlines 1-2 0-2\nlines 3 2\nend\n");
}

TEST(TestIndexTest, ClaimsWhatAnEditorChangedAndSaysWhatToDo) {
  EXPECT_TRUE(TestIndex::Claims(Bytes("\xff\xfeP\0r\0o\0f\0vet-index 1", 21)));
  EXPECT_FALSE(TestIndex::Claims("profvet-indexes"));
  for (const char* text :
       {"profvet-index 2\n", "profvet-index 1\n", "profvet-index 1\nlines 1\nend\n",
        "profvet-index 1\ntest t\nfile f\nlines 1 0 0\nend\n"}) {
    EXPECT_THAT(TestIndex::Parse(text).finding().remedy, HasSubstr("Write the index again"));
  }
}

}  // namespace
}  // namespace profvet::coverage

// `cov show --format=html` on real programs.

#include <gmock/gmock.h>

#include <map>
#include <regex>

#include "absl/strings/str_cat.h"
#include "coverage/html/html.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::coverage {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr char kOddName[] = "<img src=x> #?%\"&.cc";

class PagesTest : public testing::Test {
 protected:
  void SetUp() override {
    space_.Write("lib/pick.cc", R"(#define CLAMP(x) ((x) > 9 ? 9 : (x))
template <typename T> T twice(T x) {
  return x + x;
}
int pick(int a, int b) {
  if (a > 1 && a < b) return twice(a);
  return CLAMP(twice(1L));
}
)");
    space_.Write(kOddName,
                 "// </code><img src=x> \x1b \xff \xc3\xa9\r\n"
                 R"(int pick(int, int);
void unused() {
  // Comments do not end a stretch.
  pick(0, 0);
}
int main() {
  for (int i = 0; i < 5; ++i) pick(i, 3);
  return pick(0, 0) > 9 ? 1 : 0;
}
)");
    Build();
    space_.Must("LLVM_PROFILE_FILE=runs/%p.profraw ./program");
  }

  void Build() {
    space_.Must(
        "clang-22 -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc *.cc lib/*.cc "
        "-o program");
  }
  std::string Show(const std::string& flags) {
    return space_.Must("profvet cov show -format=html -instr-profile=runs program " + flags);
  }
  std::string PageOf(const std::string& name) {
    return space_.Read(absl::StrCat("out/coverage", space_.Path(name), ".html"));
  }

  Workspace space_;
};

// The first group of each match, with the second.
std::map<std::string, std::string> Matches(const std::string& text, const char* pattern) {
  std::map<std::string, std::string> found;
  const std::regex regex(pattern);
  for (std::sregex_iterator it(text.begin(), text.end(), regex), end; it != end; ++it) {
    found[it->str(1)] = it->str(2);
  }
  return found;
}

TEST_F(PagesTest, HasTheFilesAndCountsOfLlvmCov) {
  Show("-output-dir=out");
  const std::string lcov = space_.Must(R"(llvm-profdata-22 merge runs -o p
      llvm-cov-22 show -format=html -instr-profile=p program -output-dir=theirs
      diff <(cd out; find . | sort) <(cd theirs; find . | sort) >&2
      llvm-cov-22 export -format=lcov -instr-profile=p program lib/pick.cc)");
  const auto expected = Matches(lcov, R"(\nDA:(\d+),(\d+))");
  EXPECT_EQ(expected.size(), 8);
  EXPECT_EQ(Matches(PageOf("lib/pick.cc"), R"re(href="#L(\d+)">\d+</a><b>(\d+)<)re"), expected);
}

TEST_F(PagesTest, ShowsWhatTheFlagsAskFor) {
  const std::pair<const char*, const char*> cases[] = {
      {"-show-branches=count", "a &lt; b</code> <span>true <b>1</b></span> <span>false <b>2</b>"},
      {"-show-branches=percent", "true <b>33.33%</b>"},
      {"-show-mcdc", "2 of 2 conditions"},
      {"-show-mcdc-summary", "<dt>MC/DC"},
      {"-show-expansions", R"(<code>CLAMP</code> <span class="badge missed">1 region missed)"},
      {"-show-instantiations", "<code>long twice&lt;long&gt;(long)</code></summary>"},
      {"-show-line-counts-or-regions", R"(<i data-count="3"></i>a &lt; b)"},
      {"-name=pick", "<h2><code>pick(int, int)</code>"},
      {"-project-title='<x>'", "<title>&lt;x&gt;"}};
  const std::string plain = Show("-show-instantiations=0");
  for (const auto& [flag, text] : cases) {
    EXPECT_THAT(Show(flag), HasSubstr(text)) << flag;
    EXPECT_THAT(plain, Not(HasSubstr(text))) << flag;
  }
  EXPECT_THAT(plain, AllOf(HasSubstr("? <mark>1</mark>"), Not(HasSubstr("://")),
                           Not(HasSubstr("<script src"))));
  EXPECT_EQ(Show("-num-threads=1"), Show("-num-threads=3"));
}

TEST_F(PagesTest, SaysThatASourceIsMissingOrHasChanged) {
  space_.Must("rm ./*.cc; sed -i '3,$d' lib/pick.cc");
  Show("-output-dir=out");
  EXPECT_THAT(PageOf(kOddName),
              AllOf(HasSubstr("missing-source"), HasSubstr("never ran: 3, 5&ndash;6.")));
  EXPECT_THAT(PageOf("lib/pick.cc"), HasSubstr("has 2 lines, but had 8 or more"));
  EXPECT_THAT(space_.Read("out/index.html"),
              AllOf(HasSubstr("no source"), HasSubstr("2 findings")));
}

TEST_F(PagesTest, MarksSuspectLines) {
  space_.Must("sed -i 's/return CLAMP/while (a) --a; &/' lib/pick.cc");
  Build();
  Show("-output-dir=out");
  EXPECT_THAT(PageOf("lib/pick.cc"),
              AllOf(HasSubstr(R"(suspect" id="L5")"), HasSubstr("<strong>mismatched-function")));
  EXPECT_THAT(space_.Read("out/index.html"), HasSubstr("suspect counts"));

  space_.Must(R"(clang-22 -fprofile-instr-generate -fcoverage-mapping -o program \
                   "$SOURCE/corpus/scenarios/branch_underflow.c"
                 rm -r runs; LLVM_PROFILE_FILE=runs/%p.profraw ./program)");
  EXPECT_THAT(Show(""),
              AllOf(HasSubstr(R"(missed suspect" id="F1L21")"), HasSubstr(R"(row ran" id="F1L23")"),
                    HasSubstr("<strong>negative-count")));
}

TEST_F(PagesTest, WorksInABrowser) {
  Show("-output-dir=out");
  EXPECT_THAT(space_.Must(R"(
      echo "<script>$(cat "$SOURCE/tests/toolchain/html/browser_checks.js")</script>" >>out/index.html
      if ((EUID == 0)); then as_root=--no-sandbox; fi
      chromium --headless $as_root --disable-gpu --disable-quic --no-first-run --disable-sync \
        --disable-background-networking --disable-component-update --user-data-dir="$PWD/browser" \
        --allow-file-access-from-files --virtual-time-budget=10000 --dump-dom \
        "file://$PWD/out/index.html")"),
              HasSubstr("tree: lib/,pick.cc,&lt;img src=x&gt; #?%\"&amp;.cc\n"
                        "closed: lib/,&lt;img src=x&gt; #?%\"&amp;.cc\n"
                        "filtered: lib/,pick.cc\n"
                        "most missed: &lt;img src=x&gt; #?%\"&amp;.cc\n"
                        "best covered: pick.cc\n"
                        "theme changes: true\n"
                        "theme lasts: true\n"
                        "fits: true\n"
                        "images: 0\n"
                        "source: // &lt;/code&gt;&lt;img src=x&gt; \\x1b \\xff \xc3\xa9\n"
                        "stops: L3,L9,L3,L9,L3,#L9<"));
}

TEST(PagePlacesTest, EachPathGetsItsOwnPageWithinTheFolder) {
  const Workspace space;
  Coverage coverage;
  for (const std::string& path :
       {std::string(), std::string("../../up.c"), std::string("/a"), std::string("/a.html/b"),
        std::string("/same.c"), std::string("/x/..\0/y", 8), "/" + std::string(300, 'z'),
        std::string("C:\\a\\b.c"), std::string("same.c")}) {
    coverage.files.push_back({path});
  }
  Report report{coverage};
  for (uint32_t file = 0; file < coverage.files.size(); ++file) report.files.push_back(file);
  Findings findings;
  Must(WriteHtmlFolder(report, space.Path("a/b/out"), findings));
  EXPECT_EQ(space.Must("find . -type f -not -path './a/b/out/*'"), "");
  EXPECT_EQ(space.Must("find . -name '*.html' -type f | wc -l"), "10\n");
}

}  // namespace
}  // namespace profvet::coverage

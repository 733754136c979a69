// Findings as GitHub's workflow commands and as SARIF.

#include <gmock/gmock.h>

#include <string>

#include "tests/support/workspace.h"

namespace profvet {
namespace {

class Annotate : public ::testing::Test, public Workspace {
 protected:
  using Workspace::Run;

  Annotate() {
    Write("runs/good", "work\n1\n1\n5\n");
    Write("runs/bad", "work\n1\n1\nfive\n");
  }

  // The tests themselves may run on GitHub.
  Outcome Annotated(const std::string& script) const {
    return Run("export GITHUB_WORKSPACE=$(pwd -P); set +o pipefail; " + script);
  }
};

TEST_F(Annotate, PlacesAFindingFromTheTopOfTheCheckoutAndKeepsTheVerdict) {
  const Outcome outcome = Annotated("cd runs; profvet check --json bad | profvet annotate -");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.out,
              testing::MatchesRegex("::error title=bad-text,file=runs/bad,line=4::bad: "
                                    "line 4: [^\n]*%0Anext: [^\n]*\n"));
  EXPECT_EQ(Must("profvet check --json runs/good | profvet annotate -"), "");
}

TEST_F(Annotate, AMergeThatToleratedAnInputIsNoFailure) {
  const std::string merge = "profvet merge runs -o out --report report";
  const Outcome outcome = Annotated(merge + " --failure-mode=all; profvet annotate report");
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, testing::HasSubstr("title=bad-text,file=runs/bad"));
  EXPECT_EQ(Annotated(merge + " || profvet annotate report").status, 1);
}

TEST_F(Annotate, NamesStayText) {
  Write("report", R"({"version": 1, "findings": [{"rule": "of-a-later-release", "severity": "note",
      "message": "100%0A {0}\n::stop-commands::x\r", "file": "a,b::c d\n", "offset": 8}]})");
  EXPECT_EQ(Annotated("profvet annotate report").out,
            "::notice title=of-a-later-release,file=a%2Cb%3A%3Ac d\\x0a::a,b::c d\\x0a: byte 8: "
            "100%250A {0}\\x0a::stop-commands::x\\x0d [of-a-later-release]\n");
  const std::string sarif = Annotated("profvet annotate --format=sarif report").out;
  EXPECT_THAT(sarif, testing::HasSubstr(R"("uri": "a%2Cb%3A%3Ac%20d%0A")"));
  EXPECT_THAT(sarif, testing::HasSubstr(R"("byteOffset": 8)"));
  EXPECT_THAT(sarif, testing::HasSubstr("{{0}}"));
}

TEST_F(Annotate, SarifJoinsReportsAndGivesEachResultAPlace) {
  Write("audit",
        R"({"version": 1, "sites": [{"rule": "doubled-by-fork", "pid": 7, "file": "/src/a.c",
      "line": 12}], "findings": [{"rule": "doubled-by-fork", "severity": "error", "pid": 7},
      {"rule": "doubled-by-fork", "severity": "warning", "pid": 8}]})");
  EXPECT_EQ(Annotated(R"sh(profvet check --json runs >check || true
      profvet annotate --format=sarif check audit -o out || echo $?
      jq -r '.version, (.runs[] | .tool.driver.rules[].id, (.results[] | "\(.ruleId) \(.level) " +
        (.locations[].physicalLocation | "\(.artifactLocation.uri):\(.region.startLine)")))' out)sh")
                .out,
            "1\n2.1.0\nbad-text\ndoubled-by-fork\nbad-text error runs/bad:4\n"
            "doubled-by-fork error file:///src/a.c:12\ndoubled-by-fork warning audit:null\n");
}

// Quadratic work would take many minutes of processor time.
TEST_F(Annotate, ReadsALongListInLinearTime) {
  std::string sites = "{}";
  for (int i = 0; i < 500'000; ++i) sites += ",{}";
  Write("report", R"({"version": 1, "findings": [], "sites": [)" + sites + "]}");
  EXPECT_EQ(Must("ulimit -t 60; profvet annotate report"), "");
}

TEST_F(Annotate, RefusesWhatIsNoReport) {
  for (const std::string& text : std::initializer_list<std::string>{
           "", "checked 1 file", R"({"version": 1, "findings": [)", R"({"version": 1})",
           R"({"version": 2, "findings": []})", R"({"version": 1, "findings": [3]})",
           R"({"version": 1, "findings": [{"rule": "usage", "severity": "add-mask"}]})",
           R"({"version": 1, "findings": )" + std::string(200'000, '[')}) {
    Write("report", text);
    const Outcome outcome = Run("profvet annotate report -o out");
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, testing::HasSubstr("report: not a report of profvet's"));
    EXPECT_FALSE(Exists("out"));
  }
}

}  // namespace
}  // namespace profvet

#include "absl/strings/str_cat.h"
#include "tests/unit/check/specimen.h"

namespace profvet::check {
namespace {

class CommandsTest : public ::testing::Test {
 protected:
  void SetUp() override {
    for (const uint64_t run : {1, 2, 3}) {
      space_.Write(absl::StrCat("runs/", run, ".profraw"), Raw(Specimen(run)));
    }
  }

  // The exit status, then all that was printed.
  std::string Said(const std::string& script) const {
    const Outcome outcome = space_.Run(script);
    return absl::StrCat("exit ", outcome.status, "\n", outcome.out, outcome.err);
  }

  static auto Is(int status, const std::string& text) {
    return testing::AllOf(testing::StartsWith(absl::StrCat("exit ", status, "\n")),
                          HasSubstr(text));
  }

  Workspace space_;
  const std::string file_ = Raw(Specimen(4));
  const instr::RawSections at_ = SectionsOf(file_);
};

TEST_F(CommandsTest, CheckHasThreeExitStatuses) {
  EXPECT_THAT(Said("profvet check runs"), Is(0, "checked 3 files: no findings"));
  EXPECT_THAT(Said("profvet check absent"), Is(2, "absent: cannot open"));
  space_.Write("runs/empty", "");
  EXPECT_THAT(Said("profvet check runs"), Is(0, "[empty-file]"));
  EXPECT_THAT(Said("profvet check --fail-on=warning runs"), Is(1, "1 warning"));
  space_.Write("runs/cut", file_.substr(0, 200));
  EXPECT_THAT(Said("profvet check --json runs | jq -c '.findings[1] | [.rule, .file, .offset]'"),
              Is(1, R"(["truncated","runs/cut",200])"));
  EXPECT_THAT(Said("profvet check --allow truncated runs"), Is(0, "1 note"));
  EXPECT_THAT(Said("profvet check --allow cut runs"), Is(2, "no rule"));
}

TEST_F(CommandsTest, PipesAreRead) {
  EXPECT_THAT(Said("cat runs/1.profraw | profvet check - <(cat runs/2.profraw)"),
              Is(0, "2 files: no findings"));
  EXPECT_THAT(
      Said(
          "cat runs/1.profraw | profvet merge --salvage - -o out; profvet diff out runs/1.profraw"),
      Is(0, "merged 1"));
}

TEST_F(CommandsTest, ASiblingMayBeAPipe) {
  space_.Write("cut", file_.substr(0, at_.names.offset));
  EXPECT_THAT(Said("profvet salvage cut --sibling <(cat runs/1.profraw) -o out"),
              Is(0, "repaired: cut"));
}

TEST_F(CommandsTest, ANamedPipeIsReadOnceAndNotWaitedOnAgain) {
  space_.Must("mkfifo pipe.profraw");
  const auto fed = [](const std::string& content) {
    return "cat " + content + " > pipe.profraw & timeout 300 profvet ";
  };
  EXPECT_THAT(Said(fed("runs/1.profraw") + "check pipe.profraw"), Is(0, "1 file"));
  EXPECT_THAT(Said(fed("/dev/null") + "check pipe.profraw"), Is(0, "[empty-file]"));
  EXPECT_THAT(Said(fed("runs/1.profraw") + "merge --salvage pipe.profraw -o out"),
              Is(0, "merged 1"));
}

TEST_F(CommandsTest, SiblingsVote) {
  space_.Write("runs/0.profraw", With(file_, at_.records.offset + 72, uint64_t{0x23}));
  EXPECT_THAT(Said("profvet check runs"),
              Is(1, absl::StrCat("runs/0.profraw: byte ", at_.records.offset + 72,
                                 ": ns::work(int): FuncHash of record 1 is 0x23 here, but 0x22 in "
                                 "runs/1.profraw and 2 other")));
  EXPECT_THAT(Said("profvet check runs/[01].profraw"), Is(1, "The vote is tied"));
  EXPECT_THAT(Said("profvet salvage -o out runs/[01].profraw"),
              Is(0, "recovered 4 functions from 2 files, lost 2"));
}

TEST_F(CommandsTest, MixedInputsAreNamed) {
  instr::Profile rebuilt = Specimen();
  rebuilt.binary_ids = {"new"};
  rebuilt.records[1].hash = 5;
  space_.Write("rebuilt", Raw(rebuilt));
  EXPECT_THAT(Said("profvet check runs rebuilt"),
              Is(0, "warning: rebuilt: ns::work(int): has build ID 6e6577"));
  rebuilt.flags = format::kIrLevel;
  space_.Write("ir", Raw(rebuilt));
  EXPECT_THAT(Said("profvet check runs ir"), Is(1, "ir: has IR-level counters, against front-end"));
  EXPECT_THAT(Said("head -c -8 ir >cut; profvet check runs cut"),
              Is(1, "cut: has IR-level counters, against front-end"));
  space_.Write("bytes",
               Raw({.flags = format::kOneByteCounters, .records = {{instr::Name("f"), 1, {1}}}}));
  EXPECT_THAT(Said("profvet check runs bytes"), Is(1, "bytes: has one-byte coverage"));
  EXPECT_THAT(Said("ln runs/1.profraw link; profvet check runs link"),
              Is(0, "warning: link: is the same file"));
}

TEST_F(CommandsTest, EmptyAndZeroProfilesAreWarnedOf) {
  space_.Write("zero", Raw(Specimen(0)));
  space_.Write("bare", Raw({}));
  EXPECT_THAT(Said("profvet check zero runs"), Is(0, "warning: zero: every counter is zero"));
  EXPECT_THAT(Said("profvet check bare"), Is(0, "warning: bare: the profile has no functions"));
}

TEST_F(CommandsTest, ExplainShowsTheArithmeticAndMarksDamage) {
  const std::string function = Said("profvet explain --function ns::work runs/1.profraw");
  EXPECT_THAT(function,
              Is(0, absl::StrCat("plus 1 * 64, is 16; plus the section's start ",
                                 at_.counters.offset, " is byte ", at_.counters.offset + 16)));
  EXPECT_THAT(function, HasSubstr("counter 1 = 20"));
  EXPECT_THAT(function, Not(HasSubstr("main")));
  EXPECT_THAT(Said("profvet explain --function nobody runs/1.profraw"),
              Is(2, "no function matches"));
  EXPECT_THAT(
      Said(absl::StrCat("profvet explain --offset ", at_.counters.offset + 9, " runs/1.profraw")),
      Is(0, "counter 1 = 9"));

  space_.Write("bad", With(file_, at_.counters.offset, UINT64_MAX).substr(0, file_.size() - 12));
  EXPECT_THAT(Said("profvet explain --json bad | jq -c '[.map[] | select(.damaged) | .field]'"),
              Is(1, R"(["counters","counters","counter 0","names")"));
  EXPECT_THAT(Said("profvet merge runs -o out; profvet explain --function helper out"),
              Is(0, "counter 0 = 90"));
}

TEST_F(CommandsTest, BlamePutsOutliersFirst) {
  space_.Write("runs/4.profraw", With(file_, at_.counters.offset + 32, uint64_t{1} << 60));
  for (const char* query : {"ns::work", "'ns::work(int)'", "_ZN2ns4workEi", "0x22"}) {
    EXPECT_THAT(Said(absl::StrCat("profvet blame --json --function ", query,
                                  " runs | jq -c '.functions[].counters[0] | [.counter, "
                                  ".shares[0].file, .shares[0].outlier]'")),
                Is(0, R"(["counter 2","runs/4.profraw",true])"));
  }
  EXPECT_THAT(Said("profvet blame --function main runs"),
              Is(0, "40.00%                   36  runs/4.profraw"));
  EXPECT_THAT(Said("profvet blame --function wor runs"), Is(2, "no input has a function"));
}

TEST_F(CommandsTest, DiffComparesContentNotEncoding) {
  EXPECT_EQ(
      Said("profvet merge --text runs/1.profraw -o text 2>log; profvet diff text runs/1.profraw"),
      "exit 0\n");
  EXPECT_EQ(Said("cat runs/[12].profraw > both; profvet diff both runs/3.profraw"), "exit 0\n");
  instr::Profile other = Specimen();
  other.records[0].counters[1] = 8;
  other.records[1].sites[format::kMemopSize] = {{{4, 7}}};
  other.records.pop_back();
  space_.Write("other", Must(instr::WriteIndexed(other, 9)));
  EXPECT_EQ(Said("profvet diff runs/1.profraw other"),
            "exit 1\n"
            "ns::work(int): memop size sites: 0 -> 1\n"
            "ns::work(int): memop size site 0, 4: absent -> 7\n"
            "a.c:helper: record with hash 0x33: 2 counters, the largest 15 -> absent\n"
            "main: counter 1: 9 -> 8\n"
            "profvet: 4 differences\n");
  EXPECT_THAT(Said("profvet diff --json other other | jq .equal"), Is(0, "true"));
  EXPECT_THAT(Said("head -c 99 other > cut; profvet diff other cut"), Is(2, "[truncated]"));
}

TEST_F(CommandsTest, SalvageEqualsMergeAndSparesItsInputs) {
  space_.Must(
      "profvet merge runs -o merged; profvet salvage runs -o salvaged; cmp merged salvaged");
  space_.Write("whole", file_);
  space_.Write("cut", file_.substr(0, at_.names.offset));
  EXPECT_THAT(Said("profvet salvage cut -o out"), Is(1, "wrote nothing"));
  EXPECT_FALSE(space_.Exists("out"));
  EXPECT_THAT(Said("profvet salvage cut --sibling runs -o out; profvet diff out whole"),
              Is(0, "repaired: cut"));
  space_.Write("unknown", "no family claims this");
  for (const std::string arguments : {"runs -o ./cut", "--sibling runs -o runs/1.profraw",
                                      "--binary whole -o whole", "unknown -o unknown"}) {
    EXPECT_THAT(Said("profvet salvage cut " + arguments), Is(2, "the output is one of the inputs"));
  }
}

TEST_F(CommandsTest, OneRuinedPoolFileIsNotOneInAHundred) {
  for (int i = 4; i < 100; ++i) space_.Write(absl::StrCat("runs/", i, ".profraw"), Raw(Specimen()));
  const std::string ruined = Raw(Specimen(1000000)).substr(0, at_.counters.offset);
  space_.Write("15822680532410512389_0.profraw", ruined);
  const std::string merge = "profvet merge --salvage --max-loss=5 --report report -o out runs ";
  EXPECT_THAT(Said(merge + "*_0.profraw"), Is(1, "the loss is unknown"));
  EXPECT_EQ(space_.Must("jq -c '[.ok, .loss.percent, .loss.unknown_in]' report"),
            "[false,null,[\"15822680532410512389_0.profraw\"]]\n");
  EXPECT_THAT(Said(merge + "--unknown-loss=estimate *_0.profraw"), Is(1, "%m pool file"));
  EXPECT_FALSE(space_.Exists("out"));

  space_.Write("pid-77.profraw", ruined);
  EXPECT_THAT(Said(merge + "pid-77.profraw"), Is(1, "--unknown-loss=estimate"));
  EXPECT_THAT(Said(merge + "--unknown-loss=estimate pid-77.profraw"), Is(0, "merged 99 of 100"));
}

TEST_F(CommandsTest, LossIsAShareOfWeightedCounts) {
  instr::Profile foreign = Specimen(4);
  foreign.binary_ids.clear();
  foreign.records[2].name = instr::Name("known to nobody");
  space_.Write("cut", Raw(foreign).substr(0, SectionsOf(Raw(foreign)).names.offset));
  EXPECT_THAT(Said("profvet merge --salvage --max-loss=8% runs cut -o out"),
              Is(0, "8% of the counts are lost"));
  EXPECT_THAT(Said("profvet merge --salvage --max-loss=7.9 runs cut -o out"),
              Is(1, "[too-much-loss]"));
  EXPECT_THAT(Said("profvet merge --salvage --max-loss=8 runs --weighted-input=6,cut -o out"),
              Is(1, "16% of"));
  EXPECT_THAT(Said("profvet merge --salvage cut -o out"), Is(1, "nothing could be recovered"));
  EXPECT_THAT(Said("profvet merge --max-loss=1 runs -o out"), Is(1, "needs --salvage"));
  EXPECT_THAT(Said("profvet merge --salvage --max-loss=nan runs -o out"), Is(1, "from 0 to 100"));
}

TEST_F(CommandsTest, StrictRefusesWhatPlainMergeTakes) {
  space_.Write("odd", With(file_, at_.records.offset + 8, uint64_t{0x10}));
  EXPECT_THAT(Said("profvet merge runs odd -o out"), Is(0, "merged 4 of 4"));
  EXPECT_THAT(Said("profvet merge --strict runs odd -o out"), Is(1, "[odd-sibling]"));
  EXPECT_THAT(Said("profvet merge --strict --failure-mode=all --report report runs odd -o out"),
              Is(0, "merged 3 of 4"));
  EXPECT_EQ(space_.Must("jq -c '[.ok, .loss.percent + 0, .inputs[0].outcome]' report"),
            "[true,40,\"invalid\"]\n");
  EXPECT_THAT(Said("profvet merge --strict --salvage --max-loss=0 runs odd -o out"),
              Is(0, "merged 4 of 4"));
}

TEST_F(CommandsTest, NamesCannotDriveTheTerminal) {
  space_.Write("evil",
               With(Raw({.records = {{instr::Name("f\033[2J"), 1, {1, 1, 1}}}}), 192, UINT64_MAX));
  for (const char* command :
       {"check", "explain --all", "blame --function 1", "diff runs/1.profraw", "salvage -o out"}) {
    const std::string said = Said(absl::StrCat("profvet ", command, " evil"));
    EXPECT_THAT(said, HasSubstr("f\\x1b[2J")) << command;
    EXPECT_THAT(said, Not(HasSubstr("\033"))) << command;
  }
}

TEST_F(CommandsTest, RuleNamesAreUnique) {
  EXPECT_EQ(space_.Must("profvet rules --json | jq -r '.rules[].rule' | sort | uniq -d"), "");
}

TEST_F(CommandsTest, TheRulesPageIsCurrent) {
  EXPECT_EQ(Said("profvet rules --markdown | diff $SOURCE/docs/rules.md -"), "exit 0\n")
      << "Run: profvet rules --markdown > docs/rules.md";
}

}  // namespace
}  // namespace profvet::check

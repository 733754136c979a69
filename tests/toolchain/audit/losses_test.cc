// Answers in source lines: what a loss cost, the gates on it, and which test reached a line.

#include <gmock/gmock.h>

#include <string>

#include "audit/report/event_log.h"
#include "audit/report/recover.h"
#include "audit/report/report.h"
#include "tests/support/lowered_limit.h"
#include "tests/support/results.h"
#include "tests/toolchain/audit/audited.h"

namespace profvet::audit {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Losses : public testing::Test {
 protected:
  static constexpr char kPrelude[] = R"sh(
    ulimit -c 0
    export LLVM_PROFILE_FILE=$PWD/raw/%p-%m.profraw
    build() { ${CC:-clang-22} -fprofile-instr-generate -fcoverage-mapping "$@" a.c -o a; }
    at() { grep -n "// $1\$" a.c | cut -d: -f1; }
    # By LLVM's own tool.
    covered() { llvm-cov-22 export -format=lcov a -instr-profile "$1" | sed -nE 's/^DA:([0-9]+),[1-9].*/\1/p'; }
    calls() { llvm-profdata-22 show --function="$1" "$2" | sed -n 's/.*Function count: //p'; }
  )sh";

  Losses() { Do("cp \"$SOURCE\"/tests/toolchain/audit/losses.c a.c; build -g"); }

  std::string Do(const std::string& script) const { return workspace_.Must(kPrelude + script); }
  Outcome Try(const std::string& script) const { return workspace_.Run(kPrelude + script); }

  Workspace workspace_;
};

TEST_F(Losses, TheLostLinesAreThoseThatLlvmCovShowsOnlyForTheRecoveredProfile) {
  const Outcome outcome =
      Try("profvet audit --report r --recover all --log log -- ./a exec quit crash quit kill");
  EXPECT_EQ(outcome.status, 1);
  const std::string lost = Do(R"(llvm-profdata-22 merge raw -o plain
      covered all | grep -vxFf <(covered plain) | tee lost | wc -l | tr -d '\n')");
  EXPECT_THAT(outcome.err, testing::StartsWith(lost + " lines ran but show as uncovered; "));
  EXPECT_EQ(Do("jq '.lines.files[].lines[]' r"), workspace_.Read("lost"));
  EXPECT_EQ(Do("jq '.lines | .covered_on_file, .covered_recovered' r"),
            Do("covered plain | wc -l; covered all | wc -l"));
  EXPECT_EQ(Do("jq '[.sites[].files[].lines[]] | unique[]' r"), workspace_.Read("lost"));
  EXPECT_THAT(outcome.err,
              ContainsRegex("--recover[^\n]*\n +[0-9]+ lines  lost-to-exit at a.c:[0-9]+ in "
                            "Quit\n +2 processes, such as pid [0-9]+: ./a exec quit"));
  EXPECT_THAT(outcome.err, HasSubstr("a fork of ./a exec"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("on file\n"))) << "the parent is healthy";
  EXPECT_EQ(Try("profvet audit --from-log log").out, outcome.err);
}

TEST_F(Losses, SitesAreFoundInEveryKindOfBuild) {
  const std::string sites = R"sh(
      profvet audit --report r -- ./a plain quit exec crash kill || :
      jq -r '.sites[] | "\(.key) \(.line)"' r | LC_ALL=C sort)sh";
  const std::string expected = Do(R"sh(printf '%s\n' "doubled-by-fork a.c:Spawn $(at site-fork)" \
      "lost-to-exec a.c:Replace $(at site-exec)" "lost-to-exit a.c:Quit $(at site-exit)" \
      "lost-to-signal a SIGKILL null" "lost-to-signal a.c:Crash SIGABRT $(at site-abort)")sh");
  for (const char* build : {"build -g", "build -g -O2 -static", "CC=clang-14 build -g -no-pie"}) {
    EXPECT_EQ(Do("rm -rf raw; " + (build + sites)), expected) << build;
  }
  EXPECT_THAT(Do("rm -r raw; build" + sites), HasSubstr("lost-to-exit a.c:Quit null\n"));
  EXPECT_THAT(Do("rm -r raw; build -s" + sites), HasSubstr("lost-to-exit a null\n"));
}

TEST_F(Losses, ProgramsThatShareASourceLineShareItsSite) {
  EXPECT_EQ(Do(R"(cp a b; build -g -O1
      profvet audit --report r -- sh -c './a quit; ./b quit quit' || jq -c '[.sites[].processes]' r)"),
            "[3]\n");
}

TEST_F(Losses, ASiteDoesWithoutWhatCannotBeReadOrIsAmbiguous) {
  const std::string site = R"sh(
      rm -rf raw; profvet audit --report r -- ./b quit || :
      jq -r '(.sites[] | "\(.key) \(.line)"), .lines.unknown[]' r)sh";
  const std::string spoil = "printf %099d 9 >junk; llvm-objcopy-22 a b --update-section ";
  EXPECT_EQ(Do(spoil + ".debug_info=junk" + site), "lost-to-exit a.c:Quit null\n");
  EXPECT_EQ(
      Do(spoil + "__llvm_covmap=junk" + site),
      Do("echo lost-to-exit b:Quit $(at site-exit)") + "no coverage mapping can be read from b\n");
  workspace_.Write("twin.c", "static void Quit(void) {} void Twin(void) { Quit(); }");
  EXPECT_EQ(Do("build twin.c -Wl,--build-id=none; mv a b" + site), "lost-to-exit b:Quit null\n");
}

TEST_F(Losses, AShortageAtAnyEventIsReportedOrChangesNothing) {
  for (const std::string run : {"./a quit", "./a kill", "./ir quit"}) {
    if (run == "./ir quit") Do("clang-22 -g -fprofile-generate a.c -o ir");
    Do("profvet audit --log log -- " + run + " || :");
    std::vector<Event> log;
    Must(ReadEventLog(workspace_.Path("log"), [&](const Event& event) { log.push_back(event); }));
    const auto replay = [&](size_t starved) {
      Audit audit({.make_index = true});
      AuditResult result;
      for (size_t step = 0; step <= log.size(); ++step) {
        std::optional<LoweredLimit> none;
        if (step == starved) none.emplace(RLIMIT_NOFILE, 0);
        step < log.size() ? audit.Add(log[step]) : static_cast<void>(result = audit.Finish());
      }
      return result.shortage.ok() ? CostOfLosses(result, true) + result.index.Encode() : "short";
    };
    const std::string whole = replay(SIZE_MAX);
    EXPECT_THAT(whole, HasSubstr("lost-to-"));
    for (size_t step = 0; step <= log.size(); ++step) {
      EXPECT_THAT(replay(step), testing::AnyOf(whole, "short")) << run << ", step " << step;
    }
  }
}

TEST_F(Losses, AShortageThatKeepsTheRecoveredRegionsFromBeingCheckedIsReported) {
  Do("profvet audit --log log -- ./a quit || :");
  Audit audit({});
  Must(ReadEventLog(workspace_.Path("log"), [&](const Event& event) { audit.Add(event); }));
  AuditResult result = audit.Finish();
  Must(RecoverProfile(result));
  const LoweredLimit none(RLIMIT_NOFILE, 0);
  EXPECT_THAT(Complaint(RecoverProfile(result)), HasSubstr("[out-of-resources]"));
}

TEST_F(Losses, ABaselineAcceptsItsSitesAfterAnEditAndNoOthers) {
  Do(R"(profvet audit --write-baseline accepted -- ./a quit crash || :
        sed -i '1i // One more line.' a.c; build; rm -r raw
        profvet audit --baseline accepted -- ./a crash quit quit
        sed '1s/^/\xef\xbb\xbf/; s/ /  /; s/$/ \r\n# Why.\r/' accepted >edited
        profvet audit --baseline edited -- ./a quit)");
  const Outcome outcome =
      Try("profvet audit --baseline accepted --max-lost-lines=99 -- ./a quit exec");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("lost-to-exit in Quit of a.c (accepted)"));
  EXPECT_THAT(outcome.err, HasSubstr("exec of true [lost-to-exec]"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("[lost-to-exit]")));

  const Outcome typo =
      Try("sed s/lost-to-exit/exit/ accepted >b; profvet audit --baseline b -- touch ran");
  EXPECT_EQ(typo.status, 2);
  EXPECT_THAT(typo.err, HasSubstr("b: line 2: expected a rule"));
  EXPECT_FALSE(workspace_.Exists("ran"));
  Do("profvet audit --baseline \"$SOURCE\"/corpus/logs/version-1.baseline -- ./a quit crash");
}

TEST_F(Losses, TheLimitOnLinesIsExactAndIsNotPromisedBlindly) {
  Do("profvet audit --report r -- ./a quit || :; jq .lines.lost r >n");
  EXPECT_EQ(Try("profvet audit --max-lost-lines=$(<n) -- ./a quit").status, 0);
  for (const auto& [script, complaint] : {
           std::pair{"profvet audit --max-lost-lines=$(($(<n) - 1)) -- ./a quit", "lost, above"},
           {"profvet audit --max-lost-lines=99 -- ./a plain plain", "[doubled-by-fork]"},
           {"rm -r raw; build -s; profvet audit --max-lost-lines=99 -- ./a", "--allow not-audited"},
           {"rm -r raw; build; profvet audit --max-lost-lines=99 -- sh -c './a quit; rm a'",
            "cannot be promised"},
       }) {
    const Outcome outcome = Try(script);
    EXPECT_EQ(outcome.status, 1) << script;
    EXPECT_THAT(outcome.err, HasSubstr(complaint));
  }
}

TEST_F(Losses, CollectPassesAGreenSuiteWithCrashTestsAndHasTheTrueCounts) {
  workspace_.Write("suite", "./a plain quit kill; ! ./a now; ! ./a now");
  EXPECT_EQ(Try("profvet collect -o old --max-loss=1 --unknown-loss=estimate -- sh suite").status,
            1);
  const Outcome outcome = Try("profvet collect -o out --audit --max-loss=0 --report r -- sh suite");
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.err, ContainsRegex("restored the [0-9.]+% .* with them [0-9]+ lines"));
  EXPECT_EQ(Do("calls Shared out; calls Crash out; calls Die out"), "4\n2\n1\n");
  EXPECT_EQ(Do("jq -c '[.loss.percent + 0, .audit.complete]' r"), "[0,true]\n");
  EXPECT_FALSE(workspace_.Exists("out.collect"));

  EXPECT_EQ(Try("profvet collect -o out --audit --max-loss=0 -- ./a now").status, 128 + SIGABRT);
  EXPECT_EQ(Do("calls Crash out"), "1\n");
  EXPECT_EQ(Try("profvet collect -o out --audit -- sh -c './a quit; exit 1'").status, 1);
  EXPECT_THAT(Try("profvet collect -o none --audit -- true").err, HasSubstr("[no-profiles]"));
}

TEST_F(Losses, CollectPromisesNothingThatTheAuditDidNotSee) {
  const Outcome stripped =
      Try("build -s; profvet collect -o out --audit --max-loss=1 -- sh -c './a; ! ./a now'");
  EXPECT_EQ(stripped.status, 1);
  EXPECT_THAT(stripped.err, HasSubstr("[not-audited]"));
  EXPECT_EQ(Do("profvet collect -o out --resume; calls Crash out; calls Shared out"), "1\n2\n");

  const Outcome outside = Try(R"sh(build; LLVM_PROFILE_FILE=other ./a quit quit
      profvet collect -o out --audit -- sh -c './a; cat other >"$(dirname "$LLVM_PROFILE_FILE")/1.profraw"')sh");
  EXPECT_THAT(outside.err, HasSubstr("counts that the audit did not see earned"));
  EXPECT_EQ(Do("calls Shared out; calls Spawn out"), "2\n2\n");
}

// What the shell copies into the inbox is as unknown to the audit as the file of a container.
TEST_F(Losses, CollectKeepsAnOutsidersCountsAndChargesWhatHidesBehindThem) {
  const auto collect = [&](const std::string& options, const std::string& script) {
    workspace_.Write("suite", "inbox=${LLVM_PROFILE_FILE%/*}; " + script);
    return Try("rm -rf out*; profvet collect -o out --audit --report r " + options +
               " -- sh suite");
  };
  const std::string outsider = "cp other $inbox/4000000.profraw; ";
  Do("LLVM_PROFILE_FILE=other ./a quit quit; head -c -16 other >cut");

  EXPECT_EQ(collect("--max-loss=0", "cp cut $inbox/4000000.profraw; ./a").status, 0);
  EXPECT_EQ(Do("calls main out; calls Spawn out; jq .audit.complete r"), "2\n2\nfalse\n");
  // An outsider that crashes leaves an empty file.
  EXPECT_EQ(collect("--max-loss=1", ": >$inbox/4000000.profraw; ./a").status, 1);
  // The outsider has the ID of an audited process, as in a PID namespace.
  EXPECT_EQ(collect("", "./a & wait; cat other >>$inbox/$!.profraw").status, 0);
  EXPECT_EQ(Do("calls main out; calls Spawn out"), "2\n2\n");
  EXPECT_EQ(collect("", outsider + "LLVM_PROFILE_FILE=else ./a quit quit quit").status, 0);
  EXPECT_EQ(Do("calls Spawn out; jq '[.audit.restored_percent, .loss.percent] | min > 0' r"),
            "3\ntrue\n");

  const Outcome hidden = collect("--max-loss=0", outsider + "LLVM_PROFILE_FILE=/dev/null/x ./a");
  EXPECT_EQ(hidden.status, 1) << hidden;
  EXPECT_THAT(hidden.err, HasSubstr("of the counts are lost, above --max-loss=0"));
  EXPECT_EQ(Try("profvet collect -o out --resume --max-loss=0").status, 1);
  EXPECT_THAT(Try("profvet collect -o out --resume").err,
              ContainsRegex("the audit added nothing.*% of the counts are lost"));

  Do("build -mllvm -enable-single-byte-coverage; rm other; LLVM_PROFILE_FILE=other ./a quit");
  EXPECT_EQ(collect("--max-loss=0", outsider + "./a").status, 0);
  EXPECT_EQ(Do("calls Spawn out; jq .audit.complete r"), "1\nfalse\n");
}

TEST_F(Losses, CollectTakesNoAuditedProcessForAnOutsider) {
  workspace_.Write("suite", "./a plain quit plain & ./a kill; wait; ! ./a now");
  for (const auto& [flags, pattern] : {std::pair{"", "%p-%m.profraw"},
                                       {"-mllvm -enable-single-byte-coverage", "%p.profraw"},
                                       {"-mllvm -runtime-counter-relocation", "%p-%m%c.profraw"}}) {
    EXPECT_EQ(Do(std::string("build ") + flags +
                 "; profvet collect -o out --audit --report r --pattern=" + pattern +
                 " -- sh suite; jq .audit.complete r"),
              "true\n")
        << flags;
  }
}

TEST_F(Losses, CollectKeepsValueProfilesUnderTheAudit) {
  EXPECT_THAT(Do(R"(echo 'void f(void) {} void (*volatile g)(void) = f; int main() { g(); }' >v.c
      clang-22 -fprofile-generate v.c -o v
      profvet collect -o out --audit -- ./v
      llvm-profdata-22 show --ic-targets --function=main out)"),
              ContainsRegex("\\[ +0, f, +1 \\]"));
}

TEST_F(Losses, AnIndexNamesTestsByLabelOrCommandAlsoIfTheyCrash) {
  workspace_.Write("suite",
                   "./a quit; PROFVET_TEST='odd\n\\ ' env -u PROFVET_TEST ./a quit; ! ./a now");
  Do("profvet collect -o out --index index -- sh suite; rm a");
  EXPECT_THAT(Do("profvet blame --line a.c:$(at only-quit) index"),
              testing::EndsWith("reached by 2 of 3 tests\n  ./a quit\n  odd\\x0a\\ \n"));
  EXPECT_EQ(Do("profvet blame --json --line ./a.c:$(at site-abort) index | jq -r .tests[].name"),
            "./a now\n");
  EXPECT_THAT(Do("profvet blame --line a.c:$(at never) index"), HasSubstr("by 0 of 3 tests"));
  for (const auto& [script, complaint] : {
           std::pair{"profvet blame --line a.c:1 index", "has no instrumented code"},
           {"profvet blame --line .c:12 index", "no instrumented code is in a source"},
           {"profvet blame --line a.c index", "takes FILE:N"},
           {"profvet blame --line a.c:12 out", "--binary"},
           {"head -n -1 index >cut; profvet blame --line a.c:12 cut", "`end` is missing"},
           {"sed /^test/d index >cut; profvet blame --line a.c:12 cut", "cannot understand"},
       }) {
    const Outcome outcome = Try(script);
    EXPECT_EQ(outcome.status, 2) << script;
    EXPECT_THAT(outcome.err, HasSubstr(complaint));
  }
  EXPECT_THAT(Do("profvet blame --line a.c:17 \"$SOURCE\"/corpus/logs/version-1.index"),
              testing::EndsWith("reached by 1 of 2 tests\n  ./a quit\n"));
}

TEST_F(Losses, AnIndexHasTheBranchThatOnlyAChildTakes) {
  workspace_.Write("a.c", R"(int fork(void), wait(int*);
    int main(void) {
      if (fork() != 0)
        return wait(0) < 0;
      return 0;  // child
    })");
  EXPECT_THAT(Do("build -w; profvet collect -o out --index i -- ./a; profvet blame --line a.c:$(at "
                 "child) i"),
              HasSubstr("reached by 1 of 1 test\n"));
  EXPECT_THAT(Try("profvet audit -- ./a").err, HasSubstr("which in turn lacks 1 line"));
}

// A lambda that never runs and a template's instantiations change the lines of their neighbours.
TEST_F(Losses, IndexAndRawFilesAgreeWithLlvmCovOnEveryLine) {
  workspace_.Write("a.c", R"(#define TWICE(x) \
      ((x) + (x))
    template <int N> int Pick(int c) {
      if (c > N)
        return TWICE(c);
      return 0;
    }
    int main(int c, char**) {
      auto lambda = [] {
        return 1;
      };
      if (c > 2)
        return Pick<9>(lambda());
      return c > 1 && Pick<0>(c) == 0;
    })");
  const Outcome outcome = Try(R"sh(set -e; CC=clang++-22 build -xc++
    profvet audit --index index --label LLVM_PROFILE_FILE -- sh -c '
      for n in 0 1 2; do LLVM_PROFILE_FILE=$PWD/raw/$n ./a $(seq $n); done'
    for file in "$PWD"/raw/*; do
      llvm-profdata-22 merge "$file" -o one; covered one | sed "s|\$| $file|"
    done | sort >expected
    for input in index "--binary=a $PWD/raw"; do
      for line in {1..15}; do
        profvet blame --json --line a.c:$line $input | jq -r '"\(.line) \(.tests[].name)"' || :
      done | sort | diff expected -
    done
    wc -l <expected)sh");
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_GT(std::stoi("0" + outcome.out), 20);
}

}  // namespace
}  // namespace profvet::audit

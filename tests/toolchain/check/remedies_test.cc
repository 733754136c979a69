// Advice must work. Each row draws a finding, looks for a phrase in its advice, and does as that
// phrase says.

#include <gmock/gmock.h>

#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/types/span.h"
#include "audit/ledger/rules.h"
#include "instr/check/rules.h"
#include "ops/rules.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

struct RemedyStep {
  const char* phrase;
  std::string script;
};

struct RemedyCase {
  const char* rule;
  const char* name;
  std::string trouble;            // Leaves a report with that rule in `found`.
  std::vector<RemedyStep> steps;  // Each starts from what `trouble` left, and must succeed.
};

void PrintTo(const RemedyCase& row, std::ostream* stream) { *stream << row.name; }

// The functions that the rows' scripts use.
constexpr char kRemedyPrelude[] = R"sh(
  ulimit -c 0
  export CC=clang-22 PROFDATA=llvm-profdata-22
  runtime() { profvet flags runtime --compiler $CC; }
  relocation='-mllvm -runtime-counter-relocation -mllvm -disable-vp'
  # These work on a copy of a scenario of the corpus.
  scenario() { mkdir src; cp "$SOURCE"/corpus/scenarios/{run,scenarios.tsv,$name.c} src; }
  edit() { cp src/$name.c before; sed -i "$1" src/$name.c; ! cmp -s before src/$name.c; }
  audited() { src/run build $name; src/run exec $name profvet audit --report found --recover recovered -- || :; }
  is_true() { diff <(src/run field $name 4) <("$@") >&2; }
  # Builds with these flags and runs again. The count must be true, and the finding gone.
  cured() {
    rm -rf ./*.profraw out; src/run build $name "$@"
    src/run exec $name profvet audit --report again -- || :
    is_true src/run count
    jq -e --arg rule $rule 'all(.findings[]; .rule != $rule or .severity == "note")' again
  }
  allowed() { rm -f ./*.profraw; src/run exec $name profvet audit --allow $rule --; }

  # These work on one small program, `a`.
  program() { $CC -fprofile-instr-generate -fcoverage-mapping "$@"; }
  profiles() {
    echo 'int f(int x) { return x > 1 ? 1 : 0; } int (*g)(int) = f;
      int main(int c, char** v) { return g(c); }' > a.c
    program "$@" a.c -o a
    for file in good other bad; do LLVM_PROFILE_FILE=$file ./a; done
  }
  at() { profvet explain --json --all good | jq --arg f "$1" "[.map[] | select(.field == \$f)][${2:-0}].offset"; }
  poke() { printf "$2" | dd of=bad bs=1 seek="$1" conv=notrunc status=none; }
  checked() { profvet check --json "$@" > found || :; }
  clean() { profvet check --fail-on=warning "$@"; }
)sh";

std::vector<RemedyCase> AuditRemedies() {
  const RemedyStep recover{"--recover OUT", "is_true src/run calls recovered"};
  const RemedyStep runtime{"`profvet flags runtime`", "cured $(runtime)"};
  const RemedyStep mapped{"%c%m in LLVM_PROFILE_FILE, and either link with `profvet flags runtime`",
                          "PATTERN=p-%c%m.profraw cured $(runtime)"};
  const RemedyStep relocated{"-mllvm -runtime-counter-relocation -mllvm -disable-vp",
                             "PATTERN=p-%c%m.profraw cured $relocation"};
  const auto edited = [](const char* phrase, const std::string& sed) {
    return RemedyStep{phrase, "edit '" + sed + R"(
      1i int __llvm_profile_dump(void), __llvm_profile_write_file(void);
      1i void __llvm_profile_reset_counters(void);'; cured)"};
  };
  const std::string reset_child = "s/if (fork() == 0) {/& __llvm_profile_reset_counters();/";
  const auto row = [](const char* rule, const char* name, std::vector<RemedyStep> steps) {
    return RemedyCase{rule, name, "scenario; audited", std::move(steps)};
  };
  // Two programs whose one function has the same name and size, and so one %m signature.
  const auto twins = [](const char* b) {
    return absl::StrCat(R"sh(
      echo 'int main(int c, char** v) { STEP (c > 9) c--; return 0; }' > m.c
      program -Wl,--build-id=md5 -DSTEP=if m.c -o a; program -Wl,--build-id=sha1 -DSTEP=)sh",
                        b, R"sh( m.c -o b
      LLVM_PROFILE_FILE=%m.profraw profvet audit --report found -- sh -c './a; ./b' || :)sh");
  };
  const auto both_with = [](const char* phrase, const char* pattern) {
    return RemedyStep{phrase, absl::StrCat("LLVM_PROFILE_FILE=new/", pattern,
                                           " profvet audit -- sh -c './a; ./b'")};
  };
  return {
      row("doubled-by-fork", "fork_no_reset",
          {runtime, edited("reset_counters in the child", reset_child), recover}),
      row("doubled-by-fork", "lib_fork_reset", {runtime}),
      row("doubled-by-rewrite", "write_twice",
          {runtime, recover,
           edited("reset_counters after each write",
                  "s/  __llvm_profile_write_file();/& __llvm_profile_reset_counters();/")}),
      row("lost-to-exit", "exit_immediate",
          {mapped, relocated,
           edited("__llvm_profile_dump first", "s/  _exit(0)/__llvm_profile_dump(); &/")}),
      row("lost-to-exit", "fork_child_exit",
          {recover, edited("in a forked child __llvm_profile_reset_counters",
                           reset_child + "; s/  _exit(0)/__llvm_profile_dump(); &/")}),
      row("lost-to-exec", "exec_self",
          {mapped, relocated, recover,
           edited("__llvm_profile_dump first", "s/  execl/__llvm_profile_dump(); &/")}),
      row("lost-to-signal", "child_abort",
          {mapped,
           relocated,
           recover,
           {"--allow lost-to-signal", "allowed"},
           edited("Let the process exit", "s/abort();/return 0;/")}),
      row("lost-to-reset", "reset_unwritten",
          {recover,
           {"--allow lost-to-reset", "allowed"},
           edited("write_file first",
                  "s/  __llvm_profile_reset_counters();/__llvm_profile_write_file(); &/")}),
      row("earned-after-dump", "dump_then_work",
          {recover, edited("reset_counters after the dump",
                           "s/  __llvm_profile_dump();/& __llvm_profile_reset_counters();/")}),
      row("earned-after-exit-write", "late_destructor", {runtime, recover}),
      row("clobbered", "shared_name_clobber",
          {edited("%m", "s/=p.profraw/=%m.profraw/"), edited("%p", "s/=p.profraw/=%p.profraw/")}),
      row("file-removed", "continuous_unlinked",
          {recover,
           {"--allow file-removed", "allowed"},
           edited("a folder that stays", "/if (unlink/d")}),
      row("torn-write", "killed_mid_write", {runtime, recover}),
      row("torn-write", "short_write", {{"With %c too", mapped.script}, recover}),
      row("write-failed", "no_space", {recover, edited("raise the limit", "/  setrlimit/d")}),
      row("open-failed", "unwritable_dir", {recover, edited("chmod 777", "s/0555/0777/")}),
      row("incompatible-pool", "killed_mid_write", {runtime, recover}),
      row("changed-on-file", "corrupt_file_counter",
          {recover, edited("a stray write", "/pwrite(fd/d")}),
      row("misplaced", "chdir_relative", {{"absolute", "PATTERN=$PWD/p.profraw cured"}}),
      row("misplaced", "continuous_fork_rename", {{"Leave %c out", "PATTERN=p-%m.profraw cured"}}),
      row("stale-file", "stale_same_hash",
          {recover, edited("Remove old profiles", "s/^#ifdef OLD/#if 0/")}),
      row("continuous-mode-off", "continuous_no_relocation", {runtime, relocated, recover}),
      row("records-overwritten", "wild_write_data", {recover}),
      row("value-nodes-exhausted", "value_nodes_exhausted",
          {{"-vp-counters-per-site=N", "cured -mllvm -vp-counters-per-site=24"}}),
      row("negative-region", "branch_underflow",
          {{"--allow negative-region", "profvet check --allow $rule --binary $name recovered"}}),
      {"too-many-lost-lines",
       "exit_immediate",
       "scenario; audited; src/run exec $name profvet audit --max-lost-lines=0 --report found -- "
       "|| :",
       {recover,
        {"raise --max-lost-lines", "src/run exec $name profvet audit --max-lost-lines=99 --"}}},
      {"earlier-counts",
       "ok_single",
       "scenario; audited; audited",
       {{"Remove old profiles", "cured; jq -e '.findings == []' again"}}},
      {"incompatible-pool",
       "two_programs",
       twins("while"),
       {both_with("same %m signature", "%p"), both_with("%b", "%b")}},
      {"stale-file", "two_programs", twins("if"), {both_with("same %m signature", "%p")}},
  };
}

std::vector<RemedyCase> CheckRemedies() {
  // `damage` is done to the file `bad`. `kept` is what salvage must give back of `good`.
  const auto salvaged = [](const char* rule, const std::string& damage, const std::string& kept,
                           const std::string& flags = "", const std::string& help = "") {
    return RemedyCase{rule,
                      "damage",
                      absl::StrCat("profiles ", flags, "; ", damage, "; checked ", help, " bad"),
                      {{"`profvet salvage`",
                        absl::StrCat("profvet salvage ",
                                     help.empty() ? "--binary a" : "--sibling good --sibling other",
                                     " bad -o out; clean out; ", kept)}}};
  };
  const std::string all = "profvet diff good out";
  const std::string rest = "profvet show --function=main out | grep 'Function count: 1$'";
  const std::string indexed = "profvet merge other -o good; cp good bad; ";
  const std::string values = "-mllvm -enable-value-profiling";
  const auto counter = [](const char* bytes) {
    return absl::StrCat("poke $(at 'counter 1') '", bytes, "'");
  };
  const std::string rebuilt =
      "profiles; sed -i 's/x > 1/x > 1 \\&\\& x < 9/' a.c; program a.c -o a; ";
  const std::string rerun = "LLVM_PROFILE_FILE=new ./a; ";
  const std::string two_programs =
      "profiles; echo 'int main(void) { return 0; }' > b.c; program b.c -o b; ";
  const std::string buffer = R"sh(
      echo '#include <stdio.h>
        int __llvm_profile_write_buffer(char*), (*volatile call)(void);
        unsigned long __llvm_profile_get_size_for_buffer(void), profvet_write_profile(char*, unsigned long);
        char buffer[99999];
        int main(void) { if (call) call(); fwrite(buffer, 1, FILL, stdout); }' > b.c
      echo "-DFILL=(__llvm_profile_write_buffer(buffer),__llvm_profile_get_size_for_buffer())" > stock
      $CC -fprofile-generate @stock b.c -o b; ./b > bad; checked bad)sh";
  return {
      salvaged("truncated", "truncate -s $(at names) bad", all),
      salvaged("zeroed-range",
               "dd if=/dev/zero of=bad bs=1 count=100 seek=$(at 'function records') conv=notrunc",
               all),
      salvaged("torn-profile", "head -c 64 other | cat - good > bad", all),
      salvaged("flipped-bit", "poke $(at NumData) '\\x0a'", all),
      salvaged("name-hash-mismatch", "poke $(at NameRef) x", all),
      salvaged("counter-overlap", "poke $(at NumCounters 1) '\\x03'", all),
      salvaged("counter-gap", "poke $(at NumCounters 1) '\\x01'", all),
      salvaged("value-block-mismatch", "poke $(($(at NumCounters 2) + 4)) '\\x02'", all, values),
      salvaged("odd-sibling", "poke $(at FuncHash) x", all, "", "good other"),
      salvaged("bad-hash-table", indexed + "poke $(($(at 'hash table') + 16)) '\\x01\\x01'", all),
      salvaged("summary-mismatch", indexed + "poke $(at MaxCount) x", all),
      salvaged("counter-pointer", counter("\\x10\\x32\\x54\\x76\\xfd\\x7f"), rest),
      salvaged("counter-text", counter("overflow"), rest),
      salvaged("counter-poison", counter("\\xaa\\xaa\\xaa\\xaa\\xaa\\xaa\\xaa\\xaa"), rest),
      salvaged("counter-near-overflow", counter("\\xf0\\xff\\xff\\xff\\xff\\xff\\xff\\xff"), rest),
      salvaged("counter-unreachable", counter("\\0\\0\\0\\0\\0\\0\\x04"), rest),
      {"truncated",
       "buffer",
       buffer,
       {{"__llvm_profile_write_buffer",
         "$CC -fprofile-generate -mllvm -disable-vp @stock b.c -o b; ./b > new; clean new"},
        {"profvet_write_profile",
         "$CC -fprofile-generate '-DFILL=profvet_write_profile(buffer,99999)' b.c $(runtime) -o b; "
         "./b > new; clean new"}}},
      {"too-much-loss",
       "cut",
       "profiles; truncate -s 64 bad; profvet merge --salvage --max-loss=1 --report found good bad "
       "-o out || :",
       {{"--unknown-loss=estimate",
         "profvet merge --salvage --max-loss=50 --unknown-loss=estimate good bad -o out"}}},
      {"mixed-releases",
       "two_compilers",
       R"sh(echo 'int one(int x) { return x ? 1 : 2; }' > l.c; echo 'int main(void) {}' > m.c
         CC=clang-14 program -c l.c; program m.c l.o -o a; LLVM_PROFILE_FILE=bad ./a; checked bad)sh",
       {{"with one release", "program m.c l.c -o a; " + rerun + "clean new"}}},
      {"no-functions",
       "only_linked",
       "echo 'int main(void) {}' > m.c; $CC -c m.c; program m.o -o a; LLVM_PROFILE_FILE=bad ./a; "
       "checked bad",
       {{"when compiling", "program m.c -o a; " + rerun + "clean new"}}},
      {"all-zero",
       "reset",
       R"sh(echo 'void __llvm_profile_reset_counters(void); int main(void) { __llvm_profile_reset_counters(); }' > m.c
         program m.c -o a; LLVM_PROFILE_FILE=bad ./a; checked bad)sh",
       {{"--recover", "profvet audit --allow lost-to-reset --recover new -- ./a; clean new"}}},
      {"appended-profile",
       "fork_pid_pattern",
       "scenario; src/run build $name; src/run exec $name; checked *.profraw",
       {{"`profvet audit`", "audited; grep doubled-by-fork found"},
        {"`profvet flags runtime`", "cured $(runtime)"}}},
      {"mixed-builds",
       "rebuilt",
       rebuilt + rerun + "checked good new",
       {{"--binary",
         "checked --binary a good new; jq -e '[.findings[] | select(.severity == \"error\").file] "
         "== [\"good\"]' found"}}},
      {"mixed-kinds",
       "pgo",
       "profiles; $CC -fprofile-generate a.c -o a; " + rerun + "checked good new",
       {{"each kind on its own",
         "for kind in good new; do profvet merge --strict $kind -o out; done"}}},
      {"too-stale",
       "rebuilt",
       rebuilt + "checked --max-stale=1 --binary a good",
       {{"Profile the current build", rerun + "clean --max-stale=0 --binary a new"},
        {"raise --max-stale", "clean --max-stale=50 --binary a good"}}},
      {"sample-stale",
       "renamed",
       R"(profiles; printf 'main:1:1\nold:1:1\n' > samples; checked --binary a samples)",
       {{"--max-stale", "clean --max-stale=50 --binary a samples"}}},
      {"not-compared",
       "inlined",
       R"(profiles; printf 'main:1:1\n 0: old:1\n' > samples; checked --binary a samples)",
       {{"-g",
         "program -g a.c -o a; checked --binary a samples; jq -e '.comparisons[0].functions.gone "
         "== 1' found"}}},
      {"silent-module",
       "not_run",
       two_programs + "checked --binary a --binary b good",
       {{"Run it", "LLVM_PROFILE_FILE=new ./b; clean --binary a --binary b good new"}}},
      {"shared-counters",
       "two_mains",
       two_programs + "LLVM_PROFILE_FILE=new ./b; checked --binary a --binary b good new",
       {{"by themselves", "profvet merge new -o out; " + rest}}},
      {"index-gap",
       "no_mapping",
       "profiles; $CC -fprofile-instr-generate a.c -o b; profvet collect -o out --index i -- sh -c "
       "'./a; ./b'; profvet blame --json --line a.c:1 i > found",
       {{"-fcoverage-mapping",
         "program a.c -o b; profvet collect -o out --index i -- ./b; profvet blame --json --line "
         "a.c:1 i | jq -e '.findings == []'"}}},
      {"no-coverage-map",
       "stripped",
       "profiles; llvm-strip-22 a -o stripped; checked --binary stripped good",
       {{"before stripping", "clean --binary a good"}}},
      {"empty-file",
       "exit_immediate",
       "scenario; src/run build $name; PATTERN=bad src/run exec $name; checked bad",
       {{"`profvet audit`", "audited; grep lost-to-exit found"}}},
      {"duplicate-file",
       "copy",
       "profiles; ln good copy; checked good copy",
       {{"Remove one", "clean good"}}},
      {"binary-mismatch",
       "rebuilt",
       rebuilt + "checked --binary a good",
       {{"Run the current build", rerun + "clean --binary a new"},
        {"--max-stale", "clean --max-stale=50 --binary a good"}}},
  };
}

class RemedyTest : public testing::TestWithParam<RemedyCase> {};

TEST_P(RemedyTest, Works) {
  const RemedyCase& row = GetParam();
  const Workspace space;
  const std::string start = absl::StrCat("rule=", row.rule, " name=", row.name, kRemedyPrelude);
  const std::string advice = space.Must(start + "mkdir trouble; cd trouble\n{ " + row.trouble + R"(
      } >&2
      jq -r --arg rule $rule '.findings[] | select(.rule == $rule) | .cause, .remedy' found)");
  ASSERT_NE(advice, "") << space.Read("trouble/found");
  for (const auto& [phrase, script] : row.steps) {
    SCOPED_TRACE(phrase);
    EXPECT_THAT(advice, testing::HasSubstr(phrase));
    space.Must(start + "rm -rf step; cp -r trouble step; cd step\n{ " + script + "\n} >&2");
  }
}

std::string NameOfRemedyCase(const testing::TestParamInfo<RemedyCase>& info) {
  return absl::StrReplaceAll(absl::StrCat(info.param.rule, "_", info.param.name), {{"-", "_"}});
}

INSTANTIATE_TEST_SUITE_P(Audit, RemedyTest, testing::ValuesIn(AuditRemedies()), NameOfRemedyCase);
INSTANTIATE_TEST_SUITE_P(Check, RemedyTest, testing::ValuesIn(CheckRemedies()), NameOfRemedyCase);

TEST(RemedyTableTest, HasARowForEachRule) {
  // The first two need a race, and the others a machine that hinders tracing.
  std::set<absl::string_view> followed = {"write-mismatch", "counter-decreased", "not-audited",
                                          "cannot-trace"};
  for (const auto& table : {AuditRemedies(), CheckRemedies()}) {
    for (const RemedyCase& row : table) followed.insert(row.rule);
  }
  const absl::Span<const Rule* const> tables[] = {audit::kAuditRules, check::kStructureRules,
                                                  check::kComparisonRules,
                                                  check::kPlausibilityRules, ops::kFitRules};
  for (const auto rules : tables) {
    for (const Rule* rule : rules) EXPECT_THAT(followed, testing::Contains(rule->name));
  }
}

TEST(AdviceTest, TheAuditShowsANegativeRegionInWhatItRecovers) {
  EXPECT_THAT(
      Workspace().Must(R"(run=$SOURCE/corpus/scenarios/run
      CC=clang-22 $run build branch_underflow
      $run exec branch_underflow profvet audit --recover out -- 2>&1)"),
      testing::ContainsRegex("in the recovered profile, .*branch_underflow.c:.*negative-region"));
}

TEST(AdviceTest, SmallFunctionsAreBlamedOnTheXrayThreshold) {
  const Workspace space;
  space.Write("a.c", "int main(void) { return 0; }");
  const std::string check =
      " a.c -o a; profvet check --binary a $SOURCE/corpus/xray/dropped-events.xray";
  EXPECT_THAT(space.Run("clang-22 -fxray-instrument" + check).err,
              testing::HasSubstr("-fxray-instruction-threshold=1"));
  space.Must("clang-22 -fxray-instrument -fxray-instruction-threshold=1" + check);
}

}  // namespace
}  // namespace profvet

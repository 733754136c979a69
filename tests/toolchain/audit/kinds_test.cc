// Whole kinds of fault, beyond the listed scenarios, and the tools that users run tests with.

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "tests/toolchain/audit/audited.h"

namespace profvet::audit {
namespace {

using testing::HasSubstr;

class KindsTest : public AuditedTest {
 protected:
  void Build(const std::string& flags = "") {
    workspace_.Write("plugin.c", "void plugin_call(void) {}");
    workspace_.Must(absl::StrCat(
        "cc='clang-22 -fprofile-instr-generate -fcoverage-mapping -fprofile-update=atomic ", flags,
        "'\n$cc $SOURCE/tests/toolchain/audit/kinds.c -o kinds\n$cc -shared -fPIC plugin.c -o "
        "plugin.so"));
  }

  std::string Try(const std::string& command, const std::string& pattern = "p-%m.profraw",
                  int status = 0) {
    return Findings(absl::StrCat("rm -rf report *.profraw *.raw sub\nexport LLVM_PROFILE_FILE=",
                                 pattern, "\n", kAudit, " ", command),
                    status);
  }

  void Expect(const std::string& command, const std::string& findings, int64_t calls,
              const std::string& pattern = "p-%m.profraw") {
    SCOPED_TRACE(command + " with " + pattern);
    EXPECT_EQ(Try(command, pattern), findings) << outcome_;
    EXPECT_EQ(Recovered(), calls);
  }
};

TEST_F(KindsTest, WaysToStartAndEndAProcess) {
  Build();
  Expect("./kinds vfork", "-", 111);
  Expect("./kinds spawn", "-", 110);
  Expect("./kinds failed-exec", "-", 100);
  Expect("./kinds daemon", "-", 110);
  Expect("./kinds quick-exit", "lost-to-exit:1", 100);
  Expect("./kinds crash", "lost-to-signal:1", 100);
  Expect("./kinds own-trap", "-", 100);
  Expect("./kinds write-then-die", "lost-to-exit:1", 110);
}

TEST_F(KindsTest, Threads) {
  Build();
  Expect("./kinds thread-forks", "doubled-by-fork:2", 111);
  Expect("./kinds threads-fork-and-reset", "-", 540);
  Expect("./kinds thread-execs", "lost-to-exec:1", 110);
  Expect("./kinds main-thread-leaves", "-", 110);
  EXPECT_THAT(Try("./kinds thread-runs-on", "p.profraw"),
              testing::AnyOf("-", "warning:earned-after-exit-write:1"));
}

TEST_F(KindsTest, Files) {
  Build();
  Expect("./kinds checkpoints", "-", 130);
  Expect("./kinds checkpoints", "-", 130, "p.profraw");
  Expect("./kinds rotate", "-", 110);
  Expect("./kinds own-log", "-", 100);
  Expect("./kinds own-file", "warning:not-audited:1", 100);
  Expect("./kinds ten", "warning:not-audited:1", 10, "/dev/null");
  Expect("./kinds spawn-bare", "misplaced:2", 110);
  Expect("sh -c './kinds ten; ./kinds ten; :'", "clobbered:3", 20, "p.profraw");
  Expect("sh -c './kinds ten; : >p.profraw'", "clobbered:1", 10, "p.profraw");
  Expect("sh -c './kinds ten; rm p-*; ./kinds ten; :'", "file-removed:2", 20);
  Expect("sh -c './kinds ten; rm p-*'", "file-removed:2", 10, "p-%p.profraw");
  Expect("sh -c './kinds ten; echo >>p.profraw'", "changed-on-file:2", 10, "p.profraw");
  Expect("sh -c './kinds ten; mv p-* kept.raw'", "-", 10);
  Expect("sh -c './kinds ten; mv out sub'", "-", 10, "out/p.profraw");
  Expect("sh -c 'mkdir sub; cd sub; ../kinds ten; :'", "warning:misplaced:3", 10);
  Expect("sh -c 'cp kinds copy; ./copy ten; rm copy'", "-", 10);
}

TEST_F(KindsTest, APoolFileOfTheRightSizeCanStillBeRefused) {
  Build();
  // Byte 170 is in the hash of the first record.
  workspace_.Write("spoil", "echo x >x; dd if=x of=$(echo p-*) bs=1 seek=170 conv=notrunc");
  EXPECT_THAT(Try("sh -c \"./kinds ten; . ./spoil; ./kinds ten; :\""),
              testing::MatchesRegex("incompatible-pool:[0-9]+"));
  EXPECT_EQ(Recovered(), 20);
}

TEST_F(KindsTest, Plugins) {
  Build();
  Expect("./kinds plugin", "-", 100);
  Expect("./kinds plugin-closed", "-", 100, "p.profraw");
  // A dump covers only the module that calls it.
  Expect("./kinds plugin-and-dump", "lost-to-exit:1", 100);
  EXPECT_THAT(outcome_.err, HasSubstr("lost 7 calls of plugin_call"));
  EXPECT_EQ(Recovered("plugin_call"), 7);
}

TEST_F(KindsTest, StrippedProgramsAreKnownByWhatTheyWrite) {
  Build("-s");
  Expect("./kinds rotate", "warning:not-audited:1", 110);
  Expect("./kinds own-log", "warning:not-audited:1", 100);
  Expect("./kinds plugin-closed", "warning:not-audited:1", 100, "p.profraw");
  EXPECT_THAT(outcome_.err, HasSubstr("verdict: partly not audited"));
  Expect("./kinds plugin-and-dump", "lost-to-exit:1 warning:not-audited:1", 100);
}

TEST_F(KindsTest, ContinuousMode) {
  Build("-mllvm -runtime-counter-relocation");
  Expect("./kinds quick-exit", "-", 100, "p-%c%m.profraw");
  Expect("./kinds spawn", "-", 110, "p-%c%m.profraw");
  Expect("./kinds plugin-and-dump", "-", 100, "p-%c%m.profraw");
  Expect("sh -c 'export LD_PRELOAD=./plugin.so; ./kinds plugin; ./kinds plugin; :'", "-", 200,
         "p-%c%m.profraw");
  EXPECT_EQ(Recovered("plugin_call"), 14);
  Expect("sh -c './kinds ten; ./kinds ten; :'", "-", 20, "p-%c%m.profraw");
  Expect("sh -c './kinds ten; ./kinds ten; :'", "clobbered:3", 20, "p-%c.profraw");
  Expect("./kinds plugin", "clobbered:1 warning:not-audited:1", 100, "p-%c.profraw");
}

TEST_F(KindsTest, ContinuousModeWithValueSitesLeavesAnUnreadableFile) {
  workspace_.Must(R"(CC=clang-22 $SOURCE/corpus/scenarios/run build value_nodes_exhausted \
                       -mllvm -runtime-counter-relocation)");
  Expect("./value_nodes_exhausted", "torn-write:1", 100, "p-%c%m.profraw");
  EXPECT_NE(workspace_.Run("llvm-profdata-22 merge p-*.profraw -o merged").status, 0);
}

TEST_F(KindsTest, AProcessThatLocksTheTracerOutRunsOnButIsNotClean) {
  Build();
  // Root can give up the capability; nobody else has it.
  const std::string without = geteuid() == 0 ? "setpriv --bounding-set -sys_ptrace " : "";
  EXPECT_EQ(Findings(absl::StrCat(without, kAudit, " ./kinds undumpable")), "warning:not-audited:1")
      << outcome_;
  EXPECT_EQ(Recovered(), 100);
}

TEST_F(KindsTest, ParallelMake) {
  Build();
  workspace_.Write("Makefile",
                   "all: $(shell seq 40)\nbad: all\n\t./kinds quick-exit\n"
                   "$(shell seq 40):\n\t@./kinds ten\n");
  Expect("make -j8", "-", 400, "p-%2m.profraw");
  Expect("make -j8", "-", 400, "p-%p.profraw");
  EXPECT_THAT(Try("make -j8 bad"), testing::MatchesRegex("lost-to-exit:[0-9]+"));
  EXPECT_EQ(Recovered(), 500);
}

TEST_F(KindsTest, RecoveryOfAHealthyRunEqualsTheMergeAndKeepsMcdcBitmaps) {
  // Each object file brings its own list of names.
  workspace_.Write("both.c", "int both(int a, int b) { return a && b; }");
  workspace_.Write("main.c", R"(
    int both(int a, int b);
    int main(int argc, char** argv) { return both(argc > 1, argc > 2); })");
  workspace_.Must(
      "clang-22 -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc main.c both.c");
  EXPECT_EQ(Try("sh -c './a.out; ./a.out 1'"), "-");
  workspace_.Must(R"(
    llvm-profdata-22 merge p-*.profraw -o merged
    diff <(llvm-profdata-22 merge --text merged) <(llvm-profdata-22 merge --text recovered)
    llvm-cov-22 show --show-mcdc a.out --instr-profile recovered | grep 'Executed MC/DC')");
}

// The compiler takes a function that lacks its value sites for a stale one.
TEST_F(KindsTest, TheCompilerTakesARecoveredProfileOfFunctionsWithValueSites) {
  workspace_.Write("main.c", R"(
    void work(void) {}
    void (*volatile call)(void) = work;
    char from[8], to[8];
    int main(int argc, char** argv) { call(); __builtin_memcpy(to, from, argc); })");
  workspace_.Must("clang-22 -O1 -fprofile-generate main.c");
  EXPECT_EQ(Try("./a.out"), "-");
  workspace_.Must("clang-22 -O1 -Werror -fprofile-use=recovered -c main.c");
  EXPECT_EQ(Recovered(), 1);
}

TEST_F(KindsTest, RecoveryLeavesOutAProgramWhoseBitmapRunsPastItsSection) {
  workspace_.Write("main.c", "int main(int argc, char** argv) { return argc > 1 && argc > 2; }");
  // Bytes 60 to 63 of the record hold the size of its bitmap.
  workspace_.Must(R"(
    clang-22 -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc main.c
    llvm-objcopy-22 --dump-section __llvm_prf_data=records a.out
    printf '\x01' | dd of=records bs=1 seek=62 conv=notrunc
    llvm-objcopy-22 --update-section __llvm_prf_data=records a.out)");
  EXPECT_EQ(Try("./a.out", "p.profraw"), "warning:not-audited:0") << outcome_;
  EXPECT_EQ(Recovered("main"), -1);
}

TEST_F(KindsTest, GoogleTestDeathTestsAndGlobalDestructors) {
  workspace_.Write("death.cc", R"(
    #include <gtest/gtest.h>
    extern "C" void work() {}
    void Die() { for (int i = 0; i < 10; ++i) work(); abort(); }
    struct Late { ~Late() { work(); } } late;
    TEST(FastDeathTest, Dies) { work(); EXPECT_DEATH(Die(), ""); }
    TEST(SafeDeathTest, Dies) {
      GTEST_FLAG_SET(death_test_style, "threadsafe");
      EXPECT_DEATH(Die(), "");
    })");
  workspace_.Must("clang++-22 -fprofile-instr-generate death.cc -lgtest -lgtest_main");
  Expect("./a.out", "lost-to-signal:2 lost-to-signal:3 warning:earned-after-exit-write:1", 22);
  EXPECT_THAT(outcome_.out, HasSubstr("[  PASSED  ] 2 tests"));
  EXPECT_THAT(outcome_.err, HasSubstr("lost 10 calls of work"));
  workspace_.Must("profvet audit --allow lost-to-signal -- ./a.out");
}

TEST_F(KindsTest, CargoTest) {
  workspace_.Write("Cargo.toml",
                   "[package]\nname = 'sample'\nversion = '0.1.0'\nedition = '2021'\n");
  workspace_.Write("src/lib.rs", R"(
    pub fn work() {}
    #[test] fn passes() { for _ in 0..100 { work() } }
    #[test] #[ignore] fn aborts() { for _ in 0..10 { work() } std::process::abort() })");
  const std::string cargo = "env RUSTFLAGS=-Cinstrument-coverage cargo test --offline --lib";
  Expect(cargo, "-", 100, "$PWD/p-%p-%m.profraw");
  EXPECT_THAT(Try(cargo + " -- --ignored"), testing::MatchesRegex("lost-to-signal:[0-9]+"));
  EXPECT_THAT(outcome_.err, testing::ContainsRegex("lost 10 calls of sample.*::work"));
  EXPECT_EQ(Recovered(), 10);
}

}  // namespace
}  // namespace profvet::audit

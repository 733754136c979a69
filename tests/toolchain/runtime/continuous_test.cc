// %c: counts are in the file however the process ends.

#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/toolchain/runtime/harness.h"

namespace profvet {
namespace {

using ContinuousTest = RuntimeTest;

constexpr char kKilled[] = R"(
  int decide(int a, int b) { return a && b; }
  __attribute__((constructor(101))) void early(void) { run(1); }
  int main(void) { run(99); decide(1, 0); raise(SIGKILL); })";

TEST_F(ContinuousTest, SurvivesAKillWithEachLinkerAndLinkOrder) {
  Build(kKilled);
  Must(
      "$CC -I $PROGRAMS -I $SOURCE/include -fprofile-instr-generate -fcoverage-mapping "
      "-fcoverage-mcdc -ffunction-sections -c app.c");
  for (const char* linker : {"bfd", "gold", "lld"}) {
    for (const char* order : {"app.o $RUNTIME", "$RUNTIME app.o"}) {
      Must(absl::StrCat("$CC -Wl,--gc-sections -o app -fuse-ld=", linker, " ", order));
      EXPECT_EQ(Run("LLVM_PROFILE_FILE=a%c.profraw ./app").status, 128 + SIGKILL);
      EXPECT_EQ(Calls(), "100") << linker << " " << order;
      Must(
          "$PROFDATA merge --text a.profraw | grep -A1 'Bitmap Byte Values' | grep -x "
          "'0x[1-9a-f]'");
    }
  }
}

TEST_F(ContinuousTest, OldestReleaseReadsThePaddedFile) {
  llvm_ = 13;
  Build(kKilled);
  Run("export LLVM_PROFILE_FILE=%c%m.profraw; ./app || ./app");
  EXPECT_EQ(Calls(), "200");
}

TEST_F(ContinuousTest, FileWithValueSitesStaysReadable) {
  for (const char* flags : {"", "-fprofile-continuous"}) {
    Build("int main(void) { void (*volatile f)(void) = work; f(); f(); raise(SIGKILL); }",
          absl::StrCat("-fprofile-generate ", flags));
    Run("rm -f *.profraw; LLVM_PROFILE_FILE=a%c.profraw ./app");
    EXPECT_EQ(Calls(), "2") << flags;
  }
}

TEST_F(ContinuousTest, ValuesDoNotOverwriteAMappedFileObject) {
  Build(R"(
    int main(void) {
      __llvm_profile_set_file_object(fopen("own.profraw", "w+"), 0);
      void (*volatile f)(void) = work;
      f(), f();
    })",
        "-fprofile-generate");
  Must("LLVM_PROFILE_FILE=a%c.profraw ./app");
  EXPECT_EQ(Calls(), "2");
}

TEST_F(ContinuousTest, LibraryAndExecutableShareOneFile) {
  for (const char* flags : {"", "-mllvm -runtime-counter-relocation"}) {
    BuildLibrary("", flags);
    Build("int main(void) { run(3); lib_work(); if (fork()) wait(NULL); run(1); _exit(0); }",
          absl::StrCat("./lib.so ", flags));
    for (const char* pattern : {"a%c", "%p%c"}) {
      Must(absl::StrCat("rm -f *.profraw; LLVM_PROFILE_FILE=", pattern, ".profraw ./app"));
      EXPECT_EQ(Calls(), "5") << flags << " " << pattern;
      EXPECT_EQ(AllCounts()["lib_work#0"], 1) << flags << " " << pattern;
    }
  }
}

TEST_F(ContinuousTest, RelocatedPoolIsSharedWithTheStockRuntimeAndAPaddedOneIsNot) {
  Build("int main(void) { run(10); }");
  const std::string script = R"(
    rm -f *.profraw
    $CC -I $PROGRAMS -I $SOURCE/include -fprofile-instr-generate $flags -c app.c
    $CC -fprofile-instr-generate app.o -o stock
    $CC app.o -o app $RUNTIME
    LLVM_PROFILE_FILE=%c%m.profraw ./app
    LLVM_PROFILE_FILE=$stock.profraw ./stock
    LLVM_PROFILE_FILE=%m.profraw ./app)";
  Must("flags='-mllvm -runtime-counter-relocation' stock=%c%m" + script);
  EXPECT_EQ(Profiles().size(), 1);
  EXPECT_EQ(Calls(), "30");
  Must("flags= stock=%m" + script);
  EXPECT_EQ(Profiles().size(), 2);
  EXPECT_EQ(Calls(), "30");
}

TEST_F(ContinuousTest, CountersThatShareAPageAreWrittenAtExitWithAWarning) {
  folder_.Write("main.c", "void work(void); int main(void) { work(); }");
  folder_.Write("work.c", "void work(void) {}");
  const Outcome outcome =
      Run("$CC -fprofile-instr-generate main.c $RUNTIME work.c -o app; "
          "LLVM_PROFILE_FILE=a%c.profraw ./app");
  EXPECT_TRUE(absl::StrContains(outcome.err, "%c is ignored")) << outcome;
  EXPECT_EQ(Calls(), "1");
}

}  // namespace
}  // namespace profvet

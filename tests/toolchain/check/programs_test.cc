// check and salvage on what real compilers and runtimes write.

#include <gmock/gmock.h>

#include "tests/support/llvm_releases.h"
#include "tests/support/peer_profiles.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

using ::testing::HasSubstr;

class ProgramsTest : public ::testing::Test {
 protected:
  void SetUp() override {
    space_.Write("lib.c", R"(
      __attribute__((weak)) int hook(int x) { return x ? 1 : 2; }
      int twice(int x) { return x > 1 && x < 9 ? 2 * x : hook(x); })");
    space_.Write("main.c", R"(
      #define POSITIVE(x) ((x) > 0 ? (x) : 0)
      int twice(int);
      __attribute__((weak)) int hook(int x) { return x ? 1 : 2; }
      static int never(void) { return 1; }
      int (*volatile call)(int) = twice;
      int main(int count, char** words) {
        int sum = 0;
        for (int i = 0; i < 10 * count; ++i) {
          switch (i % 3) { case 0: sum += call(i); break; case 1: sum += POSITIVE(i - 4); }
        }
        return count > 99 ? never() : sum == 0;
      })");
    space_.Write("run",
                 "for n in 1 2 3; do LLVM_PROFILE_FILE=runs/$n-%m.profraw ./main $(seq $n); done");
  }

  std::string Complaints(const std::string& script) const {
    const Outcome outcome = space_.Run(script);
    EXPECT_EQ(outcome.status, 1) << outcome;
    return outcome.out;
  }

  Workspace space_;
};

class EachClangTest : public ProgramsTest, public testing::WithParamInterface<int> {};

TEST_P(EachClangTest, HealthyRunsAreCleanAndTheBinaryRestoresLostNames) {
  std::vector<std::string> modes = {"-fprofile-instr-generate -fcoverage-mapping",
                                    "-O2 -fprofile-generate"};
  if (GetParam() >= 16) {
    modes.emplace_back("-O1 -fprofile-generate -mllvm -pgo-function-entry-coverage");
  }
  if (GetParam() >= 19) {
    modes.push_back(modes[0] + " -fcoverage-mcdc");
    modes.emplace_back("-fprofile-generate -mllvm -pgo-temporal-instrumentation");
  }
  for (const std::string& mode : modes) {
    SCOPED_TRACE(mode);
    space_.Must("N=" + std::to_string(GetParam()) + "; rm -rf runs; clang-$N " + mode +
                R"( main.c lib.c -o main
        bash run
        llvm-profdata-$N merge runs -o merged
        profvet check --fail-on=warning --binary main runs >&2
        profvet check --fail-on=warning --binary main merged >&2
        profvet explain --json runs/1-* | jq '.map[] | select(.field == "names") | .offset' > offset
        head -c $(cat offset) runs/1-* > cut
        profvet salvage --binary main cut -o salvaged
        counts() { profvet merge --text $1 | grep -A 2 -B 4 'Counter Values'; }
        diff <(counts salvaged) <(counts runs/1-*) >&2)");
  }
}

INSTANTIATE_TEST_SUITE_P(Releases, EachClangTest, testing::ValuesIn(LlvmReleases()));

// That runtime pads the program's counters to whole pages, and in continuous mode the file's too.
TEST_F(ProgramsTest, ProgramsWithProfvetsRuntimeServeAsBinaries) {
  space_.Write("try", R"sh(
      clang-$1 -fprofile-instr-generate -fcoverage-mapping $2 main.c lib.c -o main \
        $(profvet flags runtime --compiler clang-$1)
      for pattern in whole whole%c; do
        rm -f whole; LLVM_PROFILE_FILE=$pattern ./main
        profvet check --fail-on=warning --binary main whole
        head -c $(profvet explain --json whole | jq '.map[] | select(.field == "names").offset') whole > cut
        profvet salvage --binary main cut -o salvaged
        profvet diff salvaged whole
      done)sh");
  if (!NeedsLackingLlvm("clang-14")) space_.Must("source try 14 ''");
  space_.Must("source try 22 '-s -fcoverage-mcdc'");
  space_.Must("sed -i 's/x > 1 && //' lib.c; cp whole stale; source try 22 ''");
  EXPECT_THAT(Complaints("profvet check --binary main stale"), HasSubstr("[binary-mismatch]"));
}

TEST_F(ProgramsTest, ADebugFileServesForAProgramWithProfvetsRuntime) {
  space_.Must(R"sh(
      clang-22 -g -fprofile-generate -mllvm -disable-vp -mllvm -profile-correlate=debug-info \
        main.c lib.c -o main $(profvet flags runtime --compiler clang-22)
      bash run; llvm-objcopy-22 --only-keep-debug main main.debug
      profvet merge --debug-info=main runs -o expected
      profvet merge --debug-info=main.debug runs -o merged
      cmp merged expected)sh");
}

TEST_F(ProgramsTest, ACorrelatedProfileIsNotTakenForAnEmptyOne) {
  space_.Must(
      R"(clang-22 -g -fprofile-generate -mllvm -disable-vp -mllvm -profile-correlate=debug-info \
        -mllvm -pgo-function-entry-coverage main.c lib.c -o main
      LLVM_PROFILE_FILE=one ./main)");
  EXPECT_THAT(space_.Must("profvet check one"), HasSubstr("checked 1 file: 1 note\n"));
  EXPECT_THAT(space_.Run("profvet blame --function main one").err,
              HasSubstr("[needs-correlation]"));
  EXPECT_THAT(Complaints("profvet salvage one -o out"), HasSubstr("lost an unknown number"));
}

TEST_F(ProgramsTest, AnAuditedCollectTellsHowToKeepTheCountsOfProfvetsRuntime) {
  space_.Write("quit.c", "void _exit(int); int main(void) { _exit(0); }");
  space_.Must(
      "clang-22 -fprofile-instr-generate quit.c -o quit "
      "$(profvet flags runtime --compiler clang-22)");
  const std::string said = space_.Run("profvet collect -o lost --audit -- ./quit").err;
  EXPECT_THAT(said, HasSubstr("`collect --pattern=%p-%m%c.profraw`"));
  EXPECT_THAT(said, ::testing::Not(HasSubstr("no instrumented code ran")));
  EXPECT_THAT(said, ::testing::Not(HasSubstr("Run the program under")));
  EXPECT_THAT(space_.Must(R"(profvet collect -o kept --audit --pattern=%p-%m%c.profraw -- ./quit
      profvet show --function=main kept)"),
              HasSubstr("Function count: 1\n"));
  EXPECT_THAT(space_.Run("profvet collect -o none --audit -- true").err,
              HasSubstr("no instrumented code ran"));
}

TEST_F(ProgramsTest, RustIsClean) {
  space_.Write("main.rs", R"(
    fn unused() {}
    fn main() {
      let count = std::env::args().count();
      println!("{}", (0..count * 5).filter(|i| i % 2 == 0 && *i > 2).count());
      if count > 99 { unused() }
    })");
  for (const char* flag : {"-Cinstrument-coverage", "-Cprofile-generate"}) {
    space_.Must(std::string("rm -rf runs; rustc main.rs ") + flag +
                "; bash run; profvet check --fail-on=warning --binary main runs >&2");
  }
}

TEST_F(ProgramsTest, LibrariesAreFoundAndStrippedProgramsServe) {
  space_.Must(R"(cc='clang-22 -fprofile-instr-generate -fcoverage-mapping -Wl,--build-id'
      mkdir libs; $cc -shared -fPIC lib.c -o libs/libtwice.so
      $cc main.c -Llibs -ltwice '-Wl,-rpath,$ORIGIN/libs' -s -o main
      bash run
      profvet check --fail-on=warning --binary main runs >&2
      for file in runs/1-*; do head -c -24 $file > cut; profvet salvage --binary main cut -o out; profvet diff out $file; done)");
  EXPECT_THAT(Complaints("profvet check --binary libs/libtwice.so runs"),
              HasSubstr("[binary-mismatch]"));
  EXPECT_THAT(space_.Run("profvet check --binary /bin/true runs").err,
              HasSubstr("has no profile counters"));
}

TEST_F(ProgramsTest, ARebuildIsNoticedWithOrWithoutABuildId) {
  for (const std::string id : {"sha1", "none"}) {
    space_.Must("cc='clang-22 -fprofile-instr-generate -Wl,--build-id=" + id + R"('
        rm -rf runs; $cc main.c lib.c -o main; bash run; llvm-profdata-22 merge runs -o merged
        sed 's/x > 1 && //' lib.c > new.c; $cc main.c new.c -o main; LLVM_PROFILE_FILE=new ./main)");
    const char* evidence = id == "none" ? "twice: has other code in main" : "has build ID";
    EXPECT_THAT(Complaints("profvet check --binary main runs"), HasSubstr(evidence));
    EXPECT_THAT(Complaints("profvet check --binary main merged"), HasSubstr(evidence));
    EXPECT_THAT(Complaints("profvet check --fail-on=warning runs new"),
                HasSubstr("[mixed-builds]"));
  }
}

TEST_F(ProgramsTest, ACopyIsToldFromASecondRun) {
  space_.Must(
      "clang-22 -fprofile-instr-generate -fPIE -pie main.c lib.c -o main; bash run; cp runs/1-* "
      "copy");
  EXPECT_THAT(space_.Must("profvet check runs copy"),
              HasSubstr("copy: has the same content as runs/1-"));
  space_.Must(
      "for file in a b; do LLVM_PROFILE_FILE=$file ./main; done; profvet check --fail-on=warning a "
      "b");
}

TEST_F(ProgramsTest, TheRegionThatLlvmCovShowsAsHugeIsNamed) {
  space_.Write("main.c", R"(#include <setjmp.h>
jmp_buf again;
int jumps;
int main(void) {
  setjmp(again);
  if (jumps++ < 3)
    longjmp(again, 1);
  else
    return 0;
})");
  for (const std::string release : {"14", "22"}) {
    if (NeedsLackingLlvm("clang-" + release)) continue;
    EXPECT_THAT(space_.Must("N=" + release +
                            R"(; clang-$N -fprofile-instr-generate -fcoverage-mapping main.c -o main
        LLVM_PROFILE_FILE=one ./main; llvm-profdata-$N merge one -o merged
        llvm-cov-$N show main -instr-profile=merged)"),
                HasSubstr("9|  18.4E|"));
    const std::string said = Complaints("profvet check --binary main one");
    EXPECT_THAT(said, HasSubstr("one: main: the code at /"));
    EXPECT_THAT(said,
                HasSubstr("/main.c:9:5 has the count -2 (counters #0 - #1) [negative-region]"));
  }
}

TEST_F(ProgramsTest, ObjectsOfTwoReleasesAreNamed) {
  // With more foreign records, the runtime may crash while it writes them.
  space_.Write("main.c", "int main(void) { return 0; }");
  space_.Write("lib.c", "int one(int x) { return x ? 1 : 2; }");
  for (const auto& [object, linker, evidence] :
       {std::tuple("14", "22", "takes 48 bytes, as in LLVM 9 to 17"),
        std::tuple("22", "14", "takes 64 bytes, as in LLVM 18 to 22"),
        std::tuple("13", "14", "has an absolute pointer"),
        std::tuple("14", "13", "has a relative pointer")}) {
    space_.Must(
        std::string("clang-") + object + " -fPIE -fprofile-instr-generate -c lib.c; clang-" +
        linker +
        " -fPIE -pie -fprofile-instr-generate main.c lib.o -o main; LLVM_PROFILE_FILE=one ./main");
    EXPECT_THAT(Complaints("profvet check one"), HasSubstr(evidence));
  }
}

TEST_F(ProgramsTest, ContinuousModeWithValueSitesIsSalvaged) {
  EXPECT_THAT(
      space_.Must(
          R"(clang-22 -fprofile-generate -mllvm -runtime-counter-relocation main.c lib.c -o main
      LLVM_PROFILE_FILE=one%c ./main
      if llvm-profdata-22 merge one -o merged; then exit 1; fi
      profvet merge --salvage --max-loss=0 one -o merged 2>&1
      clang-22 -Werror -fprofile-use=merged -c main.c)"),
      HasSubstr("no counts are lost"));
}

TEST_F(ProgramsTest, LlvmsOwnIndexedFilesHaveSoundTablesAndSummaries) {
  if (!HasPeerProfiles()) GTEST_SKIP() << kNoPeerProfiles;
  EXPECT_EQ(
      space_.Must(
          R"(profvet check --all --json $(find $SOURCE/../shared/peer-profiles -name '*.profdata*') > found || true
      jq -e '.files > 5' found > /dev/null
      jq -r '.findings[] | select(.rule | test("summary|hash|trailing")) | .file + .message' found)"),
      "");
}

}  // namespace
}  // namespace profvet

// `check --binary` on profiles of other builds, and on current ones that only look so.

#include <gmock/gmock.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class ComparisonTest : public ::testing::Test {
 protected:
  // `cov` compiles for coverage, and `run NAME...` leaves each program's NAME.profraw.
  std::string Must(const std::string& script) const {
    return space_.Must(R"(cov() { clang-22 -fprofile-instr-generate -fcoverage-mapping "$@"; }
        run() { for p; do LLVM_PROFILE_FILE=$p.profraw ./$p; done; }
        )" + script);
  }

  // The exit status, the errors and warnings, and each difference as FIT:FUNCTION:WEIGHT.
  std::string Verdict(const std::string& arguments) const {
    return space_.Must("status=0; profvet check --json " + arguments + R"sh( > json || status=$?
        jq -j --arg status $status '[$status]
          + ([.findings[] | select(.severity != "note").rule] | unique)
          + [.comparisons[].differences[] | "\(.fit):\(.function):\(.weight)"] | join(" ")' json)sh");
  }

  std::string Text(const std::string& arguments) const {
    const Outcome outcome = space_.Run("profvet check " + arguments);
    return outcome.out + outcome.err;
  }

  Workspace space_;
};

TEST_F(ComparisonTest, EachDifferenceIsNamedAndWeighedInEveryEncoding) {
  space_.Write("a.c", R"(
    #ifdef NEW
    #define MORE while (x > 99) x--;
    #define third fresh
    #else
    #define MORE
    #endif
    int alpha(int x) { MORE return x; }
    int beta(int x) { MORE return x; }
    int third(int x) { return x; }
    int idle(void) { return 0; }
    int main(void) {
      for (int i = 0; i < 40; ++i) alpha(i);
      for (int i = 0; i < 6; ++i) beta(i);
      third(0);
      return third(0) + third(0) + third(0) + third(0) + third(0) + third(0);
    })");
  for (const char* id : {"sha1", "none"}) {
    Must(absl::StrCat("id=-Wl,--build-id=", id, R"(
        cov $id a.c -o old; cov $id -DNEW a.c -o new; run old
        profvet merge old.profraw -o indexed; profvet merge --text old.profraw -o text)"));
    for (const std::string profile : {"old.profraw", "indexed", "text"}) {
      EXPECT_EQ(Verdict("--binary new " + profile),
                "1 binary-mismatch changed:alpha:40 gone:third:7 changed:beta:6 new:fresh:0")
          << id << " " << profile;
      EXPECT_EQ(Verdict("--binary old " + profile), "0");
    }
  }
  EXPECT_THAT(Text("--binary new indexed"),
              AllOf(HasSubstr("2 matching, 2 changed, 1 new, 1 gone"), HasSubstr("40.0%  alpha"),
                    HasSubstr("would discard 53.0% of 100 counts")));
  EXPECT_THAT(Verdict("--fail-on=warning --max-stale=53 --binary new indexed"),
              testing::StartsWith("0 changed"));
  EXPECT_THAT(Verdict("--max-stale=52.9% --binary new old.profraw"),
              testing::StartsWith("1 binary-mismatch too-stale"));
  EXPECT_THAT(Text("--max-stale=5 indexed"), HasSubstr("needs --binary"));
  EXPECT_THAT(Text("--max-stale=nan --binary new indexed"), HasSubstr("takes a percentage"));
  space_.Write("empty", "");
  EXPECT_EQ(Verdict("--max-stale=5 --binary new empty"), "1 empty-file too-stale");
  // An object file shows what has changed, but not what is gone.
  Must("cov -DNEW -c a.c");
  EXPECT_THAT(Verdict("--binary a.o old.profraw"),
              testing::StartsWith("1 binary-mismatch changed:alpha:40 unknown:third:7"));
}

TEST_F(ComparisonTest, AnEditThatKeepsTheSizesIsNotRepairedAway) {
  space_.Write("a.c",
               "int f(int x) { STEP (x > 9) x--; return x; } int main(void) { return f(0); }");
  Must(
      "cov -Wl,--build-id=none -DSTEP=if a.c -o old; run old\n"
      "cov -Wl,--build-id=none -DSTEP=while a.c -o new");
  EXPECT_THAT(Verdict("--binary new old.profraw"),
              AllOf(HasSubstr("1 binary-mismatch"), HasSubstr("changed:f:1")));
}

TEST_F(ComparisonTest, OneProgramNeitherHidesNorSlandersAnother) {
  space_.Write("lib.c", R"(int one(void) { return 1; } int two(void) { return 2; } int command(int);
      int main(int count, char** words) { return command(count) * one() * two(); })");
  space_.Write("a.c", "int command(int c) { if (c > 3) return 1; return 0; }");
  space_.Write("b.c", "int command(int c) { while (c > 3) c--; return 0; }");
  for (const char* id : {"sha1", "none"}) {
    SCOPED_TRACE(id);
    const std::string build = absl::StrCat("cov -Wl,--build-id=", id, " lib.c ");
    Must(build + "a.c -o a;" + build + "b.c -o b; run a b\n" +
         "llvm-profdata-22 merge -sparse a.profraw b.profraw -o both");
    const std::string programs = "--fail-on=warning --binary a --binary b ";
    EXPECT_EQ(Verdict(programs + "a.profraw b.profraw"), "0");
    EXPECT_EQ(Verdict(programs + "both"), "0");
    EXPECT_EQ(Verdict("--binary a both"), "0 namesake:command:1");
    EXPECT_EQ(Verdict(programs + "a.profraw"), "1 silent-module");
    EXPECT_THAT(Text(programs + "a.profraw"), HasSubstr("warning: b: wrote nothing"));
    Must("sed 's/if (c > 3)/if (c > 3 || c < 0)/' a.c > new.c;" + build + "new.c -o a");
    EXPECT_EQ(Verdict(programs + "both"), "1 binary-mismatch changed:command:1");
    EXPECT_THAT(Text(programs + "both"), HasSubstr("command: has other code in a "));
  }
}

TEST_F(ComparisonTest, ARelinkIsANote) {
  space_.Write("a.c", "int main(void) { return 0; }");
  Must(R"(cov -c a.c; cov a.o -Wl,--build-id=sha1 -o old; cov a.o -Wl,--build-id=md5 -o new
      run old new; profvet merge old.profraw -o merged)");
  for (const std::string inputs : {"old.profraw", "merged", "old.profraw new.profraw"}) {
    EXPECT_EQ(Verdict("--fail-on=warning --binary new " + inputs), "0");
    EXPECT_THAT(Text("--binary new " + inputs), HasSubstr(": no function has changed"));
  }
}

TEST_F(ComparisonTest, APlaceholderThatLlvmCovWarnsOfIsHarmless) {
  space_.Write("h.h", "inline int shared(int x) { if (x) return 1; return 2; }");
  space_.Write("a.cc", "#include \"h.h\"\nint main(int c, char**) { return shared(c) - 1; }");
  space_.Write("b.cc", "#include \"h.h\"\nint main() { return 0; }");
  Must(R"(cov a.cc -o a; cov b.cc -o b; run a b; profvet merge ?.profraw -o merged
      llvm-cov-22 report b -object a -instr-profile merged 2>&1 | grep '1 functions have mism')");
  EXPECT_EQ(Verdict("--binary a --binary b merged"), "0 placeholder:_Z6sharedi:0");
  EXPECT_THAT(Text("--binary a --binary b merged"),
              AllOf(HasSubstr("shared(int)  (b)"), HasSubstr("harmless"),
                    HasSubstr("note: a: main: has the name and hash of another function in b")));
}

TEST_F(ComparisonTest, AMappingWithoutNamesOrNoneAtAllIsPointedOut) {
  space_.Write("lib.c", "static int never(void) { return 3; } int table = 1;");
  space_.Write("a.c", "extern int table; int main(void) { return table - 1; }");
  Must(R"(cov -c lib.c; llvm-objcopy-22 --remove-section=__llvm_prf_names lib.o
      cov a.c lib.o -o a; run a; llvm-strip-22 a -o stripped)");
  EXPECT_THAT(Text("--binary a a.profraw"),
              testing::ContainsRegex("warning: a: .*lib.c.*function name is empty"));
  EXPECT_EQ(Verdict("--binary stripped a.profraw"), "0 no-coverage-map");
}

TEST_F(ComparisonTest, PgoProfilesOfBothPassesAndCorrelatedOnesAreCurrent) {
  space_.Write("a.c", "int main(int c, char** v) { while (c > 9) c /= *v[0]; return c - 1; }");
  Must(R"(clang-22 -O1 -fprofile-generate a.c -o first; run first
      profvet merge first.profraw -o first.profdata
      clang-22 -O1 -fprofile-use=first.profdata -fcs-profile-generate a.c -o second; run second
      profvet merge first.profdata second.profraw -o both
      clang-22 -g -fprofile-generate -mllvm -disable-vp -mllvm -profile-correlate=debug-info a.c -o bare
      run bare; profvet merge --debug-info=bare bare.profraw -o restored)");
  for (const char* pair : {"first both", "second both", "bare restored", "bare bare.profraw"}) {
    EXPECT_EQ(Verdict(absl::StrCat("--max-stale=0 --binary ", pair)), "0") << pair;
  }
}

class SampleComparisonTest : public ComparisonTest {
 protected:
  void SetUp() override {
    space_.Write("m.c", R"(
      volatile int sink;
      static int tiny(int x) { return sink = x + 1; }
      __attribute__((noinline)) static int hot(int x) { return tiny(x) * 3; }
      int main(int c, char** v) { return hot(c); })");
  }
};

TEST_F(SampleComparisonTest, SamplesUnderAUniqueSuffixThatTheProgramLacksAreDiscarded) {
  Must(R"sh(clang-22 -O2 -g -funique-internal-linkage-names m.c -o measured
      clang-22 -O2 -g m.c -o shipped
      printf '%s:990:9\n 0: 990\nmain:10:1\n 0: 10\n' $(nm measured | awk '/hot/ { print $3 }') > p
      printf 'hot:990:9\n 0: 990\nmain:10:1\n 0: 10\n' > plain
      sed 's/[.]__uniq[.][0-9]*//' p > stem
      profvet merge --sample --use-md5 p -o md5)sh");
  EXPECT_EQ(Verdict("--binary measured p"), "0");
  EXPECT_EQ(Verdict("--binary measured md5"), "0");
  // The compiler drops the suffix from its own names for a profile that has none.
  EXPECT_EQ(Verdict("--binary measured stem"), "0");
  EXPECT_THAT(Text("--binary measured plain"), HasSubstr("hot: is called _ZL3hoti.__uniq."));
  EXPECT_THAT(Text("--binary shipped p"),
              AllOf(HasSubstr("99.0% of the samples fit no function"),
                    HasSubstr("is called hot in shipped"), HasSubstr("-funique-internal")));
  EXPECT_THAT(Verdict("--fail-on=warning --binary shipped md5"), HasSubstr("1 sample-stale gone:"));
  EXPECT_THAT(Verdict("--max-stale=98 --binary shipped p"), HasSubstr("1 sample-stale too-stale"));
  EXPECT_THAT(Verdict("--fail-on=warning --max-stale=99 --binary shipped p"), HasSubstr("0 gone:"));
}

TEST_F(SampleComparisonTest, InlinedFunctionsAreWeighedApartAndNotGuessedAt) {
  space_.Write("p",
               "hot:100:1\n 0: 30\n 0: tiny:50\n  0: 50\n 1: old:20\n  1: tiny:15\n   0: 15\n");
  Must("clang-22 -O2 -g m.c -o debug; clang-22 -O2 m.c -o plain");
  EXPECT_EQ(Verdict("--binary debug p"), "0 sample-stale gone:old:20");
  EXPECT_EQ(Verdict("--binary plain p"), "0 unknown:tiny:65 unknown:old:5");
  EXPECT_THAT(Verdict("--max-stale=50 --binary plain p"), HasSubstr("1 too-stale"));
}

// Debian 13's profile runtime has such symbols, and no debug information.
TEST_F(SampleComparisonTest, AFortifiedWrapperDoesNotMakeAProgramCxx) {
  space_.Write("p", "hot:100:1\n 0: 80\n 1: old:20\n  0: 20\n");
  space_.Write("wrapper.c", "void _ZL7fprintfP8_IO_FILEU17pass_object_size1PKcz(void) {}");
  Must("clang-22 -c wrapper.c; clang-22 -O2 -g m.c wrapper.o -o debug");
  EXPECT_EQ(Verdict("--binary debug p"), "0 sample-stale gone:old:20");
}

TEST_F(SampleComparisonTest, ChecksumsAreThoseOfTheProbes) {
  Must(R"sh(flags='-O2 -g -fpseudo-probe-for-profiling -fno-unique-internal-linkage-names'
      clang-22 $flags m.c -o old
      sed 's/return tiny/while (x > 9) x \/= 3; return tiny/' m.c > n.c; clang-22 $flags n.c -o new
      sum=$(clang-22 $flags -S -emit-llvm m.c -o - | sed -n 's/.*, i64 \(.*\), !"hot"}/\1/p')
      printf 'hot:5:1\n 1: 5\n !CFGChecksum: %s\nmain:95:1\n 1: 95\n' $sum > p)sh");
  EXPECT_EQ(Verdict("--binary old p"), "0");
  EXPECT_EQ(Verdict("--binary new p"), "0 sample-stale changed:hot:5");
  EXPECT_THAT(Text("--binary new p"), Not(HasSubstr("without pseudo-probes")));
}

// The claim is tried on the releases on either side of it.
TEST(ExplainReadersTest, NamesTheReleasesThatReadAFile) {
  const Workspace space;
  space.Write("a.c", "int main(void) { return 0; }");
  space.Write("samples", "main:1:1\n 0: 1\n");
  space.Must(R"(clang-19 -fprofile-instr-generate a.c -o a; LLVM_PROFILE_FILE=raw ./a
      llvm-profdata-19 merge raw -o indexed; llvm-profdata-19 merge --text raw -o text
      llvm-profdata-14 merge --sample --extbinary samples -o extbinary
      for file in raw indexed '--sample extbinary'; do llvm-profdata-22 show $file; done
      for try in '16 show raw' '16 show indexed' '13 show --sample extbinary'; do
        if llvm-profdata-$try; then echo "llvm-profdata-$try reads it" >&2; exit 1; fi
      done)");
  EXPECT_THAT(space.Must("profvet explain raw"),
              HasSubstr("read by: llvm-profdata of LLVM 19 to 22; a compiler or llvm-cov needs"));
  EXPECT_THAT(space.Must("profvet explain text"), HasSubstr("needs the output of `profvet merge`"));
  EXPECT_THAT(space.Must("profvet explain --json indexed | jq .read_by"),
              HasSubstr("LLVM 19 and later"));
  EXPECT_THAT(space.Must("profvet explain extbinary"), HasSubstr("LLVM 14 and later"));
}

}  // namespace
}  // namespace profvet

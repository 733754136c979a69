#include "tests/toolchain/stand_in/fixture.h"

namespace profvet {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kBySections[] =
    "clang-22 -fprofile-instr-generate -fcoverage-mapping -mllvm -profile-correlate=binary";
constexpr char kByDebugInfo[] =
    "clang-22 -g -fprofile-generate -mllvm -disable-vp -mllvm -profile-correlate=debug-info";

TEST_F(StandIn, CorrelatesThroughTheBinary) {
  Record("app", kBySections);
  ExpectSameMerge("--binary-file=app app.raw");
  ExpectSameMerge("--binary-file=app --weighted-input=3,app.raw/5.profraw");
  Must(
      "profvet merge --salvage --binary-file=app --weighted-input=3,app.raw/5.profraw -o vetted\n"
      "cmp vetted ours");
  EXPECT_THAT(Must("profvet show --binary-file=app --function=Even app.raw/60.profraw"),
              HasSubstr("Function count: 30"));
  Record("old", "clang-19 -fprofile-instr-generate -mllvm -profile-correlate=binary");
  ExpectSameMerge("--binary-file=old old.raw", "19");
}

TEST_F(StandIn, CorrelatesThroughDebugInfo) {
  Record("app", kByDebugInfo);
  ExpectSameMerge("--debug-info=app app.raw");
  Must("llvm-objcopy-22 --only-keep-debug --compress-debug-sections=zlib app app.debug");
  ExpectSameMerge("--debug-info=app.debug app.raw");
  ExpectSameOutput("show --debug-info=app --detailed-summary --show-prof-sym-list");
  Record("four", std::string(kByDebugInfo) + " -gdwarf-4 -O2 -mllvm -pgo-function-entry-coverage");
  ExpectSameMerge("--debug-info=four four.raw");
  Record("old", "clang-16 -g -fprofile-generate -mllvm -disable-vp -mllvm -debug-info-correlate");
  ExpectSameMerge("--debug-info=old old.raw", "16");
}

TEST_F(StandIn, ShowsTheRecordsOfDebugInfoAsYaml) {
  Write("sub/it's.h", "inline int Shared() { return 3; }\n");
  Write("b.cc", "#include \"sub/it's.h\"\nint Größe() { return Shared(); }\n");
  Write("a.cc", R"(#include "sub/it's.h"
      namespace n { template <class T> T Or2(T x) { return x ? x : 2; } struct S { int Get(); }; }
      int n::S::Get() { struct L { int In() { return 1; } }; return L().In(); }
      static int Next(int x) { return x + 1; }
      extern "C" int null() { return 0; }
      int main(int c, char**) { return n::Or2(c) + Next(c) + Shared() + [&] { return c; }(); })");
  const std::string build = kByDebugInfo + std::string(" a.cc $PWD/b.cc -o app");
  const std::string show = "show --debug-info=app --show-format=yaml";
  for (const char* flags : {" -gdwarf-4", " -O2 -flto -fuse-ld=lld", " -gdwarf-5"}) {
    Must(build + flags);
    ExpectSameOutput(show);
  }
  const std::string whole = Must("profvet " + show);
  EXPECT_EQ(Must(build + " -gsplit-dwarf; profvet " + show), whole);
  Write("counts", "f\n1\n1\n1\n");
  for (const std::string tool : {"profvet", "llvm-profdata-22"}) {
    EXPECT_EQ(Run(tool + " show --show-format=yaml counts").status, 1);
  }
}

TEST_F(StandIn, CorrelatesHoweverTheProgramWasLinked) {
  const std::string collected = " -ffunction-sections -fdata-sections -Wl,--gc-sections";
  for (const std::string& flags :
       {" -fuse-ld=lld -gz=zstd" + collected, " -fuse-ld=gold" + collected,
        " -static-pie -gz=zlib" + collected}) {
    SCOPED_TRACE(flags);
    Record("app", kByDebugInfo + flags);
    ExpectSameMerge("--debug-info=app app.raw");
    Record("app", kBySections + flags);
    ExpectSameMerge("--binary-file=app app.raw");
  }
}

// LLVM reads neither .dwo files nor debug links here, so it is given a build that needs none.
TEST_F(StandIn, CorrelatesThroughSplitDwarfAndDebugLinks) {
  Record("whole", kByDebugInfo);
  Must("llvm-profdata-22 merge --debug-info=whole whole.raw -o theirs");
  for (const std::string version : {" -gdwarf-4", " -gdwarf-5"}) {
    Record("app", kByDebugInfo + version + " -gsplit-dwarf");
    Must(R"(llvm-objcopy-22 --only-keep-debug app app.debug
        llvm-objcopy-22 --strip-all --add-gnu-debuglink=app.debug app
        profvet merge --debug-info=app app.raw -o ours)");
    EXPECT_EQ(Content("ours"), Content("theirs")) << version;
  }
  ExpectRefusal("rm *.dwo; profvet merge --debug-info=app app.raw -o out",
                ".dwo, which cannot be found");
  ExpectRefusal("rm app.debug; profvet merge --debug-info=app app.raw -o out",
                "no separate debug file");
}

TEST_F(StandIn, CorrelatesInlineFunctionsOnceAndLibrariesToo) {
  Write("shared.h", "inline int Twice(int n) { return n ? 2 * n : 1; }\nint A();\nint L();\n");
  Write("a.cc", "#include \"shared.h\"\nint A() { return Twice(1); }\n");
  Write("l.cc", "int L() { return 2; }\n");
  Write("main.cc", "#include \"shared.h\"\nint main() { return A() + Twice(0) + L() - 5; }\n");
  for (const auto& [flags, option] :
       {std::pair(kBySections, " --binary-file="), std::pair(kByDebugInfo, " --debug-info=")}) {
    const std::string compiler = std::string(flags) + " -Wl,--build-id";
    Must(compiler + " -shared -fPIC l.cc -o l.so\n" + compiler +
         " a.cc main.cc ./l.so -o app\nLLVM_PROFILE_FILE=raw ./app");
    const std::string text = Must(std::string("profvet merge --text raw") + option + "app" +
                                  option + "l.so | grep -v '^#'");
    EXPECT_THAT(text, ::testing::ContainsRegex("_Z5Twicei\n[0-9]+\n2\n(2\n1|1\n1)\n"));
    EXPECT_THAT(text, ::testing::ContainsRegex("_Z1Lv\n[0-9]+\n1\n1\n"));
    ExpectRefusal(std::string("profvet merge --text raw") + option + "app", "[other-program]");
  }
}

TEST_F(StandIn, CorrelationKeepsMcdcBitmaps) {
  Record("plain", "clang-22 -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc");
  Record("app", std::string(kBySections) + " -fcoverage-mcdc");
  const std::string expected = Content("plain.raw");
  EXPECT_THAT(expected, HasSubstr("Bitmap"));
  Must(
      "profvet merge --binary-file=app app.raw -o ours\n"
      "llvm-profdata-22 merge --binary-file=app app.raw -o theirs");
  EXPECT_EQ(Content("ours"), expected);
  EXPECT_THAT(Content("theirs"), ::testing::Not(HasSubstr("Bitmap")));
}

TEST_F(StandIn, FindsProgramsByBuildId) {
  for (const auto& [compiler, how] :
       {std::pair(kBySections, "binary"), std::pair(kByDebugInfo, "debug-info")}) {
    Record("app", std::string(compiler) + " -Wl,--build-id=0xab000001");
    Record("next", std::string(compiler) + " -O1 -Wl,--build-id=0xab000002");
    Must(R"(mkdir -p one/.build-id/ab two/.build-id/ab
        cp app one/.build-id/ab/000001.debug; cp next two/.build-id/ab/000002.debug)");
    const std::string in_one = " --debug-file-directory=one --correlate=" + std::string(how);
    ExpectSameMerge("app.raw next.raw --debug-file-directory=two" + in_one);
    Must(R"(profvet merge app.raw next.raw --debug-file-directory={one,two} -o either
        cmp either ours)");
    ExpectRefusal("llvm-profdata-22 merge app.raw --debug-file-directory=one -o out",
                  "--correlate");
    ExpectRefusal("profvet merge next.raw -o out" + in_one, "at one/.build-id/ab/000002.debug");
    ExpectRefusal("cp app one/.build-id/ab/000002.debug; profvet merge next.raw -o out" + in_one,
                  "not by one/.build-id/ab/000002.debug");
    Must("rm one/.build-id/ab/000002.debug");
  }
  ExpectRefusal("profvet merge app.raw -o out --debug-file-directory=one --correlate=binary",
                "its program one/.build-id/ab/000001.debug: has no __llvm_covdata");
  ExpectRefusal("profvet merge app.raw -o out --correlate=binary", "needs --debug-file-directory");
  Record("bare", std::string(kBySections) + " -Wl,--build-id=none");
  ExpectRefusal("profvet merge bare.raw -o out --debug-file-directory=one", "Link with --build-id");
}

// At each cut, and with a counter overwritten, the same is kept as of an ordinary profile.
TEST_F(StandIn, ASalvagedFileLosesTheCorrelatedProfileWhoseProgramIsNotNamed) {
  Record("plain", "clang-22 -fprofile-instr-generate");
  Record("app", kBySections);
  Must("cat app.raw/60.profraw plain.raw/5.profraw | head -c -16 >two");
  const std::string merge = "profvet merge --salvage --max-loss=1 two plain.raw/5.profraw -o out";
  const Outcome outcome = Run(merge);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("of the counts are lost, above --max-loss=1"));
  Must(merge + " --binary-file=app");
}

TEST_F(StandIn, SalvagesCorrelatedProfiles) {
  Record("plain", "clang-22 -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc");
  Record("app", std::string(kBySections) + " -fcoverage-mcdc");
  Must("profvet check --fail-on=warning --binary app app.raw");
  const std::string prelude = R"sh(
    at() { profvet explain --json $1.raw/60.profraw | jq '.map[] | select(.field == "counters").offset'; }
    plain=$(at plain) app=$(at app)
    cut() { head -c $((${!1} + $2)) $1.raw/60.profraw >$1.bad; }
    kept() { profvet salvage --binary $1 $1.bad -o out --json >$1.json; profvet merge --text out; jq .lost $1.json; }
    same() { kept plain >expected; kept app | diff expected -; }
  )sh";
  EXPECT_EQ(Must(prelude + R"sh(
    for bytes in 44 76 999; do cut plain $bytes; cut app $bytes; same; jq .lost app.json; done | uniq | wc -l)sh"),
            "3\n");
  EXPECT_EQ(Must(prelude + R"sh(
    for name in plain app; do
      cut $name 999; printf overwrit | dd of=$name.bad bs=1 seek=${!name} conv=notrunc status=none
    done
    same
    jq -c --argjson at $app '[.lost, (.findings[] | select(.offset == $at).function)]' app.json)sh"),
            "[1,\"Even\"]\n");
  Must(prelude +
       "cut app 64; kept app; profvet merge --salvage --binary-file=app app.bad -o merged");
  EXPECT_EQ(Read("merged"), Read("out"));
  Must(prelude + R"sh(
    cut app 999; printf '\30' | dd of=app.bad bs=1 seek=32 conv=notrunc status=none
    ! profvet salvage --binary-file=app app.bad -o shifted; cut app 64)sh");
  EXPECT_FALSE(Exists("shifted"));
  const Outcome unnamed = Run("profvet salvage app.bad -o none");
  EXPECT_EQ(unnamed.status, 1);
  EXPECT_THAT(unnamed.out, HasSubstr("the records are in the program"));
  ExpectRefusal("profvet merge --salvage --max-loss=1 --binary-file=app app.bad -o none",
                "[too-much-loss]");
}

TEST_F(StandIn, TheAuditRecoversCorrelatedModules) {
  for (const auto& [compiler, option] : {std::pair(kBySections, " --binary-file=app"),
                                         std::pair(kByDebugInfo, " --debug-info=app")}) {
    Record("app", compiler);
    Must(std::string("llvm-profdata-22 merge app.raw/60.profraw -o theirs") + option);
    // The program cannot write its profile, and is gone by the end of the run.
    const Outcome audit =
        Run("LLVM_PROFILE_FILE=app/raw profvet audit --recover=ours -- sh -c './app 60; rm app'");
    EXPECT_EQ(audit.status, 1) << audit;
    EXPECT_EQ(Content("ours"), Content("theirs"));
    Must("rm ours");
  }
}

constexpr char kCoverageByDebugInfo[] =
    "clang-22 -g -fprofile-instr-generate -fcoverage-mapping -mllvm -profile-correlate=debug-info";

constexpr char kBlameEven[] = "profvet blame --line program.c:9";

TEST_F(StandIn, CheckCovAndBlameCorrelateWithTheProgramThatTheyAreGiven) {
  const auto verdicts = [&](const std::string& compiler) {
    Record("app", compiler + " -Wl,--build-id");
    return Must(std::string(kBlameEven) + R"( --binary app app.raw
        profvet check --binary app --max-stale=0 --json app.raw |
          jq -c '.comparisons, [.findings[].rule] - ["nameless-function"]'
        profvet cov export --format=lcov --instr-profile=app.raw app
        head -c -8 app.raw/60.profraw >cut
        profvet cov report --salvage --instr-profile=cut app | grep -c TOTAL)");
  };
  const std::string expected = verdicts("clang-22 -fprofile-instr-generate -fcoverage-mapping");
  EXPECT_THAT(expected, HasSubstr("reached by 3 of 3 tests\n"));
  EXPECT_EQ(verdicts(kBySections), expected);
  EXPECT_EQ(verdicts(kCoverageByDebugInfo), expected);
}

TEST_F(StandIn, NoGatePassesCountersWhoseRecordsAreMissing) {
  Record("app", std::string(kCoverageByDebugInfo) + " -Wl,--build-id");
  Record("rebuilt", std::string(kCoverageByDebugInfo) + " -Wl,--build-id=0x00000002");
  Record("anon", std::string(kCoverageByDebugInfo) + " -Wl,--build-id=none");
  Must("strip -g app -o stripped; llvm-profdata-22 merge app.raw -o hollow");
  for (const std::string pair : {"stripped app.raw", "rebuilt app.raw", "anon anon.raw"}) {
    for (const char* limit : {"5", "100"}) {
      const Outcome check = Run("profvet check --binary " + pair + " --max-stale=" + limit);
      EXPECT_EQ(check.status, 1) << check;
      EXPECT_THAT(check.out, AllOf(HasSubstr("[too-stale]"), HasSubstr("[not-compared]"),
                                   HasSubstr("Merge it with")));
    }
  }
  EXPECT_THAT(Run("profvet check --max-stale=5 --binary app hollow").out, HasSubstr("[too-stale]"));
  Must(R"(profvet merge --debug-info=app app.raw -o merged
      profvet check --max-stale=0 --binary rebuilt merged
      profvet cov report --instr-profile=app.raw --debug-info=app stripped)");

  for (const std::string words : {"stripped", "rebuilt", "stripped --salvage"}) {
    const Outcome cov = Run("profvet cov report --instr-profile=app.raw " + words);
    EXPECT_NE(cov.status, 0) << cov;
    EXPECT_THAT(cov.err, AllOf(HasSubstr("--debug-info"), Not(HasSubstr("--salvage")),
                               Not(HasSubstr("[malformed]"))));
  }
  const Outcome blame = Run(std::string(kBlameEven) + " --binary stripped app.raw merged");
  EXPECT_EQ(blame.status, 1);
  EXPECT_THAT(blame.out, HasSubstr("reached by 1 of 1 test; 3 more could not be read\n"));
}

TEST_F(StandIn, ACorrelatedProfileNeedsItsOwnProgram) {
  Record("app", std::string(kBySections) + " -Wl,--build-id=0x00000001");
  Record("rebuilt", std::string(kBySections) + " -Wl,--build-id=0x00000002");
  ExpectRefusal("profvet merge app.raw -o out", "[needs-correlation]");
  ExpectRefusal("profvet show app.raw/5.profraw", "[needs-correlation]");
  ExpectRefusal("profvet merge --binary-file=rebuilt app.raw -o out", "[other-program]");
  ExpectRefusal("profvet merge --debug-info=app app.raw -o out", "[no-correlation-data]");
  EXPECT_FALSE(Exists("out"));
  EXPECT_THAT(Must("llvm-profdata-22 show app.raw/5.profraw"), HasSubstr("Total functions: 0"));
}

}  // namespace
}  // namespace profvet

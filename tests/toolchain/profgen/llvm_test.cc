// profvet profgen gives llvm-profgen's profile, and the true counts.

#include <sstream>
#include <tuple>

#include "tests/toolchain/profgen/fixture.h"

namespace profvet {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

// The release of clang, and whether the program is in C++.
class ProfgenOfRelease : public Profgen, public testing::WithParamInterface<std::tuple<int, bool>> {
 protected:
  // Each kind of build meets both kinds of linking, in one language or the other.
  void RecordAndCompare(bool probes) const {
    const auto [release, cxx] = GetParam();
    Record(std::string(probes ? kProbes : kLines) +
               (probes == cxx ? " -fno-pie -no-pie" : " -fpie -pie"),
           (cxx ? "clang++-" : "clang-") + std::to_string(release),
           cxx ? "subject.cxx" : "subject.c");
    for (const std::string script : {kFlat, kHybrid}) {
      ExpectSame(script);
      ExpectSame(script + " --skip-symbolization");
    }
    ExpectSame(std::string(kHybrid) + kBare);
  }
};

TEST_P(ProfgenOfRelease, LinesAreLlvms) { RecordAndCompare(/*probes=*/false); }

TEST_P(ProfgenOfRelease, ProbesAreLlvmsAndTrue) {
  RecordAndCompare(/*probes=*/true);
  const std::string profile = "\n" + Ours(kFlat);
  std::istringstream printed(Read("printed"));
  int functions = 0;
  for (std::string name, calls; printed >> name >> calls; ++functions) {
    EXPECT_THAT(profile, ContainsRegex("\n" + name + ":[0-9]+:" + calls + "\n 1: " + calls + "\n"));
  }
  EXPECT_GT(functions, 0);
}

INSTANTIATE_TEST_SUITE_P(Clang, ProfgenOfRelease,
                         testing::Combine(testing::Values(14, 19, 22), testing::Bool()));

TEST_F(Profgen, OptionsWorkAsLlvmsDo) {
  Record(kProbes);
  const std::string hybrid = kHybrid;
  for (const std::string mode : {"", " --use-dwarf-correlation"}) {
    for (const char* option :
         {" --fill-zero-for-all-funcs --update-total-samples",
          " --trim-cold-profile --profile-summary-cold-count=900 --show-density",
          " --mark-all-context-preinlined --load-function-from-symbol=0"}) {
      ExpectSame(kFlat + mode + option);
    }
    for (const char* option :
         {" --ignore-stack-samples", " --csspgo-preinliner=0", " --csspgo-replay-preinline",
          " --use-context-cost-for-preinliner=0 --gen-cs-nested-profile=0",
          " --trim-cold-profile --profile-summary-hot-count=400 --generate-merged-base-profiles",
          (" --csprof-merge-cold-context --csprof-max-cold-context-depth=2 --trim-cold-profile "
           "--csspgo-preinliner=0 --gen-cs-nested-profile=0 --profile-summary-cutoff-hot=700000"),
          " --sample-profile-hot-inline-threshold=1 --profile-summary-cutoff-cold=990000",
          " --mark-all-context-preinlined"}) {
      ExpectSame(hybrid + mode + option);
    }
    for (const char* option :
         {" --compress-recursion=0 --infer-missing-frames=0",
          " --compress-recursion=1 --max-search-depth=1 --update-total-samples",
          " --csprof-max-unsymbolized-context-depth=1"}) {
      ExpectSame(hybrid + mode + kBare + option);
    }
  }
  ExpectSame(hybrid + kBare + " --csprof-max-context-depth=2");
  ExpectSame(hybrid + " --skip-symbolization --use-offset=0");
  ExpectSame(hybrid + " --skip-symbolization --use-first-loadable-segment-as-base");
  Write("bare.txt", Llvm(hybrid + kBare));
  ExpectSame("--llvm-sample-profile=bare.txt");
  Must("objcopy --only-keep-debug app app.debug; objcopy --strip-debug app");
  ExpectSame(hybrid + " --use-dwarf-correlation --debug-binary=app.debug");
}

TEST_F(Profgen, SkidCutStacksAndLostSamplesGiveLlvmsProfile) {
  Record(std::string(kProbes) + " -Os");
  // In turn: a frame of the sample before, a stack without its outer frames, a gap in the branches.
  Must(R"(awk 'BEGIN { srand(1) }
    /^\t/ { if (depth++ == 0 && last != "" && rand() < 0.2) print last; else if (!cut) print
            if (depth == 1) last = $0
            if (rand() < 0.1) cut = 1
            next }
    /^ 0x/ { if (rand() < 0.3) $(int(2 + rand() * 20)) = ""
             sub(/^ */, " "); depth = cut = 0 }
    { print }' hybrid.perf >rough.perf)");
  for (const std::string mode : {"", " --use-dwarf-correlation"}) {
    ExpectSame("--perfscript=rough.perf" + mode + kBare);
    ExpectSame("--perfscript=rough.perf --ignore-stack-samples" + mode);
  }
  EXPECT_THAT(TryOurs("--perfscript=rough.perf").err, HasSubstr("that cannot have run"));
}

TEST_F(Profgen, ClangBuildsTheSameObjectFromEitherProfile) {
  for (const std::string kind : {kProbes, kLines}) {
    Record(kind);
    // clang orders the section of probes differently on each run.
    Write("build",
          "clang-22 -O2 -g -c subject.c" + kind +
              " \"$@\" && llvm-objcopy-22 -R .pseudo_probe -R .rela.pseudo_probe \"${@: -1}\"");
    Must(R"(bash build -o plain.o
      for script in flat hybrid; do
        options=(--binary=app --perfscript=$script.perf --populate-profile-symbol-list)
        llvm-profgen-22 "${options[@]}" -o llvm.prof
        "$BUILD/libexec/profvet/llvm-profgen" "${options[@]}" -o named.prof
        profvet profgen "${options[@]}" --use-md5 -o md5.prof
        for name in llvm named md5; do bash build -fprofile-sample-use=$name.prof -o $name.o; done
        cmp llvm.o named.o
        cmp llvm.o md5.o
        if cmp -s llvm.o plain.o; then exit 1; fi
        diff <(llvm-profdata-22 show --sample --show-prof-sym-list llvm.prof | sort) \
          <(llvm-profdata-22 show --sample --show-prof-sym-list named.prof | sort)
      done)");
  }
}

// Nothing here can run such a program, so each call is given a sample of its own.
TEST_F(Profgen, Aarch64GivesLlvmsProfile) {
  Write("arm.c", R"(volatile int sink;
    static int twice(int x) { return x * sink; }
    __attribute__((noinline)) int leaf(int x) { return twice(x) + twice(x + 1); }
    __attribute__((noinline)) int tail(int x) { return leaf(x + sink); }
    void _start(void) { for (;;) sink = tail(sink) + leaf(2); })");
  for (const std::string kind : {kProbes, kLines}) {
    Must("clang-22 --target=aarch64-linux-gnu -O2 -g -nostdlib -static -fuse-ld=lld arm.c -o app" +
         kind + R"(
      llvm-objdump-22 -d --no-show-raw-insn app | awk '
        { at = substr($1, 1, length($1) - 1) }
        $2 == "<leaf>:" { leaf = $1 } $2 == "ret" { leave = at }
        $2 == "b" && $4 == "<leaf>" { jump = at }
        after { back = at; after = 0 }
        $2 == "bl" && $4 == "<tail>" { call = at; tail = $3; after = 1 }
        END { printf "\t%s\n 0x%s/0x%s 0x%s/0x%s 0x%s/%s\n", back, leave, back, jump, leaf, call, tail }
      ' >hybrid.perf)");
    ExpectSame(std::string(kHybrid) + kBare);
    ExpectSame(std::string(kHybrid) + " --ignore-stack-samples");
  }
}

TEST_F(Profgen, NoOptionOfLlvmProfgenIsUnknown) {
  const std::string answers = Must(R"sh(
    llvm-profgen-22 --help-list-hidden | sed -n 's/^  --\([a-z0-9-]*\).*/\1/p' >names
    test "$(wc -l <names)" -gt 40
    while read -r name; do profvet profgen "--$name=1" 2>&1 || true; done <names)sh");
  EXPECT_THAT(answers, testing::Not(HasSubstr("unknown option")));
  for (const std::string option : {"--kernel", "--show-disassembly-only", "--dwp"}) {
    ExpectFailure(option + "=1", option + " is not supported");
  }
}

}  // namespace
}  // namespace profvet

// The runtime links wherever the stock one does, and offers what programs use of that.

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "format/releases.h"
#include "tests/support/llvm_releases.h"
#include "tests/toolchain/runtime/harness.h"

namespace profvet {
namespace {

using LinkTest = RuntimeTest;

TEST_F(LinkTest, HasEveryPublicSymbolOfTheStockArchives) {
  for (const int release : LlvmReleases()) {
    llvm_ = release;
    // The compiler defines the biases. The last function is for GPU offloading.
    EXPECT_EQ(Must(R"sh(
      symbols() { nm -g --defined-only "$@" 2>/dev/null | awk '$3 ~ /^__llvm_/ { print $3 }' | sort -u; }
      symbols $($CC -print-resource-dir)/lib/linux/libclang_rt.profile-$(uname -m).a >stock
      test $(wc -l <stock) -gt 30
      symbols $(grep -o '[^ ]*_v[0-9]*\.a' <<<$RUNTIME) | comm -13 - stock |
        sed -E '/_(counter|bitmap)_bias(_default)?$/d; /^__llvm_write_custom_profile$/d')sh"),
              "")
        << release;
  }
}

TEST_F(LinkTest, QueriesAnswerAsTheStockRuntimesDo) {
  for (const int release : LlvmReleases()) {
    llvm_ = release;
    // With the archive first, the linker must still find the queries.
    Must(absl::StrCat("$CC -w -fprofile-instr-generate -c $PROGRAMS/queries.c -DRAW=",
                      format::FindRelease(release)->raw, R"(
        $CC -Wl,--build-id=none -fprofile-instr-generate queries.o -o stock
        $CC -Wl,--build-id=none $RUNTIME queries.o -o ours)"));
    EXPECT_EQ(Must("./ours ours.raw"), Must("./stock stock.raw")) << release;
    EXPECT_EQ(CountsIn("ours.raw"), CountsIn("stock.raw")) << release;
    EXPECT_EQ(CountsIn("ours.raw")["work#0"], 1) << release;
  }
}

TEST_F(LinkTest, SizeOfABufferIncludesThePaddingOfVtableNames) {
  BuildBoth(R"(
    unsigned long __llvm_profile_get_size_for_buffer_internal();
    int main(void) {
      static char at[8];
      for (int names = 0; names <= 5; names += 5) {
        printf("%lu ", __llvm_profile_get_size_for_buffer_internal(at, at, at, at, at, at, at, at,
                                                                   at, at, at, at + names) % 8);
      }
    })",
            "-w");
  EXPECT_EQ(Must("./app"), "0 0 ");
  EXPECT_EQ(Must("./stock"), "0 5 ");
}

TEST_F(LinkTest, OrderFileIsTheStockRuntimes) {
  llvm_ = 16;
  BuildBoth(
      "int __llvm_orderfile_dump(void); int main(void) { run(1); return __llvm_orderfile_dump(); }",
      "-O2 -forder-file-instrumentation");
  // The stock runtime writes only the first half of its buffer.
  Must(
      "LLVM_PROFILE_FILE=a ./app; LLVM_PROFILE_FILE=b ./stock; test -s b.order\n"
      "cmp -n `stat -c %s b.order` a.order b.order");
  Must(
      "clang-22 -shared -fPIC \"$SOURCE\"/tests/toolchain/resources/interrupt_close.c -o close.so");
  Must("LD_PRELOAD=./close.so LLVM_PROFILE_FILE=c ./app; cmp a.order c.order");
}

TEST_F(LinkTest, ProgramsCanWalkAndClearTheValueNodes) {
  BuildBoth(R"(
    struct node { uint64_t value, count; struct node* next; };
    struct record { uint64_t name, hash; void *counters, *bitmap, *function; struct node** sites;
                    uint32_t size; uint16_t num_sites[3]; uint32_t bitmap_size; };
    struct record *__llvm_profile_begin_data(void), *__llvm_profile_end_data(void);
    void call(uintptr_t offset) { ((void (*)(void))((uintptr_t)work + offset))(); }
    void __llvm_profile_instrument_target(uint64_t, void*, uint32_t);
    int main(void) {
      struct record* record = __llvm_profile_begin_data();
      while (record->num_sites[0] == 0) CHECK(++record < __llvm_profile_end_data());
      for (int values = 1; values < 6; values++) {
        for (int i = 0; i < 20; i++) __llvm_profile_instrument_target(100 + i % values, record, 0);
        for (struct node* node = record->sites[0]; node != NULL; node = node->next) {
          printf("%lu:%lu ", node->value, node->count);
          node->count = 0;
        }
      }
    })",
            "-fprofile-generate -mllvm -vp-counters-per-site=8");
  const std::string walked = Must("./app");
  EXPECT_EQ(walked, Must("./stock"));
  EXPECT_TRUE(absl::StartsWith(walked, "100:20 100:10 101:10 100:7 ")) << walked;
}

TEST_F(LinkTest, TheCompilerIsAskedForItsRawVersion) {
  SkipIfLlvmIsLacking("clang-16");
  for (const char* banner : {"clang version 23.0.0git", "clang version 99.1.0", "Vendor C 1.0"}) {
    folder_.Write("cc", absl::StrCat("#!/bin/sh\n[ \"$1\" = --version ] && exec echo ", banner,
                                     "\nexec clang-16 \"$@\"\n"));
    Must("chmod +x cc; profvet flags runtime --compiler ./cc | grep libprofvet_rt_v8.a");
  }
  Must(
      "profvet flags runtime --compiler 'clang-22 -Werror -fprofile-instr-generate "
      "-fcoverage-mapping -O2' | grep _v10.a");
}

TEST_F(LinkTest, OtherTargetsAreRefusedByName) {
  for (const std::string target :
       {"powerpc64-unknown-linux-gnu", "i386-unknown-linux-gnu", "x86_64-unknown-linux-gnux32",
        "x86_64-unknown-linux-android", "x86_64-unknown-freebsd", "x86_64-w64-windows-gnu"}) {
    const Outcome outcome =
        Run("profvet flags runtime --compiler 'clang-22 --target=" + target + "'");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_EQ(outcome.out, "");
    EXPECT_TRUE(absl::StrContains(outcome.err, target)) << outcome;
  }
}

TEST_F(LinkTest, AnotherProcessorIsServedOnceItsArchivesAreThere) {
  Must("mkdir -p own/bin; cp $BUILD/bin/profvet own/bin");
  const std::string other = Must("uname -m") == "aarch64\n" ? "x86_64" : "aarch64";
  const std::string folder = "own/lib/profvet/" + other;
  for (const std::string library : {"runtime", "fdr"}) {
    const std::string ask = absl::StrCat("own/bin/profvet flags ", library,
                                         " --compiler 'clang-22 --target=", other, "-linux-gnu'");
    const Outcome refusal = Run("rm -rf own/lib; " + ask);
    EXPECT_EQ(refusal.status, 2);
    EXPECT_TRUE(absl::StrContains(refusal.err, "release of profvet for " + other)) << refusal;
    Must(absl::StrCat("mkdir -p ", folder, "; touch ", folder,
                      "/libprofvet_{rt_v10,rt_pages,fdr}.a"));
    EXPECT_TRUE(absl::StrContains(Must(ask), folder + "/libprofvet_"));
  }
}

TEST_F(LinkTest, RustDoctestsLinkAndCount) {
  folder_.Write("Cargo.toml", "[package]\nname='d'\nversion='0.1.0'\nedition='2021'\n");
  folder_.Write("src/lib.rs", "/// ```\n/// d::work();\n/// ```\n#[no_mangle] pub fn work() {}\n");
  const std::string script = R"sh(
    export RUSTFLAGS="-Cinstrument-coverage $(profvet flags runtime --compiler rustc)"
    export LLVM_PROFILE_FILE=$PWD/%m.profraw PROFVET_LOG=$PWD/log
    )sh";
  Must(script + "cargo test -q --offline --doc");
  Must(script +
       "rm -f log *.profraw; RUSTDOCFLAGS=-Cinstrument-coverage cargo test -q --offline --doc; "
       "test -s log");
  EXPECT_EQ(Calls(), "1");
}

TEST_F(LinkTest, LinksWithMusl) { Must("$SOURCE/tests/toolchain/runtime/other-libc musl"); }

TEST_F(LinkTest, CMakeTargetsWorkFromAnInstalledPackage) {
  Must(R"sh(
    mkdir -p prefix/lib/cmake/profvet
    cp $SOURCE/cmake/profvet-{config,runtimes}.cmake $BUILD/profvet-{config-version,runtime-targets}.cmake prefix/lib/cmake/profvet
    ln -s $BUILD/lib/profvet prefix/lib; ln -s $SOURCE/include prefix
    cmake -G Ninja -S $SOURCE/tests/toolchain/install/instrumented -B build -DCMAKE_PREFIX_PATH=$PWD/prefix \
      -DCMAKE_C_COMPILER=clang-16 -DCMAKE_CXX_COMPILER=clang++-16
    cmake --build build
    LLVM_PROFILE_FILE=a%c.profraw build/counted
    XRAY_OPTIONS='xray_mode=profvet-fdr patch_premain=true' build/traced
    ls xray-log.traced.*)sh");
  EXPECT_EQ(AllCounts()["Work#0"], 7);
}

}  // namespace
}  // namespace profvet

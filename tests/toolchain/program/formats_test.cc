// Each object format, made by clang and lld, against llvm-cov. These programs cannot run here, but
// the profile of a Linux build of the same source matches them.

#include <gmock/gmock.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "program/libraries.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::program {
namespace {

using testing::HasSubstr;

// `compile TARGET [FLAG...]` makes a.o, a_name_that_is_too_long_for_a_header.o and runtime.o.
constexpr char kFormatsPrelude[] = R"(
flags='-fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc'
b=a_name_that_is_too_long_for_a_header
compile() { clang-22 -c -target "$@" $flags a.c $b.c; clang-22 -c -target "$@" runtime.c; }
link_mach_o() { ld64.lld-22 -arch $1 -platform_version $2 11.0 11.0 a.o $b.o runtime.o -o $1; }
link_pe() {
  lld-link-22 /entry:main /subsystem:console /nodefaultlib /opt:noref /out:it a.o $b.o runtime.o $*
}
)";

class FormatsTest : public testing::Test {
 protected:
  void SetUp() override {
    space_.Write("a.c", R"(int pick(int, int);
static int unused(int x) { return x ? 1 : 2; }
int main(void) {
  int sum = 0;
  for (int i = 0; i < 5; ++i) sum += pick(i, 3);
  return sum < 0;
}
)");
    space_.Write("a_name_that_is_too_long_for_a_header.c",
                 "int pick(int a, int b) {\n  if (a > 1 && a < b) return 1;\n  return 0;\n}\n");
    // Windows' runtime marks the ends of the sections like this.
    space_.Write("runtime.c", R"(int __llvm_profile_runtime;
#ifdef _WIN32
void __main(void) {}
#define MARK(type, name) \
  __attribute__((used, section("." #name "$A"))) type name##_start = {0}; \
  __attribute__((used, section("." #name "$Z"))) type name##_end = {0};
typedef struct { long long words[sizeof(void*) == 8 ? 8 : 6]; } Record;
MARK(const char, lprfn) MARK(char, lprfc) MARK(char, lprfb) MARK(Record, lprfd)
#endif
)");
    Shell("clang-22 $flags a.c $b.c -o native; ./native; llvm-profdata-22 merge *.profraw -o p");
  }

  std::string Shell(const std::string& script) { return space_.Must(kFormatsPrelude + script); }

  std::string Lcov(const std::string& tool, const std::string& arguments) {
    return Shell(absl::StrCat(tool, " export -format=lcov -instr-profile=p ", arguments));
  }

  // `same_as` is what to give llvm-cov, if it cannot read the file itself.
  void ExpectCoverage(const std::string& arguments, const std::string& same_as = "") {
    const std::string expected = Lcov("llvm-cov-22", same_as.empty() ? arguments : same_as);
    EXPECT_THAT(expected, HasSubstr("FNDA:5,pick"));
    EXPECT_EQ(Lcov("profvet cov", arguments), expected) << arguments;
  }

  // The number of counters of each function, sorted.
  std::vector<uint32_t> CounterCounts(const std::string& name) {
    std::vector<uint32_t> counts;
    for (const Module& module : Must(LoadModules({space_.Path(name)}))) {
      const auto functions = module.Functions();
      EXPECT_TRUE(functions) << module.path;
      for (const auto& it : functions.value_or(std::vector<FunctionRecord>())) {
        counts.push_back(it.num_counters);
      }
    }
    std::ranges::sort(counts);
    return counts;
  }

  void ExpectWhole(const std::string& name, const std::string& same_as = "") {
    ExpectCoverage(name, same_as);
    EXPECT_EQ(CounterCounts(name), CounterCounts("native")) << name;
  }

  Workspace space_;
};

TEST_F(FormatsTest, ElfOfEitherWidthAndByteOrder) {
  for (const std::string target : {"i386-linux-gnu", "powerpc64-linux-gnu"}) {
    Shell("compile " + target + "; ld.lld-22 -e main a.o $b.o runtime.o -o it");
    ExpectWhole("it");
    ExpectCoverage("a.o -object $b.o");
  }
}

TEST_F(FormatsTest, MachO) {
  Shell(R"(compile arm64_32-apple-watchos7; link_mach_o arm64_32 watchos
           for arch in x86_64 arm64; do
             compile $arch-apple-macos11; link_mach_o $arch macos
             llvm-ar-22 --format=darwin rc $arch.a a.o $b.o
           done
           llvm-lipo-22 -create x86_64 arm64 -output both
           llvm-lipo-22 -create x86_64.a arm64.a -fat64 -output both.a)");
  for (const char* name : {"arm64_32", "x86_64", "arm64", "arm64.a"}) ExpectWhole(name);
  ExpectCoverage("both -arch=arm64");
  ExpectCoverage("both.a -arch=x86_64", "x86_64.a");
  EXPECT_THAT(space_.Run("profvet cov report -instr-profile=p both").err,
              HasSubstr("holds code for arm64 and x86_64"));
  EXPECT_EQ(Must(LoadModules({space_.Path("both"), space_.Path("both.a")})).size(), 6);
  const auto file = Must(OpenObject(space_.Path("arm64")));
  const Symbol* main = Must(file->FindSymbol("main"));
  ASSERT_NE(main, nullptr);
  EXPECT_TRUE(main->function);
  EXPECT_EQ(main->address, std::stoull(Shell("llvm-nm-22 arm64 | grep ' _main$'"), nullptr, 16));
}

TEST_F(FormatsTest, Coff) {
  for (const std::string target : {"i686-windows-msvc", "x86_64-windows-gnu"}) {
    Shell("compile " + target + "; link_pe; rm -f it.lib; llvm-lib-22 /out:it.lib a.o $b.o");
    ExpectWhole("it");
    ExpectWhole("it.lib");
    EXPECT_NE(Must(Must(OpenObject(space_.Path("a.o")))->FindSymbol("main")), nullptr);
  }
  Shell("objcopy -I pe-x86-64 -O pe-bigobj-x86-64 $b.o big.o");
  ASSERT_EQ(space_.Read("big.o").substr(0, 4), std::string("\0\0\xff\xff", 4));
  ExpectCoverage("big.o");
  EXPECT_NE(Must(Must(OpenObject(space_.Path("big.o")))->FindSymbol("pick")), nullptr);

  // Microsoft's compiler has the runtime ask for this.
  Shell("link_pe /merge:.lprfd=.data /merge:.lprfb=.data");
  ExpectCoverage("it");
}

TEST_F(FormatsTest, Wasm) {
  Shell(R"(compile wasm32-wasip1; llvm-ar-22 rc it.a a.o $b.o
           wasm-ld-22 --no-entry --export-all a.o $b.o runtime.o -o it
           wasm-ld-22 --no-entry --export-all a.o $b.o runtime.o -o stripped --strip-all \
             --keep-section=__llvm_covfun --keep-section=__llvm_covmap)");
  ExpectCoverage("it");
  ExpectCoverage("it.a", "it");
  EXPECT_EQ(CounterCounts("it").size(), 2);
  EXPECT_THAT(Complaint(OpenObject(space_.Path("stripped"))), HasSubstr("names of its functions"));
}

TEST_F(FormatsTest, Archives) {
  Shell(R"(compile x86_64-linux-gnu; echo text >notes; mkdir sub
           ar rc gnu.a a.o notes $b.o runtime.o; ar rcT sub/thin.a a.o $b.o
           llvm-ar-22 --format=bsd rc bsd.a a.o $b.o; ar rc nested.a gnu.a
           clang-22 -c -flto $flags a.c -o lto.o; llvm-ar-22 rc lto.a lto.o)");
  for (const char* name : {"gnu.a", "bsd.a", "sub/thin.a"}) ExpectWhole(name, "bsd.a");
  const auto complaint = [&](const std::string& name) {
    return Complaint(LoadModules({space_.Path(name)}));
  };
  EXPECT_THAT(complaint("lto.a"), HasSubstr("lto.a(lto.o): is LLVM bitcode"));
  EXPECT_THAT(complaint("nested.a"), HasSubstr("gnu.a holds further objects"));
  Shell("rm a.o; truncate -s -100 gnu.a");
  EXPECT_THAT(complaint("sub/thin.a"), HasSubstr("its member ../a.o is missing"));
  EXPECT_THAT(complaint("gnu.a"), HasSubstr("ends before the end of the member runtime.o"));
}

TEST_F(FormatsTest, CheckTellsAChangedFunctionInEachFormat) {
  const std::string build = R"(
      compile x86_64-linux-gnu; rm -f it.a; ar rc it.a $b.o
      compile arm64-apple-macos11; link_mach_o arm64 macos
      compile x86_64-windows-msvc; link_pe
      compile wasm32-wasip1; wasm-ld-22 --no-entry --export-all a.o $b.o runtime.o -o wasm
  )";
  const auto check = [&](const std::string& name) {
    return space_.Run("profvet check p --binary " + name);
  };
  Shell(build);
  for (const char* name : {"it.a", "arm64", "it", "wasm"}) {
    EXPECT_EQ(check(name).status, 0) << name << check(name);
  }
  Shell("sed -i 's/return 0/while (a) --a; &/' $b.c" + build);
  for (const char* name : {"it.a", "arm64", "it", "wasm"}) {
    const Outcome outcome = check(name);
    EXPECT_EQ(outcome.status, 1) << name << outcome;
    EXPECT_THAT(outcome.out, HasSubstr("pick")) << name;
  }
}

}  // namespace
}  // namespace profvet::program

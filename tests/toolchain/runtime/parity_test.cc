// The same objects, linked with each runtime, give the same profile and can share a pool.

#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "instr/io/read.h"
#include "tests/support/llvm_releases.h"
#include "tests/support/results.h"
#include "tests/toolchain/runtime/harness.h"

namespace profvet {
namespace {

struct Mode {
  std::string name;
  std::vector<int> releases;
  std::string flags;
  std::string evidence;     // In the text profile, if the mode had its effect.
  std::string merge_flags;  // One that ends in "=" takes the program.
  bool shares_pool = true;
};

const std::string kIr = "-O1 -fprofile-generate ";
const std::string kCoverage = "-fprofile-instr-generate -fcoverage-mapping ";
const std::string kCorrelated = kIr + "-g -mllvm -disable-vp -mllvm ";

const Mode kModes[] = {
    {"Coverage", LlvmReleases(), kCoverage, "\n500\n"},
    {"Values", LlvmReleases(), kIr, "IPVK_MemOPSize"},
    {"DynamicValues", {22}, kIr + "-mllvm -vp-static-alloc=false", "IPVK_MemOPSize"},
    {"Bitmaps", {19, 22}, kCoverage + "-fcoverage-mcdc", "Bitmap Byte Values"},
    {"OneByte", {22}, kIr + "-mllvm -pgo-block-coverage", ":single_byte_coverage"},
    {"OldOneByte", {16}, kIr + "-mllvm -pgo-function-entry-coverage", "work", "", false},
    {"Temporal", {19}, kIr + "-mllvm -pgo-temporal-instrumentation", "main,work", "", false},
    {"TemporalOneByte",
     {22},
     kIr + "-mllvm -pgo-temporal-instrumentation -mllvm -pgo-block-coverage",
     "main,work",
     "",
     false},
    {"Vtables",
     {19, 22},
     kIr + "-fno-rtti -mllvm -enable-vtable-value-profiling",
     "_ZTV6Square:400",
     "--keep-vtable-symbols"},
    {"OldDebugInfo",
     {14},
     kCorrelated + "-debug-info-correlate",
     "\n500\n",
     "--debug-info=",
     false},
    {"DebugInfo", {22}, kCorrelated + "-profile-correlate=debug-info", "\n500\n", "--debug-info="},
    {"Binary",
     {19, 22},
     kCoverage + "-mllvm -profile-correlate=binary",
     "\n500\n",
     "--binary-file="},
};

struct ParityCase {
  const Mode* mode;
  int llvm;
};

std::vector<ParityCase> ParityCases() {
  std::vector<ParityCase> cases;
  for (const Mode& mode : kModes) {
    for (const int llvm : mode.releases) cases.push_back({&mode, llvm});
  }
  return cases;
}

class ParityTest : public RuntimeTest, public testing::WithParamInterface<ParityCase> {
 protected:
  // As the release's own tool reads the files.
  std::string AsText(const std::string& program, const std::string& files) const {
    const std::string& flags = GetParam().mode->merge_flags;
    return Must(absl::StrCat("$PROFDATA merge --text -o - ", flags,
                             flags.ends_with('=') ? program : "", " ", files));
  }
};

TEST_P(ParityTest, SameProfileAndSharedPool) {
  const Mode& mode = *GetParam().mode;
  llvm_ = GetParam().llvm;
  const Outcome built =
      Run(absl::StrCat("$CC ", mode.flags, " -fPIE -c -o app.o $PROGRAMS/",
                       mode.name == "Vtables" ? "virtual_calls.cxx" : "parity.c", R"(
      $CC -pie -fprofile-instr-generate app.o -o stock
      $CC -pie -fprofile-instr-generate app.o -o ours $RUNTIME
      LLVM_PROFILE_FILE=stock.raw ./stock
      LLVM_PROFILE_FILE=ours.raw ./ours
      export LLVM_PROFILE_FILE=%m.profraw
      ./ours; ./stock; ./ours)"));
  ASSERT_EQ(built.status, 0) << built;
  const std::string text = AsText("ours", "ours.raw");
  EXPECT_EQ(text, AsText("stock", "stock.raw"));
  EXPECT_TRUE(absl::StrContains(text, mode.evidence)) << text;
  if (!mode.shares_pool) return;

  EXPECT_EQ(built.err, "");
  ASSERT_EQ(Profiles().size(), 1);
  if (mode.merge_flags.ends_with('=')) {
    EXPECT_TRUE(absl::StrContains(AsText("ours", "*.profraw"), "\n1500\n"));
    return;
  }
  const CountTable once = CountersOnly(CountsIn("stock.raw"));
  EXPECT_EQ(CountersOnly(AllCounts()),
            mode.name == "OneByte" ? once : Plus(Plus(once, once), once));
}

INSTANTIATE_TEST_SUITE_P(Clang, ParityTest, testing::ValuesIn(ParityCases()), [](const auto& it) {
  return absl::StrCat(it.param.mode->name, it.param.llvm);
});

TEST_F(RuntimeTest, RustGivesTheSameProfile) {
  folder_.Write("main.rs", R"(
    #[inline(never)] fn work(i: u64) -> u64 { if i % 3 == 0 { i } else { 1 } }
    fn main() { std::hint::black_box((0..100).map(std::hint::black_box(work as fn(u64) -> u64)).sum::<u64>()); })");
  for (const std::string mode : {"-Cinstrument-coverage", "-Cprofile-generate"}) {
    Must("mode=" + mode + R"(
      rustc $mode main.rs -o stock
      rustc $mode $(profvet flags runtime --compiler rustc) main.rs -o ours
      readelf -SW ours | grep .profvet_runtime
      LLVM_PROFILE_FILE=stock.raw ./stock
      LLVM_PROFILE_FILE=ours.raw ./ours
      $PROFDATA show ours.raw)");
    EXPECT_GE(CountsIn("ours.raw").size(), 3);
    EXPECT_EQ(CountsIn("ours.raw"), CountsIn("stock.raw")) << mode;
  }
}

TEST_F(RuntimeTest, CargoProgramKeepsADependencysCountsThroughAnAbort) {
  folder_.Write("Cargo.toml",
                "[package]\nname='app'\nversion='0.1.0'\nedition='2021'\n"
                "[dependencies]\ndep={path='dep'}\n");
  folder_.Write("dep/Cargo.toml", "[package]\nname='dep'\nversion='0.1.0'\nedition='2021'\n");
  folder_.Write("dep/src/lib.rs", "#[no_mangle] pub fn work() {}");
  folder_.Write("src/main.rs", "fn main() { for _ in 0..7 { dep::work() } std::process::abort() }");
  Must(
      "RUSTFLAGS=\"-Cinstrument-coverage $(profvet flags runtime --compiler rustc)\" "
      "cargo build -q --offline --target-dir target");
  EXPECT_EQ(Run("ulimit -c 0; LLVM_PROFILE_FILE=a%c.profraw target/debug/app").status,
            128 + SIGABRT);
  EXPECT_EQ(Calls(), "7");
}

TEST_F(RuntimeTest, BuildIdIsInTheProfileAndItsName) {
  // The ID is not in the first note segment, and its length needs padding.
  Build("int main(void) { run(1); }", "-fcf-protection -Wl,--build-id=0x0123456789");
  Must("LLVM_PROFILE_FILE=%b.profraw ./app");
  EXPECT_EQ(profvet::Must(instr::ReadProfileFile(folder_.Path("0123456789.profraw"))).binary_ids,
            std::vector<std::string>{"\x01\x23\x45\x67\x89"});
  Must("$PROFDATA show --binary-ids *.profraw | grep -x 0123456789");
}

}  // namespace
}  // namespace profvet

// Every command on the odd but healthy profiles that real compilers and linkers write.

#include <gmock/gmock.h>

#include "tests/support/peer_profiles.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

class RealProducersTest : public ::testing::Test {
 protected:
  void SetUp() override {
    // The two copies of `hook` have different bodies, and the second has more counters.
    space_.Write("main.c", R"(
      int work(int);
      __attribute__((weak)) int hook(int x) { return x ? 1 : 2; }
      __attribute__((weak)) int same(int x) { return x > 1 && x < 5 ? 1 : 2; }
      int main(void) { for (int i = 0; i < 10; ++i) work(i); return same(0) - 2; })");
    space_.Write("lib.c", R"(
      __attribute__((weak)) int hook(int x) { return x > 3 ? 1 : x > 2 ? 2 : x > 1 ? 3 : 4; }
      __attribute__((weak)) int same(int x) { return x > 1 && x < 5 ? 1 : 2; }
      int work(int x) { return hook(x) + same(x); })");
    // Takes an LLVM release, a raw profile and one of its functions.
    space_.Write("verify", R"sh(set -e
      llvm-profdata-$1 merge "$2" -o theirs
      profvet check --fail-on=warning "$2"
      profvet merge "$2" -o merged
      profvet merge --salvage --max-loss=0 "$2" -o kept
      profvet salvage "$2" -o salvaged
      for ours in merged kept salvaged "$2"; do profvet diff theirs "$ours"; done
      profvet show "$2" > /dev/null
      profvet blame --function "$3" "$2" > /dev/null
      profvet explain --all "$2" > map
      if grep '!!' map; then exit 1; fi
      profvet reduce "$2" -o small -- sh -c "! profvet blame --function '$3' {}"
      llvm-profdata-$1 show small)sh");
  }

  Workspace space_;
};

TEST_F(RealProducersTest, Clang13LibraryWithAnUnpaddedBuildId) {
  space_.Must(R"(clang-13 -fprofile-instr-generate -shared -fPIC -Wl,--build-id lib.c -o lib.so
      clang-13 -fprofile-instr-generate main.c ./lib.so -o main
      LLVM_PROFILE_FILE=both ./main
      LLVM_PROFILE_FILE=runs/%m.profraw ./main
      bash verify 13 both work >&2
      profvet check --fail-on=warning --binary main both runs >&2
      profvet show --binary-ids both | grep $(readelf -n lib.so | sed -n 's/.*Build ID: //p'))");
}

TEST_F(RealProducersTest, WeakFunctionsWithEveryKindOfCounter) {
  for (const char* mode :
       {"-fprofile-instr-generate",
        "-fprofile-generate -mllvm -pgo-block-coverage -mllvm -pgo-temporal-instrumentation"}) {
    SCOPED_TRACE(mode);
    space_.Must(std::string("clang-22 ") + mode + R"( main.c lib.c -o main
        rm -f one; LLVM_PROFILE_FILE=one ./main
        bash verify 22 one work >&2)");
  }
}

TEST_F(RealProducersTest, AProfileFromWindows) {
  if (!HasPeerProfiles()) GTEST_SKIP() << kNoPeerProfiles;
  space_.Must(
      "bash verify 14 $SOURCE/../shared/peer-profiles/llvm-14/win_run_coverage.profraw "
      "run_coverage::main >&2");
}

}  // namespace
}  // namespace profvet

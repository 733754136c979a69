#include "fuzz/faults/faults.h"

#include <gtest/gtest.h>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "base/md5.h"
#include "tests/support/workspace.h"

namespace profvet::fuzz {
namespace {

// Enough functions for every section to span several pages.
std::string LargeProgram() {
  std::string source =
      "volatile int sink; void leaf(void) {} void (*volatile call)(void) = leaf;\n";
  std::string calls;
  for (int i = 0; i < 450; ++i) {
    const std::string name = absl::StrFormat("f%x%x", Md5Hash(source), Md5Hash(calls));
    absl::StrAppendFormat(
        &source,
        "void %s(int n) { for (int i = 0; i < n + %d; ++i) if (i %% 3) call(); else ++sink; }\n",
        name, i % 7);
    absl::StrAppendFormat(&calls, "%s(count);", name);
  }
  return source + "int main(int count, char** words) {" + calls + "}";
}

TEST(FaultsTest, EveryStructuralFaultIsDetectedAndNoCountIsInvented) {
  const Workspace space;
  space.Write("large.c", LargeProgram());
  space.Must(
      R"(clang-22 -fprofile-generate -mllvm -disable-preinline large.c -Wl,--build-id -o large
      LLVM_PROFILE_FILE=one ./large; LLVM_PROFILE_FILE=two ./large a b c
      llvm-profdata-22 merge one two -o merged)");
  const Specimens specimens{space.Read("one"), space.Read("two"), space.Read("merged")};
  FaultTrial trial(specimens);
  ASSERT_GE(Faults().size(), 15U);
  for (const Fault& fault : Faults()) {
    for (uint64_t seed = 0; seed < 12 && fault.kind != Fault::kPlausible; ++seed) {
      SCOPED_TRACE(testing::Message() << fault.name << ", seed " << seed);
      Random random(seed);
      const Verdict verdict = trial.Judge(fault, fault.inject(specimens, random));
      EXPECT_TRUE(verdict.detected);
      // The summary tells that a counter changed, but not which.
      EXPECT_TRUE(!verdict.recovery.wrong || fault.name == "Indexed: bit flip in a counter");
      if (absl::StartsWith(fault.name, "Bit flip") || absl::EndsWith(fault.name, "value data") ||
          fault.name == "Cut in the names") {
        EXPECT_DOUBLE_EQ(verdict.recovery.share, 1);
      }
      if (fault.kind == Fault::kStrayStore) {
        EXPECT_TRUE(verdict.located);
        EXPECT_GT(verdict.recovery.share, 0.99);
      }
    }
  }
}

}  // namespace
}  // namespace profvet::fuzz

#include "tests/support/llvm_releases.h"

#include <gtest/gtest.h>

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace profvet {

std::vector<int> LlvmReleases() { return {PROFVET_OFFERED_LLVM}; }

std::optional<int> NeedsLackingLlvm(absl::string_view commands) {
  for (const int release : std::vector<int>{PROFVET_LACKING_LLVM}) {
    for (const char* tool : {"clang", "clang++", "lld", "llvm-cov", "llvm-nm", "llvm-objcopy",
                             "llvm-profdata", "llvm-profgen", "llvm-xray"}) {
      if (absl::StrContains(commands, absl::StrCat(tool, "-", release))) return release;
    }
  }
  return std::nullopt;
}

void SkipIfLlvmIsLacking(absl::string_view commands) {
  const std::optional<int> release = NeedsLackingLlvm(commands);
  if (!release) return;
  const std::string reason = absl::StrCat("this system does not offer LLVM ", *release);
  [&] { GTEST_SKIP() << reason; }();
  // GoogleTest takes this exception to mean that the outcome has been recorded.
  throw testing::AssertionException(
      testing::TestPartResult(testing::TestPartResult::kSkip, __FILE__, __LINE__, reason.c_str()));
}

}  // namespace profvet

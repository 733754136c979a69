// The releases of LLVM that this system can have, as scripts/llvm-releases tells them. Debian 12
// lacks none, so nothing is skipped there, and a tool that is not installed fails its test.

#ifndef PROFVET_TESTS_SUPPORT_LLVM_RELEASES_H_
#define PROFVET_TESTS_SUPPORT_LLVM_RELEASES_H_

#include <optional>
#include <vector>

#include "absl/strings/string_view.h"

namespace profvet {

// Oldest first.
std::vector<int> LlvmReleases();

// The release, if `commands` name a tool such as clang-14 of one that this system does not offer.
std::optional<int> NeedsLackingLlvm(absl::string_view commands);

// In that case, ends the running test as skipped. What it has failed so far still counts.
void SkipIfLlvmIsLacking(absl::string_view commands);

}  // namespace profvet

#endif  // PROFVET_TESTS_SUPPORT_LLVM_RELEASES_H_

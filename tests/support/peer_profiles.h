// LLVM's own test inputs are not ours to ship. They are compared if a copy lies beside the
// checkout.

#ifndef PROFVET_TESTS_SUPPORT_PEER_PROFILES_H_
#define PROFVET_TESTS_SUPPORT_PEER_PROFILES_H_

#include <filesystem>

#include "tests/support/workspace.h"

namespace profvet {

inline bool HasPeerProfiles() {
  return std::filesystem::exists(SourceRoot() + "/../shared/peer-profiles");
}

inline constexpr char kNoPeerProfiles[] =
    "no copy of LLVM's test inputs lies beside the checkout, in ../shared/peer-profiles";

}  // namespace profvet

#endif  // PROFVET_TESTS_SUPPORT_PEER_PROFILES_H_

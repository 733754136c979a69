// The executable or shared object that this copy of the runtime is linked into.

#ifndef PROFVET_RUNTIME_SELF_H_
#define PROFVET_RUNTIME_SELF_H_

#include "runtime/core/value_sites.h"

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-dynamic-static-initializers)
extern "C" {
[[gnu::visibility("hidden")]] extern const uint32_t profvet_raw_version;
[[gnu::visibility("hidden")]] extern uint64_t __llvm_profile_raw_version;
[[gnu::visibility("hidden")]] extern char __llvm_profile_filename[];
// Defined if the compiler adds them to each address in the counters and the bitmap.
[[gnu::weak, gnu::visibility("hidden")]] extern intptr_t __llvm_profile_counter_bias;
[[gnu::weak, gnu::visibility("hidden")]] extern intptr_t __llvm_profile_bitmap_bias;
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-dynamic-static-initializers)

namespace profvet::runtime {

struct Self {
  Module module;
  Region value_nodes;
  View build_id;
  uint64_t signature = 0;  // For %m.
  bool version_matches = false;
  bool is_executable = false;
  bool has_own_pages = false;  // Nothing else shares a page with the counters or the bitmap.
  bool is_relocatable = false;
  bool bitmap_is_relocatable = false;

  bool has_profile() const { return version_matches && !module.counters.empty(); }
};

// Safe to call before any constructor has run.
const Self& ThisModule();
inline const Module& OwnModule() { return ThisModule().module; }

[[gnu::visibility("hidden")]] extern ValueStore value_store;

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_SELF_H_

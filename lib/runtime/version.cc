// All that differs between the archives.

#include <stdint.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

extern const uint32_t profvet_raw_version = PROFVET_RAW_VERSION;

// The compiler defines these where it has something to say.
[[gnu::weak]] uint64_t __llvm_profile_raw_version = PROFVET_RAW_VERSION;
[[gnu::weak]] char __llvm_profile_filename[1] = "";
}
// NOLINTEND(bugprone-reserved-identifier)

// This process's capabilities, of those numbered below 32.

#ifndef PROFVET_FUZZ_HARNESS_CAPABILITIES_H_
#define PROFVET_FUZZ_HARNESS_CAPABILITIES_H_

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <initializer_list>

namespace profvet::fuzz {

struct OwnCapabilities {
  OwnCapabilities() { syscall(SYS_capget, &header, sets); }

  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3};
  __user_cap_data_struct sets[2]{};
};

inline bool HasCapability(int capability) {
  return (OwnCapabilities().sets[0].effective >> capability & 1) != 0;
}

// For this process, and for all that it starts. Does nothing unless it can do both.
inline void DropCapability(int capability) {
  if (prctl(PR_CAPBSET_DROP, capability) != 0) return;
  OwnCapabilities own;
  for (uint32_t* set : {&own.sets->effective, &own.sets->permitted, &own.sets->inheritable}) {
    *set &= ~(1U << capability);
  }
  syscall(SYS_capset, &own.header, own.sets);
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_HARNESS_CAPABILITIES_H_

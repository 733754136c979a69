// Namespaces in which a child may mount and chroot, whoever runs the fuzzer. ClusterFuzzLite leaves
// out a target that includes this.

#ifndef PROFVET_FUZZ_HARNESS_NAMESPACES_H_
#define PROFVET_FUZZ_HARNESS_NAMESPACES_H_

#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "fuzz/campaign/target_folder.h"

namespace profvet::fuzz {

// The process, which must have one thread, then has `id` for its user and its group.
inline void EnterOwnNamespaces(int id) {
  const std::pair<const char*, std::string> settings[] = {
      {"/proc/self/setgroups", "deny"},
      {"/proc/self/uid_map", absl::StrCat(id, " ", geteuid(), " 1")},
      {"/proc/self/gid_map", absl::StrCat(id, " ", getegid(), " 1")}};
  Require(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0, "the system allows user namespaces");
  for (const auto& [path, text] : settings) MustPutFile(path, text);
  Require(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0,
          "the system allows mounts in a user namespace");
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_HARNESS_NAMESPACES_H_

// Making system calls fail, with seccomp filters.

#ifndef PROFVET_FUZZ_HARNESS_REFUSALS_H_
#define PROFVET_FUZZ_HARNESS_REFUSALS_H_

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iterator>

namespace profvet::fuzz {

// The calls that glibc's functions of these names make.
#ifdef SYS_rename
inline constexpr uint32_t kRenameCall = SYS_rename, kPollCall = SYS_poll;
#else
inline constexpr uint32_t kRenameCall = SYS_renameat, kPollCall = SYS_ppoll;
#endif

// From now on, `call` fails in this thread and its children if that argument has all of `bits`.
// An `error` of 0 changes nothing.
inline void Refuse(uint32_t call, uint32_t error, uint32_t argument = 0, uint32_t bits = 0) {
  if (error == 0) return;
  const uint32_t argument_at = offsetof(seccomp_data, args) + sizeof(uint64_t) * argument;
  sock_filter code[] = {{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                        {BPF_JMP | BPF_JEQ | BPF_K, 0, 4, call},
                        {BPF_LD | BPF_W | BPF_ABS, 0, 0, argument_at},
                        {BPF_ALU | BPF_AND | BPF_K, 0, 0, bits},
                        {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, bits},
                        {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | error},
                        {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}};
  const sock_fprog program{std::size(code), code};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    std::abort();
  }
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_HARNESS_REFUSALS_H_

// A seccomp filter may kill the process for any system call that the stock runtime does not make.
// So in a sandbox the runtime keeps to open, close, read, write, lseek, fstat, ftruncate, fcntl,
// mkdir, mmap, munmap, getpid, uname and prctl, and to futex where threads wait for each other.

#ifndef PROFVET_RUNTIME_CORE_SANDBOX_H_
#define PROFVET_RUNTIME_CORE_SANDBOX_H_

namespace profvet::runtime {

// What the last check found. It makes no system call.
bool InSandbox();

// Asks the kernel. Once a sandbox has been found, the answer stays, since filters do.
void CheckForSandbox();

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_SANDBOX_H_

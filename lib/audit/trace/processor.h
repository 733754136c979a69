// All that the tracer needs to know about the processor, which is x86-64 or aarch64.

#ifndef PROFVET_AUDIT_TRACE_PROCESSOR_H_
#define PROFVET_AUDIT_TRACE_PROCESSOR_H_

#include <linux/audit.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstdint>
#include <optional>

#include "audit/trace/tracee.h"
#include "program/object_file.h"

namespace profvet::audit {

struct TracedProcessor {
  program::Processor kind = program::Processor::kOther;  // kOther if nothing can be traced.
  const char* name = "";
  uint32_t seccomp_name = 0;
  uint64_t trap_size = 1;     // In bytes.
  uint64_t trap_advance = 0;  // How far past a breakpoint a thread is when it stops for it.
  int trap_code = 0;          // The si_code of a breakpoint's SIGTRAP.
  // Newer processors have only the calls that replaced these.
  std::optional<uint32_t> open_call, rename_call, fork_call, vfork_call;
};

inline constexpr TracedProcessor kTraced = {
#if defined(__x86_64__)
    .kind = program::Processor::kX86_64,
    .name = "x86-64",
    .seccomp_name = AUDIT_ARCH_X86_64,
    .trap_size = 1,
    .trap_advance = 1,
    .trap_code = SI_KERNEL,
    .open_call = SYS_open,
    .rename_call = SYS_rename,
    .fork_call = SYS_fork,
    .vfork_call = SYS_vfork,
#elif defined(__AARCH64EL__)
    .kind = program::Processor::kAarch64,
    .name = "aarch64",
    .seccomp_name = AUDIT_ARCH_AARCH64,
    .trap_size = 4,
    .trap_advance = 0,
    .trap_code = TRAP_BRKPT,
#endif
};

struct Registers {
  uint64_t instruction = 0;
  uint64_t stack = 0;
  uint64_t frame = 0;
  // At a function's first instruction, its return address. 0 on x86-64, where that is at `stack`.
  uint64_t link = 0;
  uint64_t first_argument = 0;
  uint64_t system_call = 0;
  int64_t result = 0;  // Of that call, once it has returned.
};

// The breakpoint that takes the place of `code`. Both have kTraced.trap_size bytes.
uint32_t TrapFor(uint32_t code);

// For a thread that is kTraced.trap_advance past a hook, and has stopped for a SIGTRAP that
// somebody sent. True if that signal has swallowed the breakpoint's, so that the thread must be
// moved back.
bool SentTrapHidesBreakpoint(const Registers& registers);

// These need the thread to be stopped.
std::optional<Registers> ReadRegisters(Tid tid);
// Moves a thread that has met the breakpoint at `address` back there.
void ReturnToBreakpoint(Tid tid, uint64_t address);
// For a thread that has met the breakpoint at `address`: does the work of the instruction that
// belongs there, and moves the thread past it. `code` is the eight bytes from `address`. False
// unless that is one of the few with which the runtime's functions start.
bool EmulateInstruction(Tid tid, uint64_t address, uint64_t code);
// At a seccomp stop: makes the call fail with ENOSYS.
void RefuseSystemCall(Tid tid);
// At a seccomp stop: changes what the call is given.
void SetFirstArgument(Tid tid, uint64_t value);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_PROCESSOR_H_

#include "audit/trace/processor.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <cerrno>
#include <cstddef>

namespace profvet::audit {

#if defined(__x86_64__)

uint32_t TrapFor(uint32_t /*code*/) { return 0xcc; }

// The other way to be there is to have stepped over a first instruction of one byte, which is a
// push. A function starts with the stack 8 bytes off alignment.
bool SentTrapHidesBreakpoint(const Registers& registers) { return registers.stack % 16 != 0; }

std::optional<Registers> ReadRegisters(Tid tid) {
  user_regs_struct all{};
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &all) != 0) return std::nullopt;
  return Registers{.instruction = all.rip,
                   .stack = all.rsp,
                   .frame = all.rbp,
                   .first_argument = all.rdi,
                   .system_call = all.orig_rax};
}

void ReturnToBreakpoint(Tid tid, uint64_t address) {
  ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, rip), address);
}

void RefuseSystemCall(Tid tid) {
  ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, orig_rax), -1L);
}

#elif defined(__AARCH64EL__)

namespace {

template <typename Set>
bool TransferRegisters(__ptrace_request request, Tid tid, long which, Set& set) {
  iovec bytes{&set, sizeof set};
  return ptrace(request, tid, which, &bytes) == 0;
}

}  // namespace

// BRK, with a hash of `code` in its number. Hook::Matches has only one other instruction to go by,
// and many functions have the same second one. No compiler uses the numbers from 0x6000 to 0x7fff.
uint32_t TrapFor(uint32_t code) { return 0xd4200000 | (0x6000 | (code * 0x9e3779b1) >> 19) << 5; }

// The thread has not moved, so it meets the breakpoint again.
bool SentTrapHidesBreakpoint(const Registers& /*registers*/) { return false; }

std::optional<Registers> ReadRegisters(Tid tid) {
  user_regs_struct all{};
  int call = 0;
  if (!TransferRegisters(PTRACE_GETREGSET, tid, NT_PRSTATUS, all) ||
      !TransferRegisters(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, call)) {
    return std::nullopt;
  }
  return Registers{.instruction = all.pc,
                   .stack = all.sp,
                   .frame = all.regs[29],
                   .link = all.regs[30],
                   .first_argument = all.regs[0],
                   .system_call = static_cast<uint64_t>(call)};
}

void ReturnToBreakpoint(Tid /*tid*/, uint64_t /*address*/) {}

void RefuseSystemCall(Tid tid) {
  int no_call = -1;
  // A skipped call would give back its first argument, which shares a register with the result.
  int64_t first_register = -ENOSYS;
  TransferRegisters(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, no_call);
  TransferRegisters(PTRACE_SETREGSET, tid, NT_PRSTATUS, first_register);
}

#else  // Launch refuses to start.

uint32_t TrapFor(uint32_t) { return 0; }
bool SentTrapHidesBreakpoint(const Registers&) { return false; }
std::optional<Registers> ReadRegisters(Tid) { return std::nullopt; }
void ReturnToBreakpoint(Tid, uint64_t) {}
void RefuseSystemCall(Tid) {}

#endif

}  // namespace profvet::audit

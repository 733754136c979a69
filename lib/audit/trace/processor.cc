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
                   .system_call = all.orig_rax,
                   .result = static_cast<int64_t>(all.rax)};
}

void ReturnToBreakpoint(Tid tid, uint64_t address) {
  ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, rip), address);
}

bool EmulateInstruction(Tid tid, uint64_t address, uint64_t code) {
  user_regs_struct all{};
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &all) != 0) return false;
  const uint8_t first = code;
  if (first == 0x53 || first == 0x55) {  // push %rbx, push %rbp
    all.rsp -= 8;
    if (ptrace(PTRACE_POKEDATA, tid, all.rsp, first == 0x53 ? all.rbx : all.rbp) != 0) return false;
    all.rip = address + 1;
  } else if (first == 0xbf) {  // mov $number, %edi
    all.rdi = static_cast<uint32_t>(code >> 8);
    all.rip = address + 5;
  } else if (static_cast<uint32_t>(code) == 0xfa1e0ff3) {  // endbr64
    all.rip = address + 4;
  } else if ((code & 0xff00000000ffffff) == 0x3d8348) {  // cmpq $0, offset(%rip)
    all.rip = address + 8;
    errno = 0;
    const int64_t value =
        ptrace(PTRACE_PEEKDATA, tid, all.rip + static_cast<int32_t>(code >> 24), nullptr);
    if (errno != 0) return false;
    constexpr uint64_t kParity = 0x4, kZero = 0x40, kSign = 0x80, kAllSix = 0x8d5;
    all.eflags = (all.eflags & ~kAllSix) | (value == 0 ? kZero : 0) | (value < 0 ? kSign : 0) |
                 (__builtin_parity(value & 0xff) == 0 ? kParity : 0);
  } else {
    return false;
  }
  return ptrace(PTRACE_SETREGS, tid, nullptr, &all) == 0;
}

void RefuseSystemCall(Tid tid) {
  ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, orig_rax), -1L);
}

void SetFirstArgument(Tid tid, uint64_t value) {
  ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, rdi), value);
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
                   .system_call = static_cast<uint64_t>(call),
                   .result = static_cast<int64_t>(all.regs[0])};
}

void ReturnToBreakpoint(Tid /*tid*/, uint64_t /*address*/) {}

bool EmulateInstruction(Tid /*tid*/, uint64_t /*address*/, uint64_t /*code*/) { return false; }

void RefuseSystemCall(Tid tid) {
  int no_call = -1;
  // A skipped call would give back its first argument, which shares a register with the result.
  int64_t first_register = -ENOSYS;
  TransferRegisters(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, no_call);
  TransferRegisters(PTRACE_SETREGSET, tid, NT_PRSTATUS, first_register);
}

void SetFirstArgument(Tid tid, uint64_t value) {
  TransferRegisters(PTRACE_SETREGSET, tid, NT_PRSTATUS, value);
}

#else  // Launch refuses to start.

uint32_t TrapFor(uint32_t) { return 0; }
bool SentTrapHidesBreakpoint(const Registers&) { return false; }
std::optional<Registers> ReadRegisters(Tid) { return std::nullopt; }
void ReturnToBreakpoint(Tid, uint64_t) {}
bool EmulateInstruction(Tid, uint64_t, uint64_t) { return false; }
void RefuseSystemCall(Tid) {}
void SetFirstArgument(Tid, uint64_t) {}

#endif

}  // namespace profvet::audit

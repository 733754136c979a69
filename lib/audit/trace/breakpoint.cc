#include "audit/trace/breakpoint.h"

#include <sys/ptrace.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "audit/trace/processor.h"

namespace profvet::audit {
namespace {

// The part of an aligned `word` that a breakpoint at `address` replaces.
uint32_t CodeAt(uint64_t word, uint64_t address) {
  return word >> (address % 8 * 8) & ((uint64_t{1} << (kTraced.trap_size * 8)) - 1);
}

bool ReplaceCode(Tid tid, uint64_t address, const Hook& hook, uint32_t code) {
  const uint64_t aligned = address & ~uint64_t{7};
  if (address % kTraced.trap_size != 0) return false;
  errno = 0;
  uint64_t word = ptrace(PTRACE_PEEKTEXT, tid, aligned, nullptr);
  if (errno != 0 || !hook.Matches(word)) return false;
  memcpy(reinterpret_cast<char*>(&word) + (address - aligned), &code, kTraced.trap_size);
  return ptrace(PTRACE_POKETEXT, tid, aligned, word) == 0;
}

}  // namespace

bool Hook::Matches(uint64_t word) const {
  int breakpoints = 0;
  for (uint64_t i = 0; i < 8; i += kTraced.trap_size) {
    if (CodeAt(word, i) == CodeAt(code, i)) continue;
    if (CodeAt(word, i) != TrapFor(CodeAt(code, i))) return false;
    ++breakpoints;
  }
  return breakpoints <= 2;  // Two short functions can share a word. Any more is padding.
}

bool Plant(Tid tid, uint64_t address, const Hook& hook) {
  return ReplaceCode(tid, address, hook, TrapFor(CodeAt(hook.code, address)));
}

bool Lift(Tid tid, uint64_t address, const Hook& hook) {
  return ReplaceCode(tid, address, hook, CodeAt(hook.code, address));
}

uint64_t HoldSignals(Tid tid) {
  uint64_t mask = 0;
  ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask);
  // If an instruction raises a blocked signal, the kernel removes the program's handler for it.
  uint64_t faults = 0;
  for (const int signal : {SIGTRAP, SIGSEGV, SIGBUS}) faults |= uint64_t{1} << (signal - 1);
  SetSignalMask(tid, ~faults);
  return mask;
}

void SetSignalMask(Tid tid, uint64_t mask) { ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask); }

}  // namespace profvet::audit

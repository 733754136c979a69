#include "audit/trace/breakpoint.h"

#include <sys/ptrace.h>

#include <cerrno>
#include <csignal>

namespace profvet::audit {
namespace {

constexpr uint8_t kTrapInstruction = 0xcc;

uint8_t ByteOf(uint64_t word, uint64_t address) { return word >> (address % 8 * 8); }

bool ReplaceFirstByte(Tid tid, uint64_t address, const Hook& hook, uint8_t byte) {
  const uint64_t aligned = address & ~uint64_t{7};
  errno = 0;
  uint64_t word = ptrace(PTRACE_PEEKTEXT, tid, aligned, nullptr);
  if (errno != 0 || !hook.Matches(word)) return false;
  reinterpret_cast<uint8_t*>(&word)[address - aligned] = byte;
  return ptrace(PTRACE_POKETEXT, tid, aligned, word) == 0;
}

}  // namespace

bool Hook::Matches(uint64_t word) const {
  int breakpoints = 0;
  for (uint64_t i = 0; i < 8; ++i) {
    if (ByteOf(word, i) == ByteOf(code, i)) continue;
    if (ByteOf(word, i) != kTrapInstruction) return false;
    ++breakpoints;
  }
  return breakpoints <= 2;  // Two short functions can share a word. Any more is padding.
}

bool Plant(Tid tid, uint64_t address, const Hook& hook) {
  return ReplaceFirstByte(tid, address, hook, kTrapInstruction);
}

bool Lift(Tid tid, uint64_t address, const Hook& hook) {
  return ReplaceFirstByte(tid, address, hook, ByteOf(hook.code, address));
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

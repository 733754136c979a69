// Looking at a traced thread through ptrace and /proc. The thread can be killed at any moment, so
// every call may fail; then it gives an empty result.

#ifndef PROFVET_AUDIT_TRACE_TRACEE_H_
#define PROFVET_AUDIT_TRACE_TRACEE_H_

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>

#include "base/bytes.h"

namespace profvet::audit {

using Tid = pid_t;

struct SystemCall {
  uint64_t number = 0;
  std::array<uint64_t, 6> arguments{};
  std::optional<int64_t> result;  // Set at the stop on the way out, which has no number.
};

struct Registers {
  uint64_t instruction = 0;
  uint64_t first_argument = 0;
  uint64_t system_call = 0;
};

// Page-aligned, and valid until the next call. Large sections are read often, and a fresh buffer
// would fault in every page each time.
char* ScratchSpace(size_t size);

std::string ProcPath(Tid tid, absl::string_view name);
std::string ReadProcFile(Tid tid, absl::string_view name);
std::string ReadProcLink(Tid tid, absl::string_view name);
// The number after "KEY:" at the start of a line of a /proc file.
std::optional<uint64_t> ReadProcNumber(Tid tid, absl::string_view name, absl::string_view key,
                                       int base = 10);

// The command line, quoted for a shell, and cut short if it is long.
std::string CommandOf(Tid tid);
// As it was when the program started.
std::string EnvironmentValue(Tid tid, absl::string_view variable);
// The absolute path, without links, of `name` as the thread would open it from `directory_fd`.
// The last component need not exist.
std::string ResolvePath(Tid tid, int directory_fd, const std::string& name);

// These need the thread to be stopped.
std::optional<SystemCall> CurrentSystemCall(Tid tid);
std::optional<Registers> ReadRegisters(Tid tid);
void SetInstructionPointer(Tid tid, uint64_t address);
bool WriteCodeByte(Tid tid, uint64_t address, uint8_t byte);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_TRACEE_H_

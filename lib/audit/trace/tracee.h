// Looking at a traced thread through ptrace and /proc. The thread can be killed at any moment, so
// every call may fail; then it gives an empty result.
//
// An empty result must never stand for a shortage in the audit itself, or the ledger would be told
// something false. So that throws std::system_error, and the tracer gives up as for std::bad_alloc.

#ifndef PROFVET_AUDIT_TRACE_TRACEE_H_
#define PROFVET_AUDIT_TRACE_TRACEE_H_

#include <sys/types.h>

#include <array>
#include <csignal>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "os/descriptor.h"

namespace profvet::audit {

using Tid = pid_t;

struct SystemCall {
  uint64_t number = 0;
  std::array<uint64_t, 6> arguments{};
  std::optional<int64_t> result;  // Set at the stop on the way out, which has no number.
};

// Page-aligned, and valid until the next call. Large sections are read often, and a fresh buffer
// would fault in every page each time.
char* ScratchSpace(size_t size);

// Call after a failure, while errno is still set.
void ThrowIfShortage();
// Never waits for a lease or a pipe's writer. Not valid if the file is missing or forbidden.
Descriptor OpenToInspect(const std::string& path, int flags);
// Whether keeping `file` open leaves enough descriptors for the rest of the audit.
bool CanSpare(const Descriptor& file);

// False if /proc is missing, or belongs to another PID namespace and so shows other processes.
bool ProcIsOurs();
std::string ProcPath(Tid tid, absl::string_view name);
std::string ReadProcFile(Tid tid, absl::string_view name);
std::string ReadProcLink(Tid tid, absl::string_view name);
// The number after "KEY:" at the start of a line of a /proc file.
std::optional<uint64_t> ReadProcNumber(Tid tid, absl::string_view name, absl::string_view key,
                                       int base = 10);

// The command line, quoted for a shell, and cut short past `longest` bytes.
std::string CommandOf(Tid tid, size_t longest);
// As it was when the program started.
std::string EnvironmentValue(Tid tid, absl::string_view variable);

// These need the thread to be stopped.
std::optional<SystemCall> CurrentSystemCall(Tid tid);
uint64_t EventMessage(Tid tid);
// The signal behind the stop that waitpid gave as `status`. Nothing if the thread has been killed
// since. It then stops once more as it exits, and resuming it would skip that stop.
std::optional<siginfo_t> SignalOfStop(Tid tid, int status);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_TRACEE_H_

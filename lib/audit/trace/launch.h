// Starting a command under ptrace, with a seccomp filter that stops it only where profiles matter.

#ifndef PROFVET_AUDIT_TRACE_LAUNCH_H_
#define PROFVET_AUDIT_TRACE_LAUNCH_H_

#include <csignal>
#include <string>
#include <vector>

#include "audit/trace/tracee.h"
#include "base/status.h"
#include "os/child.h"

namespace profvet::audit {

// Why the filter stopped a thread: the message of its PTRACE_EVENT_SECCOMP. The numbers are
// unusual ones, because a filter of the program's own can ask for a tracer too.
enum class Stop : uint16_t {
  kExec = 0x9e50,
  kFork,  // Any call that may make a process.
  kThreadExit,
  kOpen,      // With O_CREAT or O_TRUNC.
  kEmptying,  // Another call that may empty a file.
  kRename,
  kRenameAt,
  kDeathSignal,
  kDumpable,
  kChangeUser,
  kChangeGroup,
  kAddFilter,
};

inline bool IsOurs(Stop why) { return why >= Stop::kExec && why <= Stop::kAddFilter; }

// Whether this process may be unable to read a thread's memory once that has made `call`, at which
// it stopped for kDumpable, kChangeUser or kChangeGroup.
bool MayLockOutTracer(Stop why, const SystemCall& call);

// At Stop::kFork: clears CLONE_UNTRACED. Such a child would have the filter and no tracer, so it
// could not even exit. Allocates nothing.
void KeepChildTraced(Tid tid, const SystemCall& call);

// The command is traced from before its exec, and gets `signal_mask`.
Result<Child> Launch(const std::vector<std::string>& command, const sigset_t& signal_mask);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_LAUNCH_H_

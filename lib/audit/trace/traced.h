// What the tracer knows of each process and thread.

#ifndef PROFVET_AUDIT_TRACE_TRACED_H_
#define PROFVET_AUDIT_TRACE_TRACED_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "audit/trace/address_space.h"
#include "audit/trace/write_watch.h"

namespace profvet::audit {

struct TracedProcess {
  bool IsAlone() const { return running.size() <= 1 && unmet.empty(); }

  std::shared_ptr<AddressSpace> space;
  std::set<Tid> running;  // The threads that have not begun to exit.
  Tid creator = 0;        // The thread whose death sends the parent-death signal.
  std::set<Tid> unmet;    // New threads whose first stop is still to come.
  uint64_t death_signal = 0;
  bool last_look_taken = false;
  Tid in_exec = 0;                  // The thread whose latest stop was at an exec.
  bool counts_during_exec = false;  // Other threads have run since the look at an exec.
  bool has_own_filter = false;      // It can answer a call before the audit's filter stops it.
  bool called_exit = false;
  Tid crashed = 0;  // The thread that last got the signal of a crash.
  Stack at_exec, at_end;
};

using TracedProcesses = std::map<Tid, TracedProcess>;

// A thread that runs the first instruction of a hooked function while the breakpoint is lifted.
// The hook fires only afterwards. If a signal handler comes first, the thread returns from that to
// the breakpoint, and so the hook fires once for each call.
struct SingleStep {
  AddressSpace::Breakpoint breakpoint;
  uint64_t address = 0;
  uint64_t argument = 0;
};

struct TracedThread {
  WriteWatch* watch() const { return watches.empty() ? nullptr : watches.back().get(); }

  Tid process = 0;
  SystemCall call;  // The latest that it was seen to make. It has a result once it has returned.
  std::optional<SingleStep> step;
  bool step_was_interrupted = false;
  std::optional<uint64_t> signal_mask;  // Its own, while its signals are held back.
  bool needs_breakpoints = false;
  std::shared_ptr<LoadedImage> writer;     // The module whose write function it has entered.
  std::shared_ptr<LoadedImage> resetting;  // The module whose reset it is in.
  // A signal handler can write in the middle of a write. The innermost is last.
  std::vector<std::unique_ptr<WriteWatch>> watches;

  // These are about the system call that it is in.
  bool may_lock_out = false;
  bool open_seen = false;                      // It went to OnOpen already.
  std::optional<uint64_t> fork_flags;          // As clone takes them.
  std::optional<events::Payload> if_it_works;  // A truncation or a rename.
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_TRACED_H_

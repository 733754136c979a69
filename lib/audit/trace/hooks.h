// What the tracer does when a thread calls a hooked function.

#ifndef PROFVET_AUDIT_TRACE_HOOKS_H_
#define PROFVET_AUDIT_TRACE_HOOKS_H_

#include "audit/trace/traced.h"

namespace profvet::audit {

struct StoppedThread {
  // Moves the thread past the breakpoint at `address`, or begins the step that will. True if the
  // caller is to fire the hook now. Nothing here allocates once the thread has moved.
  bool OnBreakpoint(const AddressSpace::Breakpoint& breakpoint, uint64_t address,
                    uint64_t argument);
  // At any stop during that step. `info` is empty unless the thread stopped for a signal.
  void OnStopInStep(const siginfo_t& info);
  void OnHook(const AddressSpace::Breakpoint& breakpoint, uint64_t argument);

  Tid tid;
  TracedThread& thread;
  TracedProcess& process;
  const EventSink& sink;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_HOOKS_H_

// What the tracer does at the system calls that it stops at, apart from forks, execs and exits.

#ifndef PROFVET_AUDIT_TRACE_SYSTEM_CALLS_H_
#define PROFVET_AUDIT_TRACE_SYSTEM_CALLS_H_

#include <string>

#include "audit/trace/launch.h"
#include "audit/trace/traced.h"
#include "audit/trace/tracer.h"

namespace profvet::audit {

class SystemCalls {
 public:
  SystemCalls(const TraceOptions& options, TracedProcesses& processes, ProfileFiles& files);

  // The filter has stopped the thread at `thread.call`.
  void OnFilter(Tid tid, TracedThread& thread, Stop why);
  // On the way into or out of a call, while the thread's calls are followed.
  void OnCall(Tid tid, TracedThread& thread, const SystemCall& call);
  bool Follows(const TracedThread& thread) const;

  // The file whose turn the thread must wait for, if it has stopped on the way into `call`. That is
  // empty at other stops.
  std::string FileAwaited(Tid tid, const TracedThread& thread, const SystemCall& call) const;
  // The file on which it has a turn until its next stop.
  std::string FileHeld(const TracedThread& thread) const;

 private:
  AddressSpace& SpaceOf(const TracedThread& thread) const;
  void Emit(Tid pid, events::Payload payload) const;
  bool AwaitsHiddenOpen(const TracedThread& thread) const;
  std::string FileToEmpty(Tid tid, const TracedThread& thread, const SystemCall& call) const;
  std::string FileToFlush(const TracedThread& thread) const;
  void OnOpen(Tid tid, TracedThread& thread);
  void OnEmptying(Tid tid, TracedThread& thread, const std::string& path);
  void OnOtherEmptying(Tid tid, const TracedThread& thread);
  // `path` is used if there is no `id`.
  void AbandonMappingsOf(std::optional<FileId> id, const std::string& path);
  void OnRename(Tid tid, TracedThread& thread, std::pair<int, uint64_t> from,
                std::pair<int, uint64_t> to);

  const TraceOptions& options_;
  TracedProcesses& processes_;
  ProfileFiles& files_;
  const Expectation expectation_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_SYSTEM_CALLS_H_

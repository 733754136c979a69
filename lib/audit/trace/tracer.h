// Runs a command under ptrace, and turns what its processes do with their counters into events.

#ifndef PROFVET_AUDIT_TRACE_TRACER_H_
#define PROFVET_AUDIT_TRACE_TRACER_H_

#include <functional>
#include <string>
#include <vector>

#include "audit/ledger/event.h"
#include "audit/trace/image.h"
#include "base/status.h"

namespace profvet::audit {

struct TraceOptions {
  std::vector<std::string> command;
  EventSink sink;
  // Called once, if these processes still run a second after the command has ended.
  std::function<void(const std::vector<Pid>&)> waiting;
  // If it is not empty, each `start` has the value of this variable, and more of its command.
  std::string label_variable;
};

// Returns when every descendant has ended, with the command's status as a shell gives it. The
// calling process must have one thread and no other children. Descendants that are left when a
// signal cuts the wait short are killed once the caller exits.
//
// If the audit runs out of memory or descriptors, the command still runs to its end. Then this
// fails, and the sink may have been interrupted in the middle of an event.
Result<int> Trace(const TraceOptions& options, ImageCache& images);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_TRACER_H_

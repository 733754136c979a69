// Where in instrumented code a stopped thread is.

#ifndef PROFVET_AUDIT_TRACE_CALL_STACK_H_
#define PROFVET_AUDIT_TRACE_CALL_STACK_H_

#include <map>

#include "audit/trace/address_space.h"
#include "program/call_frames.h"

namespace profvet::audit {

// Whether a thread brings the signal upon itself, so that where it is says something of the cause.
bool IsCrash(int signal);

class Unwinder {
 public:
  // Empty if the process has no audited module, or none is found on the stack.
  Stack StackOf(Tid tid, const AddressSpace& space);

 private:
  MappedFileFinder finder_;
  std::map<FoundFile::Version, program::CallFrames> tables_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_CALL_STACK_H_

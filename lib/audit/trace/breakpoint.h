// Breakpoints: planting them, and getting a thread past one.

#ifndef PROFVET_AUDIT_TRACE_BREAKPOINT_H_
#define PROFVET_AUDIT_TRACE_BREAKPOINT_H_

#include <cstdint>

#include "audit/trace/tracee.h"

namespace profvet::audit {

// A function at whose first instruction the tracer stops.
struct Hook {
  enum class Kind : uint8_t {
    kLoader,  // The dynamic linker is about to change the list of libraries, or has done so.
    kExit,
    kClose,  // fclose. Planted only while a write is skipped over.
    kWrite,
    kDump,
    kSetDumped,
    kReset,
    kResetDone,  // What a reset calls last. Planted only during one.
    kSetName,
    kOwnOutput,  // The program takes the writing into its own hands.
  };

  bool IsTemporary() const { return kind == Kind::kClose || kind == Kind::kResetDone; }
  // Whether `word` of a process's memory is `code`, apart from breakpoints.
  bool Matches(uint64_t word) const;

  Kind kind;
  uint64_t address;  // As linked.
  uint64_t code;     // The aligned eight bytes of the file that include `address`.
};

// `address` is the hook's in the stopped thread. Both change nothing, and give false, unless the
// memory there holds the hook's code.
bool Plant(Tid tid, uint64_t address, const Hook& hook);
bool Lift(Tid tid, uint64_t address, const Hook& hook);

// Blocks the signals that can be blocked without harm, so that no handler runs in the middle of
// something short. Gives the mask that the thread must get back.
uint64_t HoldSignals(Tid tid);
void SetSignalMask(Tid tid, uint64_t mask);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_BREAKPOINT_H_

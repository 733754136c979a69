// What XRay's sleds call, and the state that each thread keeps for it.

#ifndef PROFVET_FDR_HANDLERS_H_
#define PROFVET_FDR_HANDLERS_H_

#include <stddef.h>
#include <stdint.h>

#include "fdr/recorder.h"

namespace profvet::fdr {

Recorder& ProcessRecorder();

// Call once, before any event.
void WatchThreadExits();
// For the child of a fork, whose one thread has a new process and thread id.
void ForgetThreadIdentity();

// sleds.cc calls these by their names in assembly.
void HandleFunction(int32_t id, int kind) asm("profvet_fdr_function");
void HandleEntryWithArgument(int32_t id, int kind,
                             uint64_t argument) asm("profvet_fdr_entry_with_argument");
void HandleCustomEvent(void* data, size_t size) asm("profvet_fdr_custom_event");
void HandleTypedEvent(size_t type, const void* data, size_t size) asm("profvet_fdr_typed_event");

}  // namespace profvet::fdr

#endif  // PROFVET_FDR_HANDLERS_H_

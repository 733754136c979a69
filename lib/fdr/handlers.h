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

void HandleFunction(int32_t id, int kind);
void HandleEntryWithArgument(int32_t id, int kind, uint64_t argument);
void HandleCustomEvent(void* data, size_t size);
void HandleTypedEvent(size_t type, const void* data, size_t size);

}  // namespace profvet::fdr

#endif  // PROFVET_FDR_HANDLERS_H_

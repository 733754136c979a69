// The time stamp counter and the CPU number, which work in virtual machines as well.

#ifndef PROFVET_FDR_CLOCK_H_
#define PROFVET_FDR_CLOCK_H_

#include <stdint.h>

#include "fdr/processor.h"

namespace profvet::fdr {

// Measured against the kernel's clock on the first call, which takes 2 ms.
uint64_t TscTicksPerSecond();
// For the log's header.
uint32_t TscFlags();

// Where the kernel keeps the calling thread's CPU number up to date. Reading that is one load,
// whereas RDTSCP costs as much as the rest of an event. Null if libc has not registered rseq.
const volatile uint32_t* CpuNumberWord();

}  // namespace profvet::fdr

#endif  // PROFVET_FDR_CLOCK_H_

/* The public interface of profvet's XRay flight data recorder, for C and C++.
 *
 * Most programs need none of it: the recorder is the XRay mode "profvet-fdr", and is driven by the
 * calls in <xray/xray_log_interface.h> or from the environment. See docs/xray.md. */

#ifndef PROFVET_FDR_H_
#define PROFVET_FDR_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PROFVET_FDR_MODE "profvet-fdr"

/* Why an event was not recorded. */
enum profvet_fdr_drop_reason {
  PROFVET_FDR_NO_BUFFER = 0,   /* Other threads held every buffer. */
  PROFVET_FDR_REENTRY = 1,     /* It came from a signal handler that interrupted the recorder. */
  PROFVET_FDR_UNFIT = 2,       /* Empty, larger than a buffer, or with an id above 28 bits. */
  PROFVET_FDR_THREAD_ENDED = 3 /* It came after the thread's last destructor round. */
};

/* The number of events dropped since the latest initialisation. It stays readable after a flush. */
uint64_t profvet_fdr_dropped(enum profvet_fdr_drop_reason reason);

/* Returns the time in ticks, and stores the CPU number. It is called for every event, on the thread
 * that has the event, and must not be instrumented. */
typedef uint64_t (*profvet_fdr_clock)(uint16_t* cpu); /* NOLINT(modernize-use-using) */

/* Replaces the TSC and the CPU number from the next initialisation on. NULL restores them. */
void profvet_fdr_set_clock(profvet_fdr_clock clock, uint64_t ticks_per_second);

#ifdef __cplusplus
}
#endif

#endif /* PROFVET_FDR_H_ */

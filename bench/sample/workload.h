// Context-sensitive profiles, as from several recordings of one large program.

#ifndef PROFVET_BENCH_SAMPLE_WORKLOAD_H_
#define PROFVET_BENCH_SAMPLE_WORKLOAD_H_

#include "sample/io/profile.h"

namespace profvet::sample {

// The program has a function for every ten of `contexts`, and half as many contexts again, of which
// each recording catches a different choice. Counts have a long tail.
Profile Recording(size_t contexts, uint64_t number);

}  // namespace profvet::sample

#endif  // PROFVET_BENCH_SAMPLE_WORKLOAD_H_

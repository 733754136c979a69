// Spreading independent pieces of work over threads.

#ifndef PROFVET_OS_PARALLEL_H_
#define PROFVET_OS_PARALLEL_H_

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace profvet {

// The number of processors that this process may use, given its affinity and its cgroups' quotas.
unsigned AvailableThreads();

// Calls work(item, worker) once for each item below `items`, handing them out in rising order.
// `worker` is below `threads`, and no two calls run at once with the same one. If threads
// cannot be started, fewer do the work. An exception from `work` ends it, and reaches the caller.
void ParallelFor(size_t items, unsigned threads, absl::FunctionRef<void(size_t, unsigned)> work);

}  // namespace profvet

#endif  // PROFVET_OS_PARALLEL_H_

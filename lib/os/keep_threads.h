// Ending a thread and starting the next takes half a millisecond, most of it in the allocator. A
// short merge would pay that five times.

#ifndef PROFVET_OS_KEEP_THREADS_H_
#define PROFVET_OS_KEEP_THREADS_H_

namespace profvet {

// While one exists, the ParallelFor calls of the thread that made it reuse their helper threads.
// Those sleep between calls, and end with the last KeepThreads of that thread.
class KeepThreads {
 public:
  KeepThreads();
  KeepThreads(const KeepThreads&) = delete;
  ~KeepThreads();
};

}  // namespace profvet

#endif  // PROFVET_OS_KEEP_THREADS_H_

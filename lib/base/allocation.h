// Memory that C libraries fail to get.

#ifndef PROFVET_BASE_ALLOCATION_H_
#define PROFVET_BASE_ALLOCATION_H_

#include <new>

namespace profvet {

// Ends as a failed `new` does, so that a lack of memory takes one path wherever it arises, and
// is never mistaken for a fault of the input.
[[noreturn]] inline void FailAllocation() {
  if (const std::new_handler handler = std::get_new_handler()) handler();
  throw std::bad_alloc();
}

// The result of a C function that returns null only for lack of memory.
template <typename T>
T* Allocated(T* pointer) {
  if (pointer == nullptr) FailAllocation();
  return pointer;
}

}  // namespace profvet

#endif  // PROFVET_BASE_ALLOCATION_H_

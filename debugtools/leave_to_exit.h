// Freeing a large profile block by block takes a tenth of a merge, and the process is about to end.

#ifndef PROFVET_DEBUGTOOLS_LEAVE_TO_EXIT_H_
#define PROFVET_DEBUGTOOLS_LEAVE_TO_EXIT_H_

#include <utility>

namespace profvet {

// Never destroys `value`. Call it once for a type: leak checkers can then still reach the value.
template <typename T>
void LeaveToExit(T value) {
  [[maybe_unused]] static T* volatile kept;
  kept = new T(std::move(value));
}

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_LEAVE_TO_EXIT_H_

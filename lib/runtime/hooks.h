// The functions that instrumented code calls.

#ifndef PROFVET_RUNTIME_HOOKS_H_
#define PROFVET_RUNTIME_HOOKS_H_

namespace profvet::runtime {

// Makes the next function that runs the first of the temporal trace.
void RestartTimestamps();

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_HOOKS_H_

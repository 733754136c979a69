// Has functions of this module called around each fork, in a way that is safe against dlclose.

#ifndef PROFVET_RUNTIME_FORK_HANDLERS_H_
#define PROFVET_RUNTIME_FORK_HANDLERS_H_

namespace profvet::runtime {

// Call it once, at the module's start.
void AddForkHandlers(void (*before)(), void (*in_child)());

// Waits for other threads to leave the handlers. The caller must not have the runtime's lock.
void RemoveForkHandlers();

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_FORK_HANDLERS_H_

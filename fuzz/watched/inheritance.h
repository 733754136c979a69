// What a watcher inherits from its parent, and must hand on to its command.

#ifndef PROFVET_FUZZ_WATCHED_INHERITANCE_H_
#define PROFVET_FUZZ_WATCHED_INHERITANCE_H_

#include <string>

#include "fuzz/harness/random.h"
#include "fuzz/watched/stage.h"

namespace profvet::fuzz {

// Gives this process a random state, and returns that. It may close the standard descriptors.
Inherited InheritAtRandom(Random& random);
std::string DescribeInherited(const Inherited& inherited);
uint64_t BlockedSignals();

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_WATCHED_INHERITANCE_H_

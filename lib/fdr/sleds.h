// The addresses to give XRay for the functions of handlers.h. Where XRay's trampolines save too few
// of the program's registers, they lead to code that saves the rest.

#ifndef PROFVET_FDR_SLEDS_H_
#define PROFVET_FDR_SLEDS_H_

#include "fdr/handlers.h"

namespace profvet::fdr {

struct SledTargets {
  decltype(&HandleFunction) function;
  decltype(&HandleEntryWithArgument) entry_with_argument;
  decltype(&HandleCustomEvent) custom_event;
  decltype(&HandleTypedEvent) typed_event;
};

extern const SledTargets kSledTargets;

}  // namespace profvet::fdr

#endif  // PROFVET_FDR_SLEDS_H_

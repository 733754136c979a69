// Changing the shape of a profile. Where samples with different checksums meet, what is dropped is
// added to `conflicts`.

#ifndef PROFVET_SAMPLE_CONTEXTS_TRANSFORMS_H_
#define PROFVET_SAMPLE_CONTEXTS_TRANSFORMS_H_

#include "sample/io/record_sum.h"

namespace profvet::sample {

// Leaves one record for each function. Contexts are summed; an inlinee becomes a call.
void Flatten(Profile& profile, Conflicts& conflicts);

// Makes each context an inlinee of its caller, or if that has no profile, adds it to its function's
// own. With `copy_to_base` it does both. A profile without contexts stays as it is.
void Nest(Profile& profile, bool copy_to_base, Conflicts& conflicts);

struct ColdContexts {
  uint64_t below = 0;  // A context is cold if its total is below this.
  bool merge = false;  // Cut cold contexts to their last `frames` frames, and add them back.
  bool trim = false;   // Drop them; after merging, those that are still cold and stand alone.
  size_t frames = 1;   // At least 1.
};

void ReduceColdContexts(Profile& profile, const ColdContexts& cold, Conflicts& conflicts);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_CONTEXTS_TRANSFORMS_H_

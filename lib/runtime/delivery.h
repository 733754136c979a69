// Takes counts to their file: opens and locks it, merges or appends, and turns to a file beside it
// when a pool's file cannot be used. Each function needs the runtime's lock.

#ifndef PROFVET_RUNTIME_DELIVERY_H_
#define PROFVET_RUNTIME_DELIVERY_H_

#include <stdio.h>

#include "runtime/core/counts.h"

namespace profvet::runtime {

// With `then_map`, the stored counters become the live ones. Says what went wrong, if anything did.
bool Deliver(const Counts& counts, bool then_map);

// From now on counts go to this file, or by name again if it is null.
void DeliverTo(FILE* file, bool merge);
bool HasFileObject();

// The next write starts a profile of its own, and does not add to the last one.
void ForgetLastProfile();
// The absolute path of the file that the counters are mapped from. Empty if that is not known.
const char* MappedFile();

// Whether counts sent to the present destination would be gone, as with /dev/null.
bool DestinationDiscards();

// A forked child calls this before it turns to another file, to note the one that it shares with
// its family. False if there is none with a name, or counts would be gone there.
bool NoteFamilyFile();
// Says nothing if it fails.
bool DeliverToFamilyFile(const Counts& counts);

// The founder of a family calls this before a fork, to note the folder in which its file lies.
void NoteFamilyFolder();
// Whether a new root or a mount has since hidden that folder from this process.
bool FamilyFolderIsHidden();
// Whether the present destination exists or can be made, and this process may write to it.
bool DestinationIsWritable();

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_DELIVERY_H_

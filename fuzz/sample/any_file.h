// What the parse targets ask of any bytes.

#ifndef PROFVET_FUZZ_SAMPLE_ANY_FILE_H_
#define PROFVET_FUZZ_SAMPLE_ANY_FILE_H_

#include "base/bytes.h"

namespace profvet::fuzz {

// They give a profile or a finding, and check and explain agree on which. A profile survives each
// encoding, and loading a part of it gives that part.
void CheckAnySampleFile(Bytes file);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_SAMPLE_ANY_FILE_H_

// What `explain` promises of its byte map, for every format.

#ifndef PROFVET_FUZZ_HARNESS_BYTE_MAP_H_
#define PROFVET_FUZZ_HARNESS_BYTE_MAP_H_

#include "base/diagnosis.h"

namespace profvet::fuzz {

// Formats in which two parts may claim the same bytes cannot keep these.
struct MapPromises {
  bool in_file_order = false;
  bool nested = false;  // Each field lies inside the section before it.
};

// Calls `make_map` with a sink. The entries must lie in the file, and those of depth 0 must cover
// it without gap or overlap.
void RequireSoundMap(uint64_t file_size, MapPromises also,
                     absl::FunctionRef<void(MapSink)> make_map);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_HARNESS_BYTE_MAP_H_

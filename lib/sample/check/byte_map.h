// What `explain` shows of a sample profile.

#ifndef PROFVET_SAMPLE_CHECK_BYTE_MAP_H_
#define PROFVET_SAMPLE_CHECK_BYTE_MAP_H_

#include <optional>

#include "base/diagnosis.h"
#include "sample/io/names.h"

namespace profvet::sample {

// Depth 0 has the sections, 1 the header's fields, and 2 the records and the tables' entries; 3 has
// the records' fields. With `function`, only its records are mapped. `known` lends names.
void MapBytes(Bytes file, const std::optional<FunctionQuery>& function, int depth,
              const Names& known, MapSink sink, Findings& findings);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_CHECK_BYTE_MAP_H_

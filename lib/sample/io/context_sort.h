// Sorting records by context.

#ifndef PROFVET_SAMPLE_IO_CONTEXT_SORT_H_
#define PROFVET_SAMPLE_IO_CONTEXT_SORT_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "sample/io/profile.h"

namespace profvet::sample {

// The indices of `records`, ordered frame by frame by (rank of the function, site), with a context
// before those that continue it. Equal contexts are ordered by checksum.
std::vector<uint32_t> OrderByContext(const std::vector<Record>& records,
                                     absl::FunctionRef<uint64_t(Guid)> rank);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_CONTEXT_SORT_H_

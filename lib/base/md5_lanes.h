// Hashing many names at once. One MD5 is a chain of dependent steps that leaves most of a processor
// idle, and libmd can do no better. Here each lane of a vector works on a name of its own.

#ifndef PROFVET_BASE_MD5_LANES_H_
#define PROFVET_BASE_MD5_LANES_H_

#include <vector>

#include "absl/types/span.h"
#include "base/bytes.h"

namespace profvet {

// The Md5Hash of each text.
std::vector<uint64_t> Md5Hashes(absl::Span<const Bytes> texts);

}  // namespace profvet

#endif  // PROFVET_BASE_MD5_LANES_H_

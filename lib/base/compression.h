// zlib streams.

#ifndef PROFVET_BASE_COMPRESSION_H_
#define PROFVET_BASE_COMPRESSION_H_

#include <string>

#include "base/bytes.h"
#include "base/status.h"

namespace profvet {

std::string Deflate(Bytes plain);

// Fails unless `packed` inflates to exactly `plain_size` bytes. A size that no stream of this
// length can reach is refused before anything is allocated. `offset` locates the stream in
// messages.
Result<std::string> Inflate(Bytes packed, uint64_t plain_size, uint64_t offset);

}  // namespace profvet

#endif  // PROFVET_BASE_COMPRESSION_H_

// The hash by which LLVM refers to a name.

#ifndef PROFVET_BASE_MD5_H_
#define PROFVET_BASE_MD5_H_

#include "base/bytes.h"

namespace profvet {

// The first 8 bytes of the MD5 digest, read little-endian.
uint64_t Md5Hash(Bytes bytes);

}  // namespace profvet

#endif  // PROFVET_BASE_MD5_H_

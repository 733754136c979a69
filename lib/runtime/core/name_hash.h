// The hash by which a record names its function. lib/base has it too, but from a library that
// users' programs cannot be asked to link.

#ifndef PROFVET_RUNTIME_CORE_NAME_HASH_H_
#define PROFVET_RUNTIME_CORE_NAME_HASH_H_

#include "runtime/core/memory.h"

namespace profvet::runtime {

// The first eight bytes of the name's MD5 digest (RFC 1321).
uint64_t HashName(View name);

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_NAME_HASH_H_

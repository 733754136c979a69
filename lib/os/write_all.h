// Writing to a descriptor.

#ifndef PROFVET_OS_WRITE_ALL_H_
#define PROFVET_OS_WRITE_ALL_H_

#include "base/bytes.h"

namespace profvet {

// Goes on after short writes and signals. On failure, errno says why.
[[nodiscard]] bool WriteAll(int fd, Bytes bytes);

}  // namespace profvet

#endif  // PROFVET_OS_WRITE_ALL_H_

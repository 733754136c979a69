#include "os/write_all.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace profvet {

bool WriteAll(int fd, Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

}  // namespace profvet

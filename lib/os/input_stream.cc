#include "os/input_stream.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <optional>

namespace profvet {

Descriptor OpenForReading(const std::string& path) {
  if (const std::optional<int> named = path == "-" ? STDIN_FILENO : DescriptorNamedBy(path)) {
    const int flags = fcntl(*named, F_GETFL);
    if (flags < 0 || (flags & O_PATH) != 0) {
      errno = EBADF;
      return Descriptor();
    }
    if ((flags & O_ACCMODE) != O_WRONLY || path == "-") {
      return Descriptor(fcntl(*named, F_DUPFD_CLOEXEC, 0));
    }
  }
  // Without O_NONBLOCK, opening a named pipe for the second time would wait for a second writer.
  Descriptor fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  // EWOULDBLOCK means that another process holds a lease on the file, and will soon give it up.
  if (fd.valid() || errno != EWOULDBLOCK) return fd;
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
}

// The poll comes first because a named pipe that has had no writer yet reads as empty.
Result<size_t> ReadSome(int fd, char* into, size_t size, const std::string& path) {
  for (pollfd readable{fd, POLLIN};;) {
    const ssize_t got = poll(&readable, 1, -1) < 0 ? -1 : read(fd, into, size);
    if (got >= 0) return static_cast<size_t>(got);
    if (errno != EINTR && errno != EAGAIN) return ErrnoFinding(path, "read");
  }
}

Result<InputStream> InputStream::Open(const std::string& path) {
  Descriptor fd = OpenForReading(path);
  if (!fd.valid()) return ErrnoFinding(path, "open");
  return InputStream(std::move(fd), path);
}

}  // namespace profvet

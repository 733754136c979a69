// File descriptors, and the findings for system calls that fail.

#ifndef PROFVET_OS_DESCRIPTOR_H_
#define PROFVET_OS_DESCRIPTOR_H_

#include <optional>
#include <string>
#include <utility>

#include "base/finding.h"

namespace profvet {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();  // Leaves errno as it is.

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }

 private:
  int fd_;
};

// N for /dev/fd/N and /proc/self/fd/N, and 0, 1 or 2 for /dev/stdin, /dev/stdout and /dev/stderr.
// It goes by the spelling alone, so it works where /proc is not mounted.
std::optional<int> DescriptorNamedBy(absl::string_view path);

// Whether an errno value says that this process ran short of memory, descriptors or processes.
bool IsShortage(int error);

// A finding for the current errno: "cannot ACTION: REASON". Its rule is `out-of-resources` for a
// shortage, which says nothing about the file, and otherwise `io-error`.
Finding ErrnoFinding(absl::string_view path, absl::string_view action);

Finding FileFinding(const Rule& rule, absl::string_view path, std::string message);

}  // namespace profvet

#endif  // PROFVET_OS_DESCRIPTOR_H_

#include "os/descriptor.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/rules.h"

namespace profvet {

Descriptor::~Descriptor() {
  if (!valid()) return;
  const int error = errno;
  close(fd_);
  errno = error;
}

std::optional<int> DescriptorNamedBy(absl::string_view path) {
  if (path == "/dev/stdin") return STDIN_FILENO;
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  int fd = 0;
  const bool prefixed =
      absl::ConsumePrefix(&path, "/dev/fd/") || absl::ConsumePrefix(&path, "/proc/self/fd/");
  return prefixed && absl::SimpleAtoi(path, &fd) ? std::optional(fd) : std::nullopt;
}

bool IsShortage(int error) {
  return error == EMFILE || error == ENFILE || error == ENOMEM || error == EAGAIN;
}

Finding ErrnoFinding(absl::string_view path, absl::string_view action) {
  const int error = errno;
  return FileFinding(IsShortage(error) ? kOutOfResources : kIoError, path,
                     absl::StrCat("cannot ", action, ": ", std::generic_category().message(error)));
}

Finding FileFinding(const Rule& rule, absl::string_view path, std::string message) {
  Finding finding(rule, std::move(message));
  finding.file = std::string(path);
  return finding;
}

}  // namespace profvet

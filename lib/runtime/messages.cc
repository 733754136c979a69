#include "runtime/messages.h"

#include <errno.h>
#include <signal.h>

#include "runtime/core/sandbox.h"

namespace profvet::runtime {
namespace {

bool profile_is_at_standard_error = false;

int WriteWhole(int fd, View bytes) {
  while (!bytes.empty()) {
    const ssize_t done = write(fd, bytes.data(), bytes.size());
    if (done > 0) {
      bytes = bytes.subspan(done);
    } else if (done == 0 || errno != EINTR) {
      return done == 0 ? EIO : errno;
    }
  }
  return 0;
}

}  // namespace

int WriteQuietly(int fd, View bytes) {
  if (InSandbox()) return WriteWhole(fd, bytes);
  sigset_t quiet;
  sigset_t before;
  sigemptyset(&quiet);
  sigaddset(&quiet, SIGPIPE);
  sigaddset(&quiet, SIGXFSZ);
  if (pthread_sigmask(SIG_BLOCK, &quiet, &before) != 0) return WriteWhole(fd, bytes);
  const int error = WriteWhole(fd, bytes);
  if (error == EPIPE || error == EFBIG) {
    sigemptyset(&quiet);
    sigaddset(&quiet, error == EPIPE ? SIGPIPE : SIGXFSZ);
    const timespec at_once{};
    sigtimedwait(&quiet, nullptr, &at_once);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return error;
}

void SetProfileIsAtStandardError(bool is_there) { profile_is_at_standard_error = is_there; }

void PrintLine(char* line, size_t size) {
  if (profile_is_at_standard_error) return;
  for (char& c : Region(line, size)) {
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') c = '?';
  }
  line[size] = '\n';
  WriteQuietly(STDERR_FILENO, View(line, size + 1));
}

}  // namespace profvet::runtime

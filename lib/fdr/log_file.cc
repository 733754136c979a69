#include "fdr/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <algorithm>
#include <initializer_list>

#include "fdr/options.h"

namespace profvet::fdr {
namespace {

std::string_view LogBase() {
  return FindSetting(Environment("XRAY_OPTIONS"), "xray_logfile_base", "xray-log.");
}

bool WriteAll(int file, Piece piece) {
  for (uint64_t done = 0; done < piece.size;) {
    const ssize_t written =
        write(file, static_cast<const char*>(piece.data) + done, piece.size - done);
    if (written < 0 && errno != EINTR) return false;
    done += std::max<ssize_t>(written, 0);
  }
  return true;
}

// Adds BASE + program + "." + six random characters + suffix to the `folder` characters of `path`.
int CreateNamedFile(char (&path)[PATH_MAX], size_t folder, const char* suffix) {
  size_t length = folder;
  // snprintf would take more stack than a crash handler may have.
  for (const std::string_view part : std::initializer_list<std::string_view>{
           folder > 1 ? "/" : "", LogBase(), program_invocation_short_name, ".XXXXXX", suffix}) {
    for (const char character : part) path[std::min(length++, sizeof path - 1)] = character;
  }
  path[std::min(length, sizeof path - 1)] = '\0';
  errno = ENAMETOOLONG;
  const int file = length < sizeof path ? mkostemps(path, strlen(suffix), O_CLOEXEC) : -1;
  if (file < 0) ComplainOfErrno("create", path);
  return file;
}

}  // namespace

void Complain(const char* format, ...) {
  char line[1024] = "profvet-fdr: ";
  const size_t prefix = strlen(line);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line + prefix, sizeof line - prefix, format, arguments);
  va_end(arguments);
  const size_t length = strlen(line);
  line[length] = '\n';
  WriteAll(STDERR_FILENO, {line, length + 1});
}

void ComplainOfErrno(const char* action, const char* what) {
  Complain("cannot %s %.800s: %m", action, what);
}

std::string_view Environment(const char* name) {
  const char* value = getenv(name);
  return value != nullptr ? value : "";
}

bool WriteLog(Ring& ring) {
  // One thread flushes at a time, perhaps on a small signal stack.
  static char path[PATH_MAX];
  const int file = CreateNamedFile(path, 0, "");
  if (file < 0) return false;
  Piece piece = ring.FirstPiece();
  uint64_t pieces = 0;
  for (; piece.data != nullptr && WriteAll(file, piece); piece = ring.NextPiece()) ++pieces;
  int error = piece.data != nullptr ? errno : 0;
  // An interrupted close has still closed the file.
  if (close(file) != 0 && errno != EINTR && error == 0) error = errno;
  if (error != 0) {
    errno = error;
    ComplainOfErrno("write", path);
    unlink(path);
    return false;
  }
  if (pieces == 1) {
    Complain("%s has no events; was the code patched (patch_premain=true or __xray_patch)?", path);
  } else if (FindSetting(Environment("XRAY_OPTIONS"), "verbosity", "0") != "0") {
    Complain("wrote %s", path);
  }
  return true;
}

int RingFile::Create(uint64_t size) {
  // The path is absolute, so that the file can still be removed after a chdir.
  const bool in_folder = !LogBase().starts_with('/') && getcwd(path_, sizeof path_) != nullptr;
  const int file = CreateNamedFile(path_, in_folder ? strlen(path_) : 0, ".ring");
  if (file < 0) {
    Forget();
    return -1;
  }
  // With a sparse file, a full disk would kill the program with SIGBUS in the middle of an event.
  errno = posix_fallocate(file, 0, size);
  if (errno == 0) return file;
  ComplainOfErrno("make room for", path_);
  close(file);
  Remove();
  return -1;
}

void RingFile::Remove() {
  if (path_[0] != '\0') unlink(path_);
  Forget();
}

}  // namespace profvet::fdr

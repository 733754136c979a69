// Reading a file or a pipe once from start to end, without keeping it.

#ifndef PROFVET_OS_INPUT_STREAM_H_
#define PROFVET_OS_INPUT_STREAM_H_

#include <cstddef>
#include <string>
#include <utility>

#include "base/status.h"
#include "os/descriptor.h"

namespace profvet {

// "-" is standard input. On failure the result is not valid, and errno says why.
Descriptor OpenForReading(const std::string& path);

// Waits for some bytes, and says how many it got: 0 at the end. `path` is for findings.
Result<size_t> ReadSome(int fd, char* into, size_t size, const std::string& path);

class InputStream {
 public:
  static Result<InputStream> Open(const std::string& path);
  InputStream(Descriptor fd, std::string path) : fd_(std::move(fd)), path_(std::move(path)) {}

  Result<size_t> Read(char* into, size_t size) { return ReadSome(fd_.get(), into, size, path_); }

 private:
  Descriptor fd_;
  std::string path_;
};

}  // namespace profvet

#endif  // PROFVET_OS_INPUT_STREAM_H_

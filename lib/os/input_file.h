// Reading files. Nothing is mapped, so a file that shrinks gives an error and never a SIGBUS.

#ifndef PROFVET_OS_INPUT_FILE_H_
#define PROFVET_OS_INPUT_FILE_H_

#include <string>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/status.h"

namespace profvet {

// The most that is read into memory from one file.
inline constexpr uint64_t kLargestInputFile = uint64_t{16} << 30;

// A finding for the current errno: "cannot ACTION: REASON". Its rule is `out-of-resources` if this
// process ran short of something, which says nothing about the file, and otherwise `io-error`.
Finding ErrnoFinding(absl::string_view path, absl::string_view action);

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }

 private:
  int fd_;
};

class InputFile {
 public:
  // "-" is standard input.
  static Result<InputFile> Open(const std::string& path);

  // False for pipes and devices, which have no size and allow only ReadAll.
  bool seekable() const { return seekable_; }
  // At the time of opening.
  uint64_t size() const { return size_; }
  const std::string& path() const { return path_; }

  // Fills all of `into`, or fails.
  Status ReadAt(uint64_t offset, char* into, size_t size) const;
  Result<std::string> ReadAll() const;

 private:
  InputFile() = default;

  std::string path_;
  Descriptor fd_;
  uint64_t size_ = 0;
  bool seekable_ = false;
};

Result<std::string> ReadFile(const std::string& path);

// `path` itself, or if it is a folder, every file below it, sorted. Links to files count; links to
// folders are not followed.
Result<std::vector<std::string>> ListFiles(const std::string& path);

}  // namespace profvet

#endif  // PROFVET_OS_INPUT_FILE_H_

// Reading files. Nothing is mapped, so a file that shrinks gives an error and never a SIGBUS.

#ifndef PROFVET_OS_INPUT_FILE_H_
#define PROFVET_OS_INPUT_FILE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/bytes.h"
#include "base/status.h"
#include "os/descriptor.h"

namespace profvet {

// The most that is read into memory from one file.
inline constexpr uint64_t kLargestInputFile = uint64_t{16} << 30;

// A pipe can be read only once. While one of these exists, in any thread, what a pipe gave is kept,
// and opening that pipe again gives the same bytes. An operation that may open an input twice
// holds one from before the first time. The bytes are freed when the last one is destroyed.
class KeepPipedInputs {
 public:
  KeepPipedInputs();
  KeepPipedInputs(const KeepPipedInputs&) = delete;
  ~KeepPipedInputs();
};

class InputFile {
 public:
  // "-" is standard input. A pipe, socket or terminal is read to its end here, into memory, and
  // then behaves like a file.
  static Result<InputFile> Open(const std::string& path);
  // Takes over a file that is already open. `path` only names it in findings.
  static Result<InputFile> Adopt(Descriptor fd, const std::string& path);

  // Opens the file for as long as `read` runs, which must not open another. If descriptors are
  // short, it waits for other threads to leave this function, so one free descriptor is enough.
  static Status With(const std::string& path, absl::FunctionRef<Status(const InputFile&)> read);

  // At the time of opening.
  uint64_t size() const { return size_; }
  const std::string& path() const { return path_; }
  // -1 if the content was read when the file was opened.
  int descriptor() const { return fd_.get(); }

  // Fills all of `into`, or fails.
  Status ReadAt(uint64_t offset, char* into, size_t size) const;
  Result<std::string> ReadAll() const;

 private:
  InputFile() = default;

  std::string path_;
  uint64_t size_ = 0;
  Descriptor fd_;
  std::shared_ptr<const std::string> content_;  // Instead of `fd_`, if it was read when opened.
};

Result<std::string> ReadFile(const std::string& path);

// `path` itself, or if it is a folder, every regular file below it, sorted. Links are followed, as
// by LLVM, but never round a cycle. `warnings` is told of all that is left out or listed twice.
// Without `warnings`, a folder that cannot be read is a failure.
Result<std::vector<std::string>> ListFiles(const std::string& path, Findings* warnings = nullptr);

}  // namespace profvet

#endif  // PROFVET_OS_INPUT_FILE_H_

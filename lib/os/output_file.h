// Writing a file so that it is replaced whole or not at all.

#ifndef PROFVET_OS_OUTPUT_FILE_H_
#define PROFVET_OS_OUTPUT_FILE_H_

#include <memory>
#include <string>

#include "base/bytes.h"
#include "base/status.h"
#include "os/input_file.h"

namespace profvet {

// Writes in the first of these ways that fits:
// 1. Straight through, to what cannot be replaced or must not be: "-" (standard output), pipes,
//    devices, and a log that an inherited descriptor writes to, whatever name it is given by.
// 2. To a new file in the target's folder, which Commit renames over the target. A kill or a full
//    disk leaves the target as it was, and the target can also be an input.
// 3. In place, if the target's name cannot be replaced: it is mounted there, it has been unlinked,
//    or its folder forbids it. Nothing is written until Commit, which makes sure of the space
//    first.
class OutputFile {
 public:
  static Result<OutputFile> Create(const std::string& path);

  OutputFile(OutputFile&& other) noexcept;
  ~OutputFile();

  // Unbuffered: hand it large pieces.
  Status Write(Bytes bytes);
  // Whether what is written shows nowhere before Commit, however the process ends. If not, make
  // all of the output before the first Write.
  bool IsHiddenUntilCommit() const;
  // Puts the file in place. Without this call the target stays as it was.
  Status Commit();

  // Whether this process has committed any output yet.
  static bool AnyCommitted();

 private:
  class Writer;

  explicit OutputFile(std::unique_ptr<Writer> writer);

  std::unique_ptr<Writer> writer_;
};

Status WriteFile(const std::string& path, Bytes bytes);

// For output that must be seen as it is written, such as an event log. What OutputFile writes
// straight through is treated the same here. Any other file is created, or emptied.
Result<Descriptor> OpenStreamingOutput(const std::string& path);

}  // namespace profvet

#endif  // PROFVET_OS_OUTPUT_FILE_H_

// Writing a file so that it is replaced whole or not at all.

#ifndef PROFVET_OS_OUTPUT_FILE_H_
#define PROFVET_OS_OUTPUT_FILE_H_

#include <string>

#include "base/bytes.h"
#include "base/status.h"
#include "os/input_file.h"

namespace profvet {

// The bytes go to a file without a name in the target's folder, so a kill or a full disk leaves
// nothing behind, and the target can also be an input. "-" is standard output. That, pipes and
// devices cannot be replaced, and are written directly.
class OutputFile {
 public:
  static Result<OutputFile> Create(const std::string& path);

  OutputFile(OutputFile&& other) noexcept;
  ~OutputFile();

  // Unbuffered: hand it large pieces.
  Status Write(Bytes bytes);
  // Puts the file in place. Without this call the target stays as it was.
  Status Commit();

 private:
  OutputFile() = default;

  std::string path_;       // As the user spelled it.
  std::string target_;     // With links resolved. Empty if written directly.
  std::string temporary_;  // The file's name until it is in place, if it has one.
  Descriptor fd_;
};

Status WriteFile(const std::string& path, Bytes bytes);

}  // namespace profvet

#endif  // PROFVET_OS_OUTPUT_FILE_H_

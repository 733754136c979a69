// The bytes of a log, read a piece at a time so that memory does not grow with the file.

#ifndef PROFVET_XRAY_IO_SOURCE_H_
#define PROFVET_XRAY_IO_SOURCE_H_

#include <optional>
#include <string>

#include "os/input_file.h"

namespace profvet::xray {

class Source {
 public:
  static Result<Source> Open(const std::string& path);
  explicit Source(std::string bytes, std::string path = "")
      : path_(std::move(path)), bytes_(std::move(bytes)) {}

  const std::string& path() const { return path_; }
  uint64_t size() const { return file_ ? file_->size() : bytes_.size(); }

 private:
  friend class Window;

  std::string path_;
  std::string bytes_;
  std::optional<InputFile> file_;
};

// A movable view of a source, which must outlive it. Failure is sticky, as in a Cursor.
class Window {
 public:
  // Each read from the file is at least `read_ahead` bytes.
  explicit Window(const Source& source, uint64_t read_ahead = 0)
      : source_(&source), read_ahead_(read_ahead) {}

  // The part of `extent` that the file has; nothing after a failure. Valid until the next call.
  Bytes Read(Extent extent);
  const Status& status() const { return status_; }

 private:
  const Source* source_;
  uint64_t read_ahead_;
  Extent held_;
  std::string bytes_;
  Status status_;
};

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_IO_SOURCE_H_

// Reading text as people save it.

#ifndef PROFVET_BASE_LINES_H_
#define PROFVET_BASE_LINES_H_

#include <optional>
#include <string>

#include "base/bytes.h"
#include "base/status.h"

namespace profvet {

// Drops a UTF-8 byte-order mark. Refuses UTF-16, by name, and NUL bytes.
Result<Bytes> TextContent(Bytes file);

// Gives the lines of a file, without their LF or CRLF and without trailing blanks. Blank lines and
// lines whose first visible character is '#' are skipped. Views point into the file.
class LineReader {
 public:
  static Result<LineReader> Open(Bytes file);

  std::optional<absl::string_view> Next();
  std::optional<absl::string_view> Peek() const { return LineReader(*this).Next(); }

  // The number, from 1, and the file offset of the line that Next gave last.
  uint64_t line() const { return line_; }
  uint64_t offset() const { return offset_; }
  uint64_t remaining() const { return file_.size() - position_; }

  // A `bad-text` finding at that line.
  Finding Error(std::string message) const;

 private:
  LineReader(Bytes file, size_t position) : file_(file), position_(position) {}

  Bytes file_;
  size_t position_;
  uint64_t lines_passed_ = 0;
  uint64_t line_ = 1;
  uint64_t offset_ = 0;
};

// All of `text` as an unsigned number, with no sign or blanks.
std::optional<uint64_t> ParseDecimal(absl::string_view text);
// The same, but 0x, 0b, 0o and a leading 0 choose the radix, as in LLVM.
std::optional<uint64_t> ParseAnyRadix(absl::string_view text);

// `text` in quotes for a message, shortened if it is long.
std::string Quoted(absl::string_view text);

}  // namespace profvet

#endif  // PROFVET_BASE_LINES_H_

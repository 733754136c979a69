// Reading the source files that a report shows, and writing its pages.

#ifndef PROFVET_COVERAGE_SOURCES_H_
#define PROFVET_COVERAGE_SOURCES_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "coverage/listing.h"
#include "coverage/report.h"
#include "coverage/text_buffer.h"

namespace profvet::coverage {

using TextLines = std::vector<absl::string_view>;

// Reads each source once. `findings` is told of each that cannot be read.
class SourceTexts {
 public:
  SourceTexts(const Report& report, Findings& findings) : report_(report), findings_(findings) {}

  // Null if the file cannot be read.
  const TextLines* LinesOf(uint32_t file);
  // Reports a file that ends before the code of its listing does.
  void CheckLength(const Listing& listing);

  // A shortage of memory or descriptors is a failure, and no fault of the file.
  const Status& shortage() const { return shortage_; }

 private:
  struct Source {
    std::string text;
    std::optional<TextLines> lines;
  };

  void Read(const std::string& path, Source& source);

  const Report& report_;
  Findings& findings_;
  std::map<uint32_t, Source> sources_;
  Status shortage_;
};

// Makes the folders above `path`, and replaces the file with what `write` puts out, unless it
// fails.
Status WritePage(const std::string& path, absl::FunctionRef<Status(TextBuffer&)> write);
Status WritePage(const std::string& path, Bytes text);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_SOURCES_H_

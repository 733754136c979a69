#include "debugtools/text_output.h"

#include <unistd.h>

#include "absl/strings/str_split.h"
#include "base/names.h"
#include "os/output_file.h"

namespace profvet {

Status WriteTextOutput(const std::string& path, absl::string_view text) {
  if (path != "-" || isatty(STDOUT_FILENO) == 0) return WriteFile(path, text);
  std::string shown;
  for (const absl::string_view piece : absl::StrSplit(text, absl::ByAnyChar("\n\t"))) {
    shown += Printable(piece);
    if (piece.end() != text.end()) shown.push_back(*piece.end());
  }
  return WriteFile(path, shown);
}

}  // namespace profvet

// The lists of new names that --remapping-file takes.

#ifndef PROFVET_BASE_RENAMINGS_H_
#define PROFVET_BASE_RENAMINGS_H_

#include <vector>

#include "absl/strings/str_split.h"
#include "base/lines.h"

namespace profvet {

struct Renaming {
  absl::string_view old_name, new_name;
};

// Each line is "OLD NEW". The views point into `file`.
inline Result<std::vector<Renaming>> ParseRenamings(Bytes file) {
  ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(file));
  std::vector<Renaming> renamings;
  while (const std::optional<absl::string_view> line = lines.Next()) {
    const std::vector<absl::string_view> words =
        absl::StrSplit(*line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    if (words.size() != 2) return lines.Error("expected OLD_NAME NEW_NAME, found " + Quoted(*line));
    renamings.push_back({words[0], words[1]});
  }
  return renamings;
}

}  // namespace profvet

#endif  // PROFVET_BASE_RENAMINGS_H_

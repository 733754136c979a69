#include "collect/build_ids.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "os/input_file.h"
#include "os/output_file.h"

namespace profvet::collect {
namespace {

// Each line is one ID, in hex.
constexpr char kBuildIdsName[] = "build-ids";

}  // namespace

Status SaveBuildIds(const Folder& folder, const std::vector<std::string>& ids) {
  std::string text;
  for (const std::string& id : ids) absl::StrAppend(&text, absl::BytesToHexString(id), "\n");
  return WriteFile(folder.Notes(kBuildIdsName), text);
}

Result<std::set<std::string>> SavedBuildIds(const Folder& folder) {
  const std::string path = folder.Notes(kBuildIdsName);
  std::set<std::string> ids;
  if (access(path.c_str(), F_OK) != 0) return ids;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(text).In(path));
  while (const std::optional<absl::string_view> line = lines.Next()) {
    if (line->size() % 2 != 0 || !std::ranges::all_of(*line, absl::ascii_isxdigit)) {
      return Status(lines.Error("expected a build ID, not " + Quoted(*line))).In(path);
    }
    ids.insert(absl::HexStringToBytes(*line));
  }
  return ids;
}

}  // namespace profvet::collect

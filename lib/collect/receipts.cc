#include "collect/receipts.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/lines.h"
#include "os/input_file.h"
#include "os/output_file.h"

namespace profvet::collect {
namespace {

// Each further line is "N-NAME/COUNTS".
constexpr char kReceiptsHeader[] = "profvet-receipts 1";
constexpr char kReceiptsName[] = "receipts";

}  // namespace

Status StartReceipts(const Folder& folder) {
  return WriteFile(folder.Notes(kReceiptsName), kReceiptsHeader);
}

Status AddReceipt(const Folder& folder, const std::string& name, double counts) {
  const std::string path = folder.Notes(kReceiptsName);
  const Descriptor file(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!file.valid()) return errno == ENOENT ? Status() : ErrnoFinding(path, "open");
  // The line break comes first, so that a line which a full disk has cut spoils no other.
  const std::string line = absl::StrFormat("\n%s/%.17g", absl::CEscape(name), counts);
  for (Bytes rest = line; !rest.empty();) {
    const ssize_t written = write(file.get(), rest.data(), rest.size());
    if (written < 0) return ErrnoFinding(path, "write");
    rest.remove_prefix(written);
  }
  return {};
}

Result<std::optional<CountsByName>> ReadReceipts(const Folder& folder) {
  const std::string path = folder.Notes(kReceiptsName);
  if (access(path.c_str(), F_OK) != 0) return std::optional<CountsByName>();
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(text).In(path));
  if (lines.Next().value_or("") != kReceiptsHeader) return std::optional<CountsByName>();
  CountsByName by_file, by_name;
  while (const std::optional<absl::string_view> line = lines.Next()) {
    const size_t slash = line->find('/');
    std::string name;
    double counts = 0;
    // A file whose line was cut was not counted then, so it has a later line.
    if (slash != line->npos && absl::CUnescape(line->substr(0, slash), &name) &&
        absl::SimpleAtod(line->substr(slash + 1), &counts)) {
      by_file[name] = counts;
    }
  }
  for (const auto& [name, counts] : by_file) by_name[name.substr(name.find('-') + 1)] += counts;
  return std::optional(std::move(by_name));
}

}  // namespace profvet::collect

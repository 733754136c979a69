#include "program/debug_link.h"

#include <libdeflate.h>

#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/cursor.h"

namespace profvet::program {

Result<std::unique_ptr<ObjectFile>> FindDebugFile(const ObjectFile& file) {
  constexpr char kSystemFolder[] = "/usr/lib/debug";
  ASSIGN_OR_RETURN(const std::string link, file.Read(file.FindSection(".gnu_debuglink")));
  Cursor cursor(link, file.order());
  const Bytes name = cursor.CString();
  cursor.Skip((4 - cursor.offset() % 4) % 4);
  const uint32_t checksum = cursor.U32();

  std::vector<std::string> candidates;
  if (!file.build_id().empty()) {
    const std::string id = absl::BytesToHexString(file.build_id());
    candidates.push_back(
        absl::StrCat(kSystemFolder, "/.build-id/", id.substr(0, 2), "/", id.substr(2), ".debug"));
  }
  if (cursor.ok()) {
    const std::string folder = file.RealFolder();
    for (const std::string& place : {folder, folder + "/.debug", kSystemFolder + folder}) {
      candidates.push_back(absl::StrCat(place, "/", name));
    }
  }
  for (const std::string& path : candidates) {
    // A debug file in another folder often has the name of the program itself.
    std::error_code error;
    if (std::filesystem::equivalent(path, file.path(), error)) continue;
    ASSIGN_OR_RETURN(std::unique_ptr<ObjectFile> found, OpenIfObject(path));
    if (found == nullptr || found->build_id() != file.build_id()) continue;
    if (!file.build_id().empty()) return found;
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
    if (libdeflate_crc32(0, bytes.data(), bytes.size()) == checksum) return found;
  }
  return nullptr;
}

}  // namespace profvet::program

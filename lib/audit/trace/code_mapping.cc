#include "audit/trace/code_mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace profvet::audit {
namespace {

// "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". The path must begin with a slash, which
// also keeps the reading of the numbers inside the line.
CodeMapping ParseMapping(Bytes line) {
  const char* at = line.data();
  const auto number = [&](int base) {
    char* end = nullptr;
    const uint64_t value = strtoull(at, &end, base);
    at = end + 1;
    return value;
  };
  CodeMapping mapping{.start = number(16), .end = number(16)};
  at += sizeof "r-xp";
  mapping.offset = number(16);
  const uint64_t major = number(16);
  mapping.file = {makedev(major, number(16)), number(10)};
  mapping.path = std::string(absl::StripSuffix(line.substr(line.find('/')), " (deleted)"));
  return mapping;
}

// On overlayfs and btrfs, /proc/PID/maps gives a file other numbers than stat does, in ways that
// depend on the kernel. Mapping the file here shows which.
FileId IdInMaps(const std::string& path) {
  const Descriptor file = OpenToInspect(path, O_RDONLY);
  if (!file.valid()) return {};
  void* page = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (page == MAP_FAILED) {
    ThrowIfShortage();
    return {};
  }
  const std::string maps = ReadProcFile(getpid(), "maps");
  munmap(page, 1);
  for (const Bytes line : absl::StrSplit(maps, '\n')) {
    if (line.find('/') == Bytes::npos) continue;
    const CodeMapping mapping = ParseMapping(line);
    if (mapping.start == reinterpret_cast<uint64_t>(page)) return mapping.file;
  }
  return {};
}

}  // namespace

std::vector<CodeMapping> CodeMappings(const std::string& maps) {
  std::vector<CodeMapping> mappings;
  for (const Bytes line : absl::StrSplit(maps, '\n')) {
    // No loader maps a module as shared, and a breakpoint there would be written to the file.
    if (line.find('/') != Bytes::npos && line.substr(line.find(' ') + 3, 2) == "xp") {
      mappings.push_back(ParseMapping(line));
    }
  }
  return mappings;
}

std::optional<FoundFile> FoundFile::At(std::string path) {
  FoundFile found{std::move(path)};
  if (stat(found.path.c_str(), &found.status) != 0 || !S_ISREG(found.status.st_mode)) {
    return std::nullopt;
  }
  return found;
}

std::optional<FoundFile> MappedFileFinder::Try(std::string path, const CodeMapping& mapping) {
  std::optional<FoundFile> found = FoundFile::At(std::move(path));
  if (!found || FileId::Of(found->status) == mapping.file) return found;
  const auto [entry, is_new] = ids_in_maps_.try_emplace(found->version());
  if (is_new) entry->second = IdInMaps(found->path);
  return entry->second == mapping.file ? found : std::nullopt;
}

std::optional<FoundFile> MappedFileFinder::Find(Tid tid, const CodeMapping& mapping) {
  if (auto found = Try(mapping.path, mapping)) return found;
  if (auto found = Try(PathThroughRoot(tid, mapping.path).value_or(""), mapping)) return found;
  if (auto found = Try(ProcPath(tid, "exe"), mapping)) return found;
  // This leads to any mapped file, but only with CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
  const std::string range = absl::StrCat(absl::Hex(mapping.start), "-", absl::Hex(mapping.end));
  if (auto found = FoundFile::At(ProcPath(tid, "map_files/" + range))) return found;
  // A library in a memfd is loaded through a descriptor, which is still open.
  std::error_code error;
  for (std::filesystem::directory_iterator entry(ProcPath(tid, "fd"), error), end;
       !error && entry != end; entry.increment(error)) {
    if (auto found = Try(entry->path(), mapping)) return found;
  }
  return std::nullopt;
}

}  // namespace profvet::audit

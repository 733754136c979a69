// The one place that knows which object formats there are.

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "program/elf_file.h"
#include "program/object_file.h"
#include "program/rules.h"

namespace profvet::program {
namespace {

struct FormatReader {
  Bytes magic;
  Result<Objects> (*open)(ObjectSource source);
};

constexpr FormatReader kFormatReaders[] = {{"\177ELF", OpenElf}};
constexpr uint64_t kLongestMagic = 8;

}  // namespace

Result<Objects> OpenObjects(ObjectSource source) {
  ASSIGN_OR_RETURN(const std::string start,
                   source.Read({0, std::min(kLongestMagic, source.size())}, "its magic number"));
  const auto* reader = std::ranges::find_if(
      kFormatReaders, [&](const FormatReader& it) { return absl::StartsWith(start, it.magic); });
  if (reader == std::end(kFormatReaders)) return BadBinary(source.path(), "is not an ELF file");
  return reader->open(std::move(source));
}

Result<std::unique_ptr<ObjectFile>> OpenObject(ObjectSource source) {
  const std::string path = source.path();
  ASSIGN_OR_RETURN(Objects objects, OpenObjects(std::move(source)));
  if (objects.size() == 1) return std::move(objects[0]);
  return BadBinary(path, absl::StrCat("holds ", objects.size(), " objects, not one"));
}

Result<std::unique_ptr<ObjectFile>> OpenObject(const std::string& path) {
  ASSIGN_OR_RETURN(ObjectSource source, ObjectSource::Open(path));
  return OpenObject(std::move(source));
}

Result<std::unique_ptr<ObjectFile>> OpenIfObject(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return nullptr;
  Result<std::unique_ptr<ObjectFile>> file = OpenObject(path);
  if (file.ok() || file.finding().rule == &kOutOfResources) return file;
  return nullptr;
}

}  // namespace profvet::program

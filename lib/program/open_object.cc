// The one place that knows which object formats there are.

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "program/archive.h"
#include "program/coff_file.h"
#include "program/elf_file.h"
#include "program/macho_file.h"
#include "program/object_file.h"
#include "program/object_reading.h"
#include "program/rules.h"
#include "program/wasm_file.h"

namespace profvet::program {
namespace {

struct FormatReader {
  Bytes magic;
  Result<Objects> (*open)(ObjectSource source);
  FileKind kind = FileKind::kObject;
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): the table fixes the signature.
Result<Objects> RefuseBitcode(ObjectSource source) {
  Finding finding = BadBinary(source.path(), "is LLVM bitcode, which has no sections yet");
  finding.cause = "It was compiled with -flto.";
  finding.remedy = "Name the linked program or shared library.";
  return finding;
}

constexpr FormatReader kFormatReaders[] = {
    {"\177ELF", OpenElf},
    {"\xcf\xfa\xed\xfe", OpenMachO},
    {"\xce\xfa\xed\xfe", OpenMachO},
    {"\xfe\xed\xfa\xcf", OpenMachO},
    {"\xfe\xed\xfa\xce", OpenMachO},
    {"\xca\xfe\xba\xbe", OpenUniversal, FileKind::kUniversal},
    {"\xca\xfe\xba\xbf", OpenUniversal, FileKind::kUniversal},
    {{"\0asm", 4}, OpenWasm},
    {"!<arch>\n", OpenArchive, FileKind::kArchive},
    {"!<thin>\n", OpenArchive, FileKind::kArchive},
    {"MZ", OpenCoff},
    {{"\0\0\xff\xff", 4}, OpenCoff},
    // An ordinary COFF object has no magic number, and starts with that of its processor.
    {"\x4c\x01", OpenCoff},
    {"\xc4\x01", OpenCoff},
    {"\x64\x86", OpenCoff},
    {"\x41\xa6", OpenCoff},
    {"\x64\xaa", OpenCoff},
    {"BC\xc0\xde", RefuseBitcode},
    {"\xde\xc0\x17\x0b", RefuseBitcode}};
constexpr uint64_t kLongestMagic = 8;

// Null if there is none.
Result<const FormatReader*> ReaderFor(const ObjectSource& source) {
  ASSIGN_OR_RETURN(const std::string start,
                   source.Read({0, std::min(kLongestMagic, source.size())}, "its magic number"));
  const auto* reader = std::ranges::find_if(
      kFormatReaders, [&](const FormatReader& it) { return absl::StartsWith(start, it.magic); });
  return reader != std::end(kFormatReaders) ? reader : nullptr;
}

}  // namespace

Result<FileKind> KindOf(const ObjectSource& source) {
  ASSIGN_OR_RETURN(const FormatReader* reader, ReaderFor(source));
  return reader != nullptr ? reader->kind : FileKind::kUnknown;
}

Result<Objects> OpenObjects(ObjectSource source) {
  ASSIGN_OR_RETURN(const FormatReader* reader, ReaderFor(source));
  if (reader != nullptr) return reader->open(std::move(source));
  return BadBinary(source.path(), "is not an ELF file, nor Mach-O, COFF, wasm or an archive");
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

#include "instr/io/read.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "instr/io/indexed_reader.h"
#include "instr/io/raw_reader.h"
#include "instr/io/text_reader.h"
#include "os/input_file.h"

namespace profvet::instr {
namespace {

constexpr uint64_t kHeapProfileMagic = 0xff6d70726f667281;
// All of a sample profile's magic number but its first two bytes, which give its encoding.
constexpr absl::string_view kSampleMagicTail = "\xd0\xb1\xf4\xc9\x94\xa8\x53";

bool IsCutMagic(Bytes file) {
  for (const uint64_t magic : {format::kRawMagic64, format::kRawMagic32, format::kIndexedMagic}) {
    for (const std::endian order : {std::endian::little, std::endian::big}) {
      ByteWriter whole(order);
      whole.U64(magic);
      if (file.size() < whole.size() && absl::StartsWith(whole.bytes(), file)) return true;
    }
  }
  return false;
}

Finding Foreign(std::string message, std::string remedy = "") {
  Finding finding(kUnknownFormat, std::move(message), 0);
  finding.remedy = std::move(remedy);
  return finding;
}

}  // namespace

Result<Encoding> DetectEncoding(Bytes file) {
  if (file.empty()) return Finding(kEmptyFile, "the file is empty");
  if (HasRawMagic(file)) return Encoding::kRaw;
  const uint64_t magic = Cursor(file).U64();
  if (magic == format::kIndexedMagic) return Encoding::kIndexed;
  if (magic == kHeapProfileMagic) {
    return Finding(kUnsupported, "this is a MemProf heap profile, which is not supported", 0);
  }
  if (IsCutMagic(file)) {
    return Finding(kTruncated, absl::StrCat("ends at byte ", file.size(), ", inside the header"),
                   file.size());
  }
  if (file.substr(0, 9).find(kSampleMagicTail) == 2) {
    return Foreign("this is a sample profile, not an instrumentation profile", "Add --sample.");
  }
  if (absl::StartsWith(file, "\177ELF")) {
    return Foreign("this is a program or library, not a profile");
  }
  if (file.size() >= 8 && magic == 0) {
    return Foreign("the file starts with zeros instead of a header");
  }
  const bool is_utf16 = absl::StartsWith(file, "\xff\xfe") || absl::StartsWith(file, "\xfe\xff");
  const bool is_binary = (absl::ascii_iscntrl(file[0]) && !absl::ascii_isspace(file[0])) ||
                         absl::StrContains(file.substr(0, 64), '\0');
  if (is_binary && !is_utf16) return Foreign("not a raw, indexed or text profile");
  return Encoding::kText;
}

Result<Profile> ReadProfile(Bytes file) {
  ASSIGN_OR_RETURN(const Encoding encoding, DetectEncoding(file));
  if (encoding == Encoding::kRaw) return ReadRaw(file);
  return encoding == Encoding::kIndexed ? ReadIndexed(file) : ReadText(file);
}

Result<Profile> ReadProfileFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  return ReadProfile(file).In(path);
}

}  // namespace profvet::instr

// An archive is a magic line and then members, each with a header of 60 bytes of text:
//
//   name:16 time:12 owner:6 group:6 mode:8 size:10 "`\n"
//
// The kinds differ in their names. GNU and Windows end a name with "/", and write a long one as
// "/OFFSET" into the member "//". BSD writes "#1/LENGTH", and puts the name before the content.
// A thin archive stores only its tables; its other members are paths, relative to itself.

#include "program/archive.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/lines.h"
#include "program/object_reading.h"

namespace profvet::program {
namespace {

class ArchiveReader {
 public:
  explicit ArchiveReader(ObjectSource source) : source_(std::move(source)) {}

  Result<Objects> ReadAll() && {
    ASSIGN_OR_RETURN(const std::string magic, source_.Read({0, 8}, "its magic number"));
    thin_ = magic == "!<thin>\n";
    for (offset_ = magic.size(); offset_ < source_.size();) {
      ASSIGN_OR_RETURN(const uint64_t end, ReadMember());
      offset_ = end + end % 2;
    }
    return std::move(objects_);
  }

 private:
  static constexpr uint64_t kHeaderSize = 60;
  static constexpr size_t kLongestName = 4096;

  // Gives where it ends.
  Result<uint64_t> ReadMember() {
    ASSIGN_OR_RETURN(const std::string bytes,
                     source_.Read({offset_, kHeaderSize}, "a member's header"));
    Cursor header(bytes);
    const absl::string_view field = absl::StripTrailingAsciiWhitespace(header.Take(16));
    header.Skip(32);
    const std::optional<uint64_t> size = ParseDecimal(absl::StripAsciiWhitespace(header.Take(10)));
    if (!size || header.rest() != "`\n") return Damaged("a member's header is damaged");
    Extent content{offset_ + kHeaderSize, *size};

    // The symbols are in "/", "/SYM64/" or "/<ECSYMBOLS>/".
    if (absl::StartsWith(field, "/") && absl::EndsWith(field, "/")) {
      if (content.end() > source_.size()) return Damaged("ends inside one of its tables");
      if (field == "//") {
        ASSIGN_OR_RETURN(long_names_, source_.Read(content, "the members' names"));
      }
      return content.end();
    }
    ASSIGN_OR_RETURN(const std::string name, TakeName(field, content));
    if (thin_) {
      RETURN_IF_ERROR(AddFile(name));
      return content.offset;
    }
    ASSIGN_OR_RETURN(std::string member, source_.Read(content, "the member " + name));
    RETURN_IF_ERROR(Add(name, std::move(member)));
    return content.end();
  }

  Result<std::string> TakeName(absl::string_view field, Extent& content) const {
    if (absl::ConsumePrefix(&field, "#1/") && !field.empty()) {
      const uint64_t length = ParseDecimal(field).value_or(UINT64_MAX);
      if (length > content.size) return Damaged("a member's name is longer than the member");
      ASSIGN_OR_RETURN(const std::string padded, source_.Read({content.offset, length}, "a name"));
      content = {content.offset + length, content.size - length};
      return std::string(PaddedName(padded));
    }
    if (absl::ConsumePrefix(&field, "/")) {
      if (thin_ && absl::StrContains(field, ':')) return Nested("one of its members");
      const uint64_t start = ParseDecimal(field).value_or(UINT64_MAX);
      if (start >= long_names_.size()) return Damaged("a member's name is not in the list");
      field = Bytes(long_names_).substr(start, kLongestName);
      field = PaddedName(field.substr(0, field.find('\n')));
    }
    return std::string(absl::StripSuffix(field, "/"));
  }

  Status AddFile(const std::string& name) {
    std::error_code error;
    const std::filesystem::path archive = std::filesystem::canonical(source_.path(), error);
    if (error) return Damaged("is a thin archive, which must be read from its own folder");
    const std::string path = std::filesystem::canonical(archive.parent_path() / name, error);
    if (error || !std::filesystem::is_regular_file(path, error)) {
      Finding finding = Damaged(absl::StrCat("its member ", name, " is missing"));
      finding.cause = "A thin archive holds only the paths of its members.";
      finding.remedy = "Keep the objects where they were, relative to the archive.";
      return finding;
    }
    if (!files_.insert(path).second) return {};
    ASSIGN_OR_RETURN(std::string member, ReadFile(path));
    return Add(name, std::move(member));
  }

  // Archives also hold symbol tables, metadata and the stubs of Windows import libraries.
  Status Add(const std::string& name, std::string bytes) {
    if (absl::StartsWith(bytes, Bytes("\0\0\xff\xff\0\0", 6))) return {};
    if (absl::StartsWith(name, "__.SYMDEF")) return {};
    ObjectSource member =
        ObjectSource::FromBytes(std::move(bytes), absl::StrCat(source_.path(), "(", name, ")"));
    ASSIGN_OR_RETURN(const FileKind kind, KindOf(member));
    if (kind == FileKind::kArchive || kind == FileKind::kUniversal) return Nested(name);
    const bool named_as_object = absl::EndsWith(name, ".o") || absl::EndsWith(name, ".obj");
    if (kind == FileKind::kUnknown && !named_as_object) return {};
    ASSIGN_OR_RETURN(Objects objects, OpenObjects(std::move(member)));
    std::ranges::move(objects, std::back_inserter(objects_));
    return {};
  }

  Finding Damaged(std::string message) const {
    Finding finding = BadBinary(source_.path(), std::move(message));
    finding.offset = offset_;
    return finding;
  }

  Finding Nested(absl::string_view name) const {
    Finding finding = Damaged(absl::StrCat(name, " holds further objects"));
    finding.cause = "An archive or a universal file was put into an archive.";
    finding.remedy = "Name the inner file itself.";
    return finding;
  }

  ObjectSource source_;
  bool thin_ = false;
  uint64_t offset_ = 0;  // Of the member at hand.
  std::string long_names_;
  absl::flat_hash_set<std::string> files_;
  Objects objects_;
};

}  // namespace

Result<Objects> OpenArchive(ObjectSource source) {
  return ArchiveReader(std::move(source)).ReadAll();
}

}  // namespace profvet::program

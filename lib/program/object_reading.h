// What the readers of the object formats share.

#ifndef PROFVET_PROGRAM_OBJECT_READING_H_
#define PROFVET_PROGRAM_OBJECT_READING_H_

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "base/cursor.h"
#include "program/object_file.h"
#include "program/rules.h"

namespace profvet::program {

enum class FileKind { kUnknown, kObject, kArchive, kUniversal };

// By its first bytes.
Result<FileKind> KindOf(const ObjectSource& source);

template <typename File>
Result<Objects> OpenOne(ObjectSource source) {
  auto file = std::make_unique<File>(std::move(source));
  RETURN_IF_ERROR(file->ReadHeaders());
  Objects objects;
  objects.push_back(std::move(file));
  return objects;
}

// For `bytes` that were read from `offset`, and are all of `part`.
inline Cursor CursorOver(Bytes bytes, uint64_t offset, const char* part,
                         std::endian order = std::endian::little) {
  return Cursor(bytes, order, offset).In(part).Sub(bytes.size());
}

// A cursor's failure, as a finding about a program rather than a profile.
inline Status StatusOf(const Cursor& cursor, const std::string& path) {
  if (cursor.ok()) return {};
  Finding finding = BadBinary(path, cursor.status().finding().message);
  finding.offset = cursor.status().finding().offset;
  return finding;
}

// Empty unless a whole string starts there.
inline absl::string_view StringAt(Bytes strings, uint64_t offset) {
  const Bytes rest = strings.substr(std::min<uint64_t>(offset, strings.size()));
  const size_t end = rest.find('\0');
  return end == Bytes::npos ? Bytes("") : rest.substr(0, end);
}

// A name in a field of fixed width has no NUL if it fills the field.
inline absl::string_view PaddedName(Bytes field) { return field.substr(0, field.find('\0')); }

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_OBJECT_READING_H_

// Writes the members of an archive.

#ifndef PROFVET_FUZZ_OBJECTS_ARCHIVE_MEMBERS_H_
#define PROFVET_FUZZ_OBJECTS_ARCHIVE_MEMBERS_H_

#include <string>

#include "absl/strings/str_format.h"
#include "base/bytes.h"

namespace profvet::fuzz {

// A thin archive has only this of a member.
inline std::string MemberHeader(Bytes name, size_t size) {
  return absl::StrFormat("%-16s%032d%-10d`\n", name, 0, size);
}

inline std::string MemberOf(Bytes name, Bytes content) {
  return MemberHeader(name, content.size()) + std::string(content) +
         (content.size() % 2 != 0 ? "\n" : "");
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_OBJECTS_ARCHIVE_MEMBERS_H_

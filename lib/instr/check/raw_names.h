// Getting names out of a names section that may be cut or damaged.

#ifndef PROFVET_INSTR_CHECK_RAW_NAMES_H_
#define PROFVET_INSTR_CHECK_RAW_NAMES_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/cursor.h"
#include "instr/io/profile.h"

namespace profvet::check {

// One object file's names. Offsets are within the section.
struct NameChunk {
  Extent extent;  // As far as the section holds it.
  uint64_t plain_size = 0;
  bool compressed = false;
  bool whole = false;
  Bytes stored;
};

// Only the last can be less than whole.
std::vector<NameChunk> SplitNameChunks(Bytes section);

// By ref. A name proves itself by its hash, so it does not matter where it was found.
using NameMap = absl::flat_hash_map<uint64_t, instr::Name>;

// The names of a large program outgrow the cache, so lookups are announced this far ahead.
inline constexpr size_t kNamesAhead = 12;

// Every name that can still be read, some perhaps twice. The first failure stays in `section`.
std::vector<instr::Name> RescueNameList(Cursor& section);
NameMap RescueNames(Cursor& section);

// Empty if it is unknown.
absl::string_view NameIn(const NameMap& names, uint64_t ref);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_RAW_NAMES_H_

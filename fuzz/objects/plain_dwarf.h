// The frame of DWARF 4, for made-up programs that write their own entries and rows.

#ifndef PROFVET_FUZZ_OBJECTS_PLAIN_DWARF_H_
#define PROFVET_FUZZ_OBJECTS_PLAIN_DWARF_H_

#include <cstdint>
#include <string>

#include "fuzz/harness/packed.h"

namespace profvet::fuzz {

// `body` is what follows the length and the version.
inline std::string DwarfUnit(const std::string& body) {
  return Packed(static_cast<uint32_t>(body.size() + 2), uint16_t{4}) + body;
}

// One sequence of `rows` in one file, from the address `start`. The line base is -5, the line range
// 14, and the first special opcode 13.
inline std::string DwarfLineTable(const std::string& file, uint64_t start,
                                  const std::string& rows) {
  using std::string_literals::operator""s;
  const std::string header = "\1\1\1\xfb\x0e\x0d\0\1\1\1\1\0\0\0\1\0\0\1\0"s + file + "\0\0\0\0\0"s;
  return DwarfUnit(Packed(static_cast<uint32_t>(header.size())) + header + "\0\x09\2"s +
                   Packed(start) + rows + "\0\1\1"s);
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_OBJECTS_PLAIN_DWARF_H_

// Signed LEB128, which only DWARF and pseudo-probes use.

#ifndef PROFVET_PROGRAM_SIGNED_LEB_H_
#define PROFVET_PROGRAM_SIGNED_LEB_H_

#include <cstdint>

#include "base/cursor.h"
#include "base/rules.h"

namespace profvet::program {

// In two's complement, so that adding the result to an address may wrap.
inline uint64_t ReadSignedLeb(Cursor& cursor) {
  const uint64_t start = cursor.offset();
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint8_t byte = cursor.U8();
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte >= 0x80) continue;
    const bool negative = (byte & 0x40) != 0 && shift + 7 < 64;
    return negative ? value | UINT64_MAX << (shift + 7) : value;
  }
  cursor.Fail(kMalformed, start, "a signed number does not fit in 64 bits");
  return 0;
}

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_SIGNED_LEB_H_

// Writing signed LEB128, for generators of DWARF and pseudo-probes.

#ifndef PROFVET_FUZZ_HARNESS_SIGNED_LEB_H_
#define PROFVET_FUZZ_HARNESS_SIGNED_LEB_H_

#include <cstdint>

#include "base/bytes.h"

namespace profvet::fuzz {

inline void WriteSignedLeb(ByteWriter& out, int64_t value) {
  for (; value < -64 || value > 63; value >>= 7) out.U8(value | 0x80);
  out.U8(value & 0x7f);
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_HARNESS_SIGNED_LEB_H_

// Writing raw profiles, as a runtime of any version would, for tests, fuzzers and the reducer.

#ifndef PROFVET_INSTR_IO_RAW_WRITER_H_
#define PROFVET_INSTR_IO_RAW_WRITER_H_

#include <bit>
#include <string>

#include "base/status.h"
#include "instr/io/profile.h"

namespace profvet::instr {

struct RawFormat {
  uint32_t version = 10;
  uint32_t pointer_size = 8;
  std::endian order = std::endian::little;
  bool compress_names = false;
  // Where the imaginary process was loaded. Runs of one binary differ in this and in their counts.
  uint32_t load_address = 0x10000;
};

// Fails with `cannot-hold` unless ReadRaw would give the same content back.
Result<std::string> WriteRaw(const Profile& profile, const RawFormat& format = {});

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_RAW_WRITER_H_

// Reading an instrumentation profile of any encoding.

#ifndef PROFVET_INSTR_IO_READ_H_
#define PROFVET_INSTR_IO_READ_H_

#include <string>

#include "base/bytes.h"
#include "base/status.h"
#include "instr/io/profile.h"

namespace profvet::instr {

// By the first bytes alone. Fails for an empty file, and says what a foreign one seems to be.
Result<Encoding> DetectEncoding(Bytes file);

Result<Profile> ReadProfile(Bytes file);
Result<Profile> ReadProfileFile(const std::string& path);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_READ_H_

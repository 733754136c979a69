// Writing indexed profiles.

#ifndef PROFVET_INSTR_IO_INDEXED_WRITER_H_
#define PROFVET_INSTR_IO_INDEXED_WRITER_H_

#include <string>

#include "base/status.h"
#include "instr/io/profile.h"

namespace profvet::instr {

// The oldest version with room for all of the profile. Binary IDs do not count: see below.
uint32_t OldestIndexedVersionFor(const Profile& profile);

// The bytes do not depend on the order of the records, as long as no two have the same name and
// hash. Fails with `cannot-hold` if `version` is too old for the profile. Binary IDs alone are left
// out before version 9, because compilers whose tools cannot store them already write them.
Result<std::string> WriteIndexed(const Profile& profile, uint32_t version, unsigned threads = 1);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_INDEXED_WRITER_H_

// Writing the text form of instrumentation profiles, in llvm-profdata's layout.

#ifndef PROFVET_INSTR_IO_TEXT_WRITER_H_
#define PROFVET_INSTR_IO_TEXT_WRITER_H_

#include <string>

#include "base/status.h"
#include "instr/io/name_index.h"
#include "instr/io/profile.h"

namespace profvet::instr {

// Sorted by name, then hash. Text has no place for binary IDs, the entry-only flag, uniformity, or
// the identity of a target or traced function that has no record. Fails with `cannot-hold` if a
// name would be read back as something else, such as a number or a comment.
Result<std::string> WriteText(const Profile& profile);

// One record, with no check of its names.
void AppendRecordText(const Record& record, const NameIndex& names, std::string& out);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_TEXT_WRITER_H_

// What a module's own file says about the raw profiles that it writes.

#ifndef PROFVET_INSTR_CHECK_PROGRAMS_H_
#define PROFVET_INSTR_CHECK_PROGRAMS_H_

#include <string>

#include "program/module.h"

namespace profvet::check {

// The start of the raw profile that the module would write before running at all: everything but
// the value data. It makes sense only if `version_word` is the right one.
Result<std::string> BlankProfileOf(const program::Module& module, uint64_t version_word);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_PROGRAMS_H_

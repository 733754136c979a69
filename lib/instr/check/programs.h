// The programs that --binary names, and the instrumented libraries that they load.

#ifndef PROFVET_INSTR_CHECK_PROGRAMS_H_
#define PROFVET_INSTR_CHECK_PROGRAMS_H_

#include <optional>
#include <string>
#include <vector>

#include "program/elf_file.h"

namespace profvet::check {

struct Module {
  program::ElfFile elf;
  std::optional<uint64_t> version_word;  // What its raw profiles say. Stripping removes it.
};

// Fails if a named file is not instrumented, and neither is any library that it needs.
Result<std::vector<Module>> LoadModules(const std::vector<std::string>& paths);

// The start of the raw profile that the module would write before running at all: everything but
// the value data. It makes sense only if `version_word` is the right one.
Result<std::string> BlankProfileOf(const Module& module, uint64_t version_word);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_PROGRAMS_H_

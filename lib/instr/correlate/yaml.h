// What `show --debug-info --show-format=yaml` prints.

#ifndef PROFVET_INSTR_CORRELATE_YAML_H_
#define PROFVET_INSTR_CORRELATE_YAML_H_

#include <string>

#include "instr/correlate/program.h"

namespace profvet::correlate {

// The records in the DWARF of a program that came from Program::FromDebugInfo, in LLVM's layout. An
// inline function is listed once for each unit that defines it.
Result<std::string> DebugRecordsAsYaml(const Program& program);

}  // namespace profvet::correlate

#endif  // PROFVET_INSTR_CORRELATE_YAML_H_

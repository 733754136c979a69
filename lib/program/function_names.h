// The names of a binary's functions.

#ifndef PROFVET_PROGRAM_FUNCTION_NAMES_H_
#define PROFVET_PROGRAM_FUNCTION_NAMES_H_

#include <string>
#include <vector>

#include "program/object_file.h"

namespace profvet::program {

// Those in the symbol tables, and the linkage names in the debug information, which also has the
// functions that were inlined everywhere. A name may come more than once.
Result<std::vector<std::string>> FunctionNames(const ObjectFile& file);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_FUNCTION_NAMES_H_

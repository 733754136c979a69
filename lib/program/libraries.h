// The programs that --binary names, and the instrumented libraries that they load.

#ifndef PROFVET_PROGRAM_LIBRARIES_H_
#define PROFVET_PROGRAM_LIBRARIES_H_

#include <string>
#include <vector>

#include "program/module.h"

namespace profvet::program {

// Each module comes once. Fails if a named file is not instrumented, and neither is any library
// that it needs.
Result<std::vector<Module>> LoadModules(const std::vector<std::string>& paths);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_LIBRARIES_H_

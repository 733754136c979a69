// The programs that --binary names, and the instrumented libraries that they load.

#ifndef PROFVET_PROGRAM_LIBRARIES_H_
#define PROFVET_PROGRAM_LIBRARIES_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "program/module.h"

namespace profvet::program {

// Each module comes once; an archive or a universal file gives one for each object in it. Fails if
// a named file is not instrumented, and neither is any library that it needs.
Result<std::vector<Module>> LoadModules(const std::vector<std::string>& paths);

// Opens the files of `modules` again, since a module keeps none open. Fails if one has changed.
Status ForEachModuleFile(const std::vector<Module>& modules,
                         absl::FunctionRef<Status(const Module&, const ObjectFile&)> visit);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_LIBRARIES_H_

// Finds the libraries that ship with the profvet program.

#ifndef PROFVET_DEBUGTOOLS_LIBRARY_PATH_H_
#define PROFVET_DEBUGTOOLS_LIBRARY_PATH_H_

#include <string>

#include "base/status.h"

namespace profvet {

// The absolute path of `name` in ../lib/profvet, seen from this executable. The build tree and an
// installation have the same shape. Fails if the file is not there.
Result<std::string> LibraryPath(absl::string_view name);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_LIBRARY_PATH_H_

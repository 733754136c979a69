// Finds the libraries that ship with the profvet program.

#ifndef PROFVET_DEBUGTOOLS_LIBRARY_PATH_H_
#define PROFVET_DEBUGTOOLS_LIBRARY_PATH_H_

#include <optional>
#include <string>

#include "base/status.h"

namespace profvet {

// The absolute path of `name` in ../lib/profvet, seen from this executable. The build tree and an
// installation have the same shape. Fails if the file is not there.
//
// `triple` is the target of the program that it is for, if known. The libraries for another
// processor than this program's are in a folder below, which has that processor's name.
Result<std::string> LibraryPath(absl::string_view name, const std::optional<std::string>& triple);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_LIBRARY_PATH_H_

// Running the compiler that the user has named.

#ifndef PROFVET_DEBUGTOOLS_COMPILER_H_
#define PROFVET_DEBUGTOOLS_COMPILER_H_

#include <string>
#include <vector>

#include "base/status.h"

namespace profvet {

// `compiler` is a program's path, or words such as "ccache clang" and "rustc +nightly". Gives its
// standard output, followed by its standard error.
Result<std::string> AskCompiler(const std::string& compiler,
                                const std::vector<std::string>& options);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_COMPILER_H_

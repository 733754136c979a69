// Places to which a command refuses to write. `output` is a path, or "-" for standard output.

#ifndef PROFVET_DEBUGTOOLS_OUTPUT_GUARDS_H_
#define PROFVET_DEBUGTOOLS_OUTPUT_GUARDS_H_

#include <string>
#include <vector>

#include "base/status.h"

namespace profvet {

// Fails if `output` is one of `inputs`, under any name.
Status RefuseToReplaceInput(const std::string& output, const std::vector<std::string>& inputs);

// Fails if `output` goes to a terminal. `instead` names the options to give: "-o FILE or --text".
Status RefuseBinaryOnTerminal(const std::string& output, absl::string_view instead);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_OUTPUT_GUARDS_H_

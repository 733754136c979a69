// Places to which a command refuses to write.

#ifndef PROFVET_DEBUGTOOLS_OUTPUT_GUARDS_H_
#define PROFVET_DEBUGTOOLS_OUTPUT_GUARDS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "base/status.h"
#include "debugtools/command.h"

namespace profvet {

// The absolute path at which a write to `path` lands. A dangling link is followed too.
std::filesystem::path ResolvedPath(const std::string& given);

// Fails if an output of the command is one of its inputs or another of its outputs, under any
// name. The dispatcher calls this before every command, and the option table says which is which.
Status GuardOutputs(const Command& command, const Arguments& arguments,
                    const std::vector<std::string>& response_files);

// The same, for profiles whose names the dispatcher cannot see, such as those in a list file.
Status GuardListedProfiles(const Arguments& arguments, const std::vector<std::string>& paths);

// Fails if `output` is "-" and that is a terminal. `instead` names the options to give:
// "-o FILE or --text".
Status RefuseBinaryOnTerminal(const std::string& output, absl::string_view instead);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_OUTPUT_GUARDS_H_

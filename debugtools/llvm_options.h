// The options of llvm-profdata, llvm-cov and llvm-xray, releases 13 to 22, that no command's own
// table has. Each is ignored if it cannot change the result, and is otherwise refused by name.

#ifndef PROFVET_DEBUGTOOLS_LLVM_OPTIONS_H_
#define PROFVET_DEBUGTOOLS_LLVM_OPTIONS_H_

#include <optional>

#include "debugtools/command.h"

namespace profvet {

inline constexpr Option kColourOption{"color", "", "Colour the diagnostics, or with =false do not"};

// Whether the command takes the command line of one of LLVM's tools.
bool FollowsLlvm(const Command& command);

// Completes the table of such a command, and groups the switches of which the last one counts.
void AddLlvmOptions(Command& command);

// LLVM's libraries add some three thousand options to each tool, mostly for generating code.
std::optional<Option> FindLlvmLibraryOption(absl::string_view name);

// Whether --help, or one of LLVM's other ways to ask for it, is given.
bool AsksForHelp(const Arguments& arguments);

// The refusal of a command of LLVM's that profvet does not have, if `words` start with one.
std::optional<Finding> RefuseLlvmCommand(const std::vector<std::string>& words);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_LLVM_OPTIONS_H_

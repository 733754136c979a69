// A command of the profvet program. Each file in commands/ defines one and registers it.

#ifndef PROFVET_DEBUGTOOLS_COMMAND_H_
#define PROFVET_DEBUGTOOLS_COMMAND_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "debugtools/options/options.h"

namespace profvet {

inline constexpr int kExitClean = 0;
inline constexpr int kExitFindings = 1;
inline constexpr int kExitFailed = 2;

inline constexpr Option kHelpOption{"help", "", "Print this help", "h"};
inline constexpr Option kVersionOption{"version", "", "Print the version"};
inline constexpr Option kOutputOption =
    Writes({"output", "FILE", "Write here (default: standard output)", "o"});
inline constexpr Option kJsonOption{"json", "", "Print JSON"};
inline constexpr Option kBinaryOption =
    Reads({"binary", "EXE", "The program or a library that wrote the files (repeatable)"});
inline constexpr Option kThreadsOption{"num-threads", "N",
                                       "Threads to use (default: one for each processor)", "j"};

// What the words that are no options stand for.
enum class Operands {
  kPaths,            // Files and folders that are read.
  kCommand,          // After "--", a command to run.
  kPathsAndCommand,  // Paths before "--", and a command after it.
  kWords,            // No paths at all.
};

struct Command {
  absl::string_view name;      // "check", or two words: "xray dump".
  absl::string_view selector;  // A switch that picks this over its plain namesake: "sample".
  absl::string_view usage;     // What follows the name: "[options] PATH...".
  absl::string_view summary;   // One line.
  absl::string_view details;   // More help, with examples.
  std::vector<Option> options;
  Operands operands = Operands::kPaths;
  // Paths that are written although no option names them. -o is "-" by default in every command.
  std::vector<GivenOption> (*default_outputs)(const Arguments&) = nullptr;
  // Gives the exit status. A failure is printed, and the status is then `failure_status`.
  Result<int> (*run)(const Arguments&) = nullptr;
  int failure_status = kExitFailed;  // 1 in the commands that stand in for llvm-profdata.

  bool StandsIn() const { return failure_status == kExitFindings; }
};

// Define one at namespace scope: `const Registration kCheckCommand({.name = "check", ...});`
struct Registration {
  explicit Registration(Command command);
};

// Sorted by name, then selector.
const std::vector<Command>& Commands();

// "merge --sample".
std::string FullName(const Command& command);
// "-o, --output=FILE".
std::string Spelling(const Option& option);

std::string Help(const Command& command);
std::string Overview();

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_COMMAND_H_

// The player, as the compiler under test builds it. It is built once for each kind of
// instrumentation, so that a program costs no compile.

#ifndef PROFVET_FUZZ_PROGRAMS_PLAYERS_H_
#define PROFVET_FUZZ_PROGRAMS_PLAYERS_H_

#include <map>
#include <string>
#include <vector>

#include "base/status.h"
#include "fuzz/campaign/scratch.h"
#include "fuzz/programs/program.h"

namespace profvet::fuzz::programs {

struct Toolchain {
  std::string compiler;    // Words for sh.
  std::string link_flags;  // Likewise.
  std::string profvet;     // One word for sh.
};

struct Player {
  Scratch home;
  std::string instrumentation;     // "front-end".
  std::string build_script;        // For sh, in a folder that holds the sources.
  bool may_be_continuous = false;  // False means only that it was not compiled for that.
};

// By file name.
std::map<std::string, std::string> PlayerSources();

// Only the first player is required. `notes` is told of any other that cannot be built.
Result<std::vector<Player>> BuildPlayers(const Toolchain& toolchain, Check check,
                                         const RunLimits& limits, std::vector<std::string>& notes);

// For messages: the first line that speaks of an error, or else the first.
std::string FirstComplaint(const Ending& ending);

}  // namespace profvet::fuzz::programs

#endif  // PROFVET_FUZZ_PROGRAMS_PLAYERS_H_

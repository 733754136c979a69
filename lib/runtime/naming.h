// Which file the module's counts go to. Each function needs the runtime's lock.

#ifndef PROFVET_RUNTIME_NAMING_H_
#define PROFVET_RUNTIME_NAMING_H_

#include "runtime/core/pattern.h"

namespace profvet::runtime {

// In rising order of priority.
enum class PatternSource { kNone, kDefault, kCompiler, kEnvironment, kProgram };

// False if a pattern of higher priority stays. The first in a process tree empties its file.
bool ChoosePattern(const char* pattern, PatternSource source);
bool HasPattern();

// Whether the pattern has %c, or the program has asked for continuous mode.
bool WantsContinuousMode();
void WantContinuousMode(bool wanted);

// The file's name for this process. A relative one is made absolute if the working directory has
// changed since the pattern was chosen.
Expansion CurrentName(Region out);

// The name as the pattern gives it, relative or not.
Expansion NameAsGiven(Region out);

// False if the result does not fit, or the working directory has no name.
bool MakeAbsolute(const char* path, Region out);

void MakeParentFolders(const char* path);
[[gnu::visibility("hidden")]] extern unsigned folder_mode;

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_NAMING_H_

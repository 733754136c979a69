// When the module's counts are written: at its start, on request, around a fork and at its end.
// Each function takes the runtime's lock.

#ifndef PROFVET_RUNTIME_LIFECYCLE_H_
#define PROFVET_RUNTIME_LIFECYCLE_H_

#include <stdio.h>

namespace profvet::runtime {

// Takes the pattern from the environment or the compiler.
void InitializeFile();
void SetPattern(const char* pattern);
bool SetFileObject(FILE* file, bool merge);
bool WriteAtExit();
// The name that a write would use now, or its folder. The first is from malloc.
const char* CopyOfFileName();
const char* FolderOfFile();

bool WriteNow();
bool Dump();
void SetDumped();
void ResetCounts();

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_LIFECYCLE_H_

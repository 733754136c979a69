// ELF programs, libraries and objects, of either width and byte order.

#ifndef PROFVET_PROGRAM_ELF_FILE_H_
#define PROFVET_PROGRAM_ELF_FILE_H_

#include "program/object_file.h"

namespace profvet::program {

Result<Objects> OpenElf(ObjectSource source);

// Must precede any other call of libelf.
void StartLibelf();

// Whether an error message of libelf or libdw reports a shortage of memory. Their error numbers are
// private, so the text is all there is to go by.
bool IsElfutilsShortage(const char* message);

// The finding for a call of libelf or libdw that failed with `message` while reading `part`.
Finding ElfutilsFinding(const std::string& path, absl::string_view part, const char* message);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_ELF_FILE_H_

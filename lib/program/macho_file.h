// Mach-O programs, libraries and objects, as on macOS and iOS.

#ifndef PROFVET_PROGRAM_MACHO_FILE_H_
#define PROFVET_PROGRAM_MACHO_FILE_H_

#include "program/object_file.h"

namespace profvet::program {

Result<Objects> OpenMachO(ObjectSource source);

// A universal file holds a Mach-O file or an archive for each of several architectures.
Result<Objects> OpenUniversal(ObjectSource source);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_MACHO_FILE_H_

// Separate debug files, which hold the DWARF and symbols that were stripped from a program.

#ifndef PROFVET_PROGRAM_DEBUG_LINK_H_
#define PROFVET_PROGRAM_DEBUG_LINK_H_

#include <memory>

#include "program/object_file.h"

namespace profvet::program {

// Looks where debuggers do: by build ID, and under the name that .gnu_debuglink gives. Null if
// there is no debug file of the same build.
Result<std::unique_ptr<ObjectFile>> FindDebugFile(const ObjectFile& file);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_DEBUG_LINK_H_

// Static libraries: archives of the GNU, BSD and Windows kinds, and thin ones.

#ifndef PROFVET_PROGRAM_ARCHIVE_H_
#define PROFVET_PROGRAM_ARCHIVE_H_

#include "program/object_file.h"

namespace profvet::program {

// The members that are objects, in order. Each is read into memory, and is called "lib.a(x.o)".
Result<Objects> OpenArchive(ObjectSource source);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_ARCHIVE_H_

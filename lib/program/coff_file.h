// COFF objects, and the PE images that Windows runs.
//
// Sections are named as in an image, without the "$M" that an object adds. In an image, the profile
// sections come without the markers that the runtime puts at their ends.

#ifndef PROFVET_PROGRAM_COFF_FILE_H_
#define PROFVET_PROGRAM_COFF_FILE_H_

#include "program/object_file.h"

namespace profvet::program {

Result<Objects> OpenCoff(ObjectSource source);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_COFF_FILE_H_

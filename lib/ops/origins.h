// Which of the inputs were not written by the programs as they are now.

#ifndef PROFVET_OPS_ORIGINS_H_
#define PROFVET_OPS_ORIGINS_H_

#include "ops/programs.h"

namespace profvet::ops {

// Reports `binary-mismatch` for each such file: as a note if only the build ID differs.
Status CheckOrigins(const salvage::Survey& survey, const Programs& programs, Findings& findings);

}  // namespace profvet::ops

#endif  // PROFVET_OPS_ORIGINS_H_

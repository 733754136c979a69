// Property: any bytes give a COFF object or a PE image, or a finding.
// A valid file gives the sections, segments and symbols that it was made from, and a known damage
// draws its finding.

#include "fuzz/objects/object_files.h"

namespace profvet::fuzz::binary_coff_parse {

const Registration kTarget(ObjectFormatTarget<MakeCoff>("binary_coff_parse",
                                                        "lib/program/coff_file"));

}  // namespace profvet::fuzz::binary_coff_parse

// Property: any bytes give Mach-O objects, alone or in a universal file, or a finding.
// A valid file gives the sections, segments and symbols that it was made from, and a known damage
// draws its finding.

#include "fuzz/objects/object_files.h"

namespace profvet::fuzz::binary_macho_parse {

const Registration kTarget(ObjectFormatTarget<MakeMachO>("binary_macho_parse",
                                                         "lib/program/macho_file"));

}  // namespace profvet::fuzz::binary_macho_parse

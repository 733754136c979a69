// Property: any bytes give the objects of an archive, or a finding.
// A valid file gives the sections, segments and symbols that it was made from, and a known damage
// draws its finding.

#include "fuzz/objects/object_files.h"

namespace profvet::fuzz::binary_archive_parse {

const Registration kTarget(ObjectFormatTarget<MakeArchive>("binary_archive_parse",
                                                           "lib/program/archive"));

}  // namespace profvet::fuzz::binary_archive_parse

// Property: any bytes give a COFF object or a PE image, or a finding. A valid
// file gives the sections that it was made from.

#include "fuzz/harness/mutators.h"
#include "fuzz/harness/target.h"
#include "fuzz/objects/object_files.h"

namespace profvet::fuzz::binary_coff_parse {
namespace {

std::string Generate(Random& random) {
  const MadeSections sections = GenerateSections(random);
  return RequireSections(WriteCoff(sections, random), 1, sections);
}

const Registration kTarget({
    .name = "binary_coff_parse",
    .covers = "lib/program/coff_file",
    .run = CheckObjects,
    .generate = Generate,
    .mutate = MutateFields,
    .largest_input = 16384,
    .memory_floor = 128 << 20,  // A compressed section of an ELF file can be large.
});

}  // namespace
}  // namespace profvet::fuzz::binary_coff_parse

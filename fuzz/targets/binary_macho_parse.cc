// Property: any bytes give Mach-O objects, alone or in a universal file, or a finding. A valid
// file gives the sections that it was made from.

#include "fuzz/harness/mutators.h"
#include "fuzz/harness/target.h"
#include "fuzz/objects/object_files.h"

namespace profvet::fuzz::binary_macho_parse {
namespace {

std::string Generate(Random& random) {
  const MadeSections sections = GenerateSections(random);
  if (random.OneIn(2)) return RequireSections(WriteMachO(sections, random), 1, sections);
  std::vector<std::string> parts(random.Between(1, 3));
  for (std::string& part : parts) {
    part = WriteMachO(sections, random);
    if (random.OneIn(3)) part = WriteArchive({part}, random);
  }
  return RequireSections(WriteUniversal(parts, random), parts.size(), sections);
}

const Registration kTarget({
    .name = "binary_macho_parse",
    .covers = "lib/program/macho_file",
    .run = CheckObjects,
    .generate = Generate,
    .mutate = MutateFields,
    .largest_input = 16384,
    .memory_floor = 128 << 20,  // A compressed section of an ELF file can be large.
});

}  // namespace
}  // namespace profvet::fuzz::binary_macho_parse

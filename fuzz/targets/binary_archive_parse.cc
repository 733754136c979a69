// Property: any bytes give the objects of an archive, or a finding. A valid
// file gives the sections that it was made from.

#include "fuzz/harness/mutators.h"
#include "fuzz/harness/target.h"
#include "fuzz/objects/object_files.h"

namespace profvet::fuzz::binary_archive_parse {
namespace {

std::string Generate(Random& random) {
  const MadeSections sections = GenerateSections(random);
  std::vector<std::string> members(random.Below(4));
  for (std::string& member : members) {
    member = random.Pick({WriteMachO, WriteCoff, WriteWasm})(sections, random);
  }
  return RequireSections(WriteArchive(members, random), members.size(), sections);
}

const Registration kTarget({
    .name = "binary_archive_parse",
    .covers = "lib/program/archive",
    .run = CheckObjects,
    .generate = Generate,
    .mutate = MutateFields,
    .largest_input = 16384,
    .memory_floor = 128 << 20,  // A compressed section of an ELF file can be large.
});

}  // namespace
}  // namespace profvet::fuzz::binary_archive_parse

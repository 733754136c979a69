// Property: any bytes give a wasm module or object, or a finding. A valid
// file gives the sections that it was made from.

#include "fuzz/harness/mutators.h"
#include "fuzz/harness/target.h"
#include "fuzz/objects/object_files.h"

namespace profvet::fuzz::binary_wasm_parse {
namespace {

std::string Generate(Random& random) {
  const MadeSections sections = GenerateSections(random);
  return RequireSections(WriteWasm(sections, random), 1, sections);
}

const Registration kTarget({
    .name = "binary_wasm_parse",
    .covers = "lib/program/wasm_file",
    .run = CheckObjects,
    .generate = Generate,
    .mutate = MutateFields,
    .largest_input = 16384,
    .memory_floor = 128 << 20,  // A compressed section of an ELF file can be large.
});

}  // namespace
}  // namespace profvet::fuzz::binary_wasm_parse

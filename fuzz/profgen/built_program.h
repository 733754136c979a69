// A made-up program as a compiler would leave it: an ELF file with DWARF and pseudo-probes.

#ifndef PROFVET_FUZZ_PROFGEN_BUILT_PROGRAM_H_
#define PROFVET_FUZZ_PROFGEN_BUILT_PROGRAM_H_

#include <map>
#include <string>
#include <vector>

#include "fuzz/objects/elf_writer.h"
#include "fuzz/profgen/execution.h"

namespace profvet::fuzz {

struct BuildFlags {
  bool probes = false;
  bool flow_sensitive = false;
  // Discriminators, a function without DWARF, a static initializer, and calls without probes.
  bool oddities = false;
};

struct BuiltProgram {
  ElfImage image;
  std::string elf;                   // The image, written.
  std::vector<std::string> names;    // By function. They sort as their GUIDs do.
  std::vector<int64_t> first_lines;  // By function.
  // Whether a call is indirect, by its function's GUID and its probe. A checksum is 1 + GUID /
  // 2^20.
  std::map<std::pair<uint64_t, uint32_t>, bool> indirect;
};

BuiltProgram BuildProgram(const MadeUpProgram& program, BuildFlags flags, Random& random);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_PROFGEN_BUILT_PROGRAM_H_

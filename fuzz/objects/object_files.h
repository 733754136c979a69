// Object files: writers for valid ones, and what must hold for any of a format other than ELF.

#ifndef PROFVET_FUZZ_OBJECTS_OBJECT_FILES_H_
#define PROFVET_FUZZ_OBJECTS_OBJECT_FILES_H_

#include <string>
#include <vector>

#include "fuzz/harness/random.h"

namespace profvet::fuzz {

// Any bytes give objects or a finding. The objects' sections, symbols, modules and mappings can be
// read or give a finding, and what is read comes from the input.
void CheckObjects(Bytes input);

struct MadeSection {
  std::string name;  // Of 16 bytes at most.
  std::string content;
};
using MadeSections = std::vector<MadeSection>;

// Their names differ.
MadeSections GenerateSections(Random& random);

// Each of these picks among the layouts of its format.
std::string WriteMachO(const MadeSections& sections, Random& random);
std::string WriteCoff(const MadeSections& sections, Random& random);
std::string WriteWasm(const MadeSections& sections, Random& random);
std::string WriteUniversal(const std::vector<std::string>& parts, Random& random);
std::string WriteArchive(const std::vector<std::string>& members, Random& random);

// For x86-64. A section .text must be the first, and is loaded at kElfCodeAddress. A section
// .symtab must have its .strtab after it.
inline constexpr uint64_t kElfCodeAddress = 0x1000;
std::string WriteElf(const MadeSections& sections);

// Gives `file` back, after requiring that it opens as `objects` objects, each with `sections`.
std::string RequireSections(std::string file, size_t objects, const MadeSections& sections);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_OBJECTS_OBJECT_FILES_H_

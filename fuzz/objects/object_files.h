// Object files: makers of valid ones, and what must hold for any.

#ifndef PROFVET_FUZZ_OBJECTS_OBJECT_FILES_H_
#define PROFVET_FUZZ_OBJECTS_OBJECT_FILES_H_

#include <string>
#include <vector>

#include "fuzz/harness/mutators.h"
#include "fuzz/harness/target.h"
#include "program/object_file.h"

namespace profvet::fuzz {

// What a reader must find in one object. Offsets in the file are no part of it.
struct ObjectTruth {
  void Add(const program::Section& section, Bytes content);
  void Add(const program::Segment& segment);
  void Add(const program::Symbol& symbol);

  std::string architecture;
  uint32_t pointer_size = 8;
  std::endian order = std::endian::little;
  bool linked = true;
  std::string build_id;
  std::string member;  // "(a.o)" in an archive.
  std::string sections, segments, symbols;
};

// What a finding says after its `file`, and whether it has a cause and a remedy of its own:
// ": byte 8: MESSAGE [rule] +cause +remedy". The rule `bad-binary` is left out. Empty for success.
std::string ComplaintOf(const Status& status, Bytes file);

// One damage to a file, and the complaint that it must draw.
struct Flaw {
  size_t at;
  std::string bytes;  // They replace those at that place. Without any, the file ends there.
  std::string complaint;
};

struct MadeFile {
  std::string bytes;
  std::vector<ObjectTruth> objects;
  std::vector<Flaw> flaws;
};

// Each of these picks among the layouts of its format.
MadeFile MakeElf(Random& random);
MadeFile MakeMachO(Random& random);  // It may be a universal file.
MadeFile MakeCoff(Random& random);
MadeFile MakeWasm(Random& random);
MadeFile MakeArchive(Random& random);

// Any bytes give objects or a finding. The objects' sections, symbols, modules and mappings can be
// read or give a finding, and what is read comes from the input.
void CheckObjects(Bytes input);
// The file that `make` makes, with the input for a seed, is read as what it was made from.
// With one of its flaws, it draws that one's complaint.
void CheckMadeFile(MadeFile (*make)(Random&), Bytes input);

template <MadeFile (*kMake)(Random&)>
Target ObjectFormatTarget(absl::string_view name, absl::string_view covers) {
  return {.name = name,
          .covers = covers,
          .run =
              [](Bytes input) {
                CheckMadeFile(kMake, input);
                CheckObjects(input);
              },
          .generate = [](Random& random) { return kMake(random).bytes; },
          .mutate = MutateFields,
          .largest_input = 16384,
          .memory_floor = 128 << 20};  // A compressed section of an ELF file can be large.
}

struct MadeSection {
  std::string name;
  std::string content;
};
using MadeSections = std::vector<MadeSection>;

// For x86-64. A section .text must be the first, and is loaded at kElfCodeAddress, which is also
// its offset. A section .symtab must have its .strtab after it.
inline constexpr uint64_t kElfCodeAddress = 0x1000;
std::string WriteElf(const MadeSections& sections);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_OBJECTS_OBJECT_FILES_H_

// Writes ELF files of either width and byte order.

#ifndef PROFVET_FUZZ_OBJECTS_ELF_WRITER_H_
#define PROFVET_FUZZ_OBJECTS_ELF_WRITER_H_

#include <elf.h>

#include <string>
#include <vector>

#include "fuzz/harness/random.h"
#include "fuzz/objects/object_files.h"

namespace profvet::fuzz {

// Each of `width` bytes: 4 or 8.
void PutWords(ByteWriter& out, uint32_t width, std::initializer_list<uint64_t> words);

struct ElfSection {
  std::string name;
  std::string content;
  uint64_t address = 0;  // Unless this is 0, the section is loaded, in a segment of its own.
  uint64_t flags = 0;
  uint32_t type = SHT_PROGBITS;
  uint32_t link = 0;
  uint64_t entry_size = 0;
};

struct ElfSymbol {
  std::string name;
  uint16_t section = 0;
  uint64_t address = 0;
  uint64_t size = 0;
  uint8_t type = STT_FUNC;
};

struct ElfImage {
  static ElfImage OfAnyShape(Random& random);
  // What WriteElf writes, for those who need to change it first.
  static ElfImage Of(const MadeSections& sections);

  // Gives the section's number.
  uint16_t Add(ElfSection section);
  void AddSymbols(const std::vector<ElfSymbol>& symbols, bool dynamic = false);
  void AddDynamic(const std::vector<std::pair<uint64_t, std::string>>& entries);
  void AddBuildId(Bytes id);
  std::string Write() const;
  // As profvet reads the written file. Ends the process if it does not.
  std::unique_ptr<program::ObjectFile> Opened() const;

  uint32_t width = 8;
  std::endian order = std::endian::little;
  uint16_t machine = EM_X86_64;
  uint16_t type = ET_DYN;
  std::vector<ElfSection> sections;
};

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_OBJECTS_ELF_WRITER_H_

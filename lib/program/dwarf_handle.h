// The debug information of an ELF file, for libdw.

#ifndef PROFVET_PROGRAM_DWARF_HANDLE_H_
#define PROFVET_PROGRAM_DWARF_HANDLE_H_

#include <elfutils/libdw.h>

#include <memory>

#include "program/elf_file.h"

namespace profvet::program {

using DwarfHandle = std::unique_ptr<Dwarf, int (*)(Dwarf*)>;

// Null if there is none that can be read. `file` must outlive it.
inline DwarfHandle OpenDwarf(const ElfFile& file) {
  return {dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr), dwarf_end};
}

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_DWARF_HANDLE_H_

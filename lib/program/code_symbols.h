// The symbols of a program's code, also when the program itself is stripped.

#ifndef PROFVET_PROGRAM_CODE_SYMBOLS_H_
#define PROFVET_PROGRAM_CODE_SYMBOLS_H_

#include <memory>
#include <vector>

#include "program/object_file.h"

namespace profvet::program {

struct CodeSymbols {
  std::vector<Symbol> list;                // In the order of the symbol table.
  std::unique_ptr<ObjectFile> found_file;  // Holds the names, if a debug file had to be found.
};

// If `file` is stripped, they come from `debug_file`, or if that is null, from the separate debug
// file that `file` refers to.
Result<CodeSymbols> ReadCodeSymbols(const ObjectFile& file, const ObjectFile* debug_file);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_CODE_SYMBOLS_H_

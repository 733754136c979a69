// The source file and line of single addresses, from the DWARF.

#ifndef PROFVET_PROGRAM_SOURCE_LINE_H_
#define PROFVET_PROGRAM_SOURCE_LINE_H_

#include <memory>
#include <string>

#include "program/object_file.h"

namespace profvet::program {

class DwarfFile;

struct SourceLine {
  std::string file;
  uint32_t line = 0;  // 0 if it is not known.
};

class SourceLines {
 public:
  // The result does not refer to `file`.
  static Result<SourceLines> Read(const ObjectFile& file);

  Result<SourceLine> At(uint64_t address) const;

 private:
  std::shared_ptr<const DwarfFile> dwarf_;  // Null if the program has none.
  uint64_t lowest_address_ = UINT64_MAX;    // Of its code.
};

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_SOURCE_LINE_H_

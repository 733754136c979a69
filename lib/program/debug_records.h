// The function records that -profile-correlate=debug-info puts into a module's DWARF.

#ifndef PROFVET_PROGRAM_DEBUG_RECORDS_H_
#define PROFVET_PROGRAM_DEBUG_RECORDS_H_

#include <string>
#include <vector>

#include "program/dwarf_file.h"
#include "program/module.h"

namespace profvet::program {

// Of the function whose counters a record describes. What the DWARF lacks is empty or 0.
struct DebugSource {
  std::string linkage_name;
  std::string file;  // Without the folder in which it was compiled.
  uint64_t line = 0;
};

struct DebugRecord {
  std::string name;
  FunctionRecord record;  // Its name_ref is left 0.
  DebugSource source;
};

// In the order of the DWARF, with those of functions that the linker dropped. Sources take
// longer, because the names of files are in the line tables.
Result<std::vector<DebugRecord>> ReadDebugRecords(const DwarfFile& dwarf, bool with_sources);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_DEBUG_RECORDS_H_

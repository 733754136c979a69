// The function records that -profile-correlate=debug-info puts into a module's DWARF.

#ifndef PROFVET_PROGRAM_DEBUG_RECORDS_H_
#define PROFVET_PROGRAM_DEBUG_RECORDS_H_

#include <string>
#include <vector>

#include "program/dwarf_file.h"
#include "program/module.h"

namespace profvet::program {

struct DebugRecord {
  std::string name;
  FunctionRecord record;  // Its name_ref is left 0.
};

// In the order of the DWARF, with those of functions that the linker dropped.
Result<std::vector<DebugRecord>> ReadDebugRecords(const DwarfFile& dwarf);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_DEBUG_RECORDS_H_

// A module that is built with -profile-correlate writes only counters. The records and names, which
// say whose counters they are, stay in its file.

#ifndef PROFVET_INSTR_CORRELATE_PROGRAM_H_
#define PROFVET_INSTR_CORRELATE_PROGRAM_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "program/debug_records.h"
#include "program/module.h"

namespace profvet::correlate {

struct Program {
  // From the sections that -profile-correlate=binary leaves.
  static Result<Program> FromSections(const std::string& path);
  // From the DWARF of -profile-correlate=debug-info. `path` may be a separate debug file.
  static Result<Program> FromDebugInfo(const std::string& path);
  // From whichever of the two the file has.
  static Result<Program> FromEither(const std::string& path);
  static Result<Program> InFile(const program::ObjectFile& file);

  // One for each function that the linker kept. `records` are decoded as that version has them.
  std::vector<program::FunctionRecord> Functions(uint32_t raw_version) const;

  program::Module module;
  std::string names;  // Encoded as in a raw profile.

  // FromSections fills the first of these, and FromDebugInfo the second.
  std::string records;
  std::vector<program::FunctionRecord> debug_records;
};

// See program::ReadDebugRecords. Fails if the file has no DWARF.
Result<std::vector<program::DebugRecord>> DebugRecordsOf(const program::ObjectFile& file,
                                                         bool with_sources);

}  // namespace profvet::correlate

#endif  // PROFVET_INSTR_CORRELATE_PROGRAM_H_

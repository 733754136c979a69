#include "program/source_line.h"

#include <dwarf.h>

#include <algorithm>

#include "program/dwarf_file.h"
#include "program/line_table.h"

namespace profvet::program {

Result<SourceLines> SourceLines::Read(const ObjectFile& file) {
  SourceLines lines;
  ASSIGN_OR_RETURN(lines.dwarf_, DwarfFile::Read(file));
  for (const Section& section : file.sections()) {
    if (section.executable)
      lines.lowest_address_ = std::min(lines.lowest_address_, section.address);
  }
  return lines;
}

Result<SourceLine> SourceLines::At(uint64_t address) const {
  SourceLine found;
  if (dwarf_ == nullptr) return found;
  RETURN_IF_ERROR(dwarf_->ForEachUnit([&](Dwarf_Die& root) -> Status {
    const std::optional<uint64_t> offset = NumberAttribute(root, DW_AT_stmt_list);
    if (found.line != 0 || !offset || dwarf_haspc(&root, address) != 1) return {};
    ASSIGN_OR_RETURN(const LineTable table, LineTable::Parse(dwarf_->Content("line"), *offset,
                                                             dwarf_->order(), lowest_address_));
    // Only libdw knows the file, but its row may be one of dropped code: see line_table.h.
    Dwarf_Line* row = dwarf_getsrc_die(&root, address);
    const char* file = dwarf_linesrc(row, nullptr, nullptr);
    const uint32_t line = table.At(address).line;
    int its_line = 0;
    dwarf_lineno(row, &its_line);
    if (file != nullptr && static_cast<uint32_t>(its_line) == line) found = {file, line};
    return {};
  }));
  return found;
}

}  // namespace profvet::program

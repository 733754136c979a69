// One compilation unit of DWARF, whether its entries are in the program or in a .dwo file.

#ifndef PROFVET_PROGRAM_DWARF_UNIT_H_
#define PROFVET_PROGRAM_DWARF_UNIT_H_

#include <elfutils/libdw.h>

#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "base/cursor.h"
#include "program/dwarf_file.h"
#include "program/line_table.h"

namespace profvet::program {

class DwarfUnit {
 public:
  using RangeVisitor = absl::FunctionRef<void(uint64_t start, uint64_t end)>;

  // `root` is one that file.ForEachUnit gave. Code below `lowest_address` was dropped by the
  // linker. The unit refers to `file`.
  static Result<DwarfUnit> Open(const DwarfFile& file, Dwarf_Die& root, uint64_t lowest_address);

  // The file that holds the entries, and the first of them.
  const DwarfFile& entries() const { return split_.file != nullptr ? *split_.file : *file_; }
  Dwarf_Die& root() { return split_.file != nullptr ? split_.root : root_; }

  // Visits the ranges of an entry's code that are neither empty nor dropped.
  Status ForEachRange(Dwarf_Die& entry, RangeVisitor visit);
  // The first call reads the line table.
  Result<LineRow> LineAt(uint64_t address);

 private:
  DwarfUnit(const DwarfFile& file, const Dwarf_Die& root, uint64_t lowest_address)
      : file_(&file), root_(root), lowest_address_(lowest_address) {}

  Status ForEachSplitRange(Dwarf_Die& entry, RangeVisitor visit);
  void ReadRangesOfVersion4(Cursor& list, RangeVisitor visit);
  void ReadRangesOfVersion5(Cursor& list, RangeVisitor visit);

  const DwarfFile* file_;
  Dwarf_Die root_;  // In the program. Of a split unit, this is the skeleton.
  uint64_t lowest_address_;
  DwarfFile::SplitUnit split_;
  AddressTable addresses_;
  std::optional<LineTable> lines_;
};

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_DWARF_UNIT_H_

// The line and the discriminator of each address in one unit of DWARF 2 to 5.
//
// libdw sorts all rows of a unit into one list. The linker leaves the code that it dropped at
// address 0, so in a position-independent program those rows get mixed with the rows of live code.
// This reader keeps the sequences apart. It also skips the file names, which profiles do not use.

#ifndef PROFVET_PROGRAM_LINE_TABLE_H_
#define PROFVET_PROGRAM_LINE_TABLE_H_

#include <bit>
#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "base/status.h"

namespace profvet::program {

struct LineRow {
  uint64_t address = 0;
  uint32_t line = 0;
  uint32_t discriminator = 0;
};

class LineTable {
 public:
  // Reads the table at `offset` in .debug_line. Sequences that start below `lowest_address` belong
  // to dropped code, and are left out.
  static Result<LineTable> Parse(Bytes section, uint64_t offset, std::endian order,
                                 uint64_t lowest_address);

  // The last row at or before `address` in its sequence. Line 0 if there is none.
  LineRow At(uint64_t address) const;

 private:
  class Program;
  struct Sequence {
    uint64_t start = 0;
    uint64_t end = 0;
    size_t first_row = 0;
    size_t end_row = 0;
  };

  std::vector<LineRow> rows_;
  std::vector<Sequence> sequences_;  // Sorted by start.
};

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_LINE_TABLE_H_

// What the DWARF says was inlined into one function, and where.

#ifndef PROFVET_PROGRAM_INLINE_TREE_H_
#define PROFVET_PROGRAM_INLINE_TREE_H_

#include <cstdint>
#include <vector>

#include "program/dwarf_unit.h"
#include "program/function_map.h"

namespace profvet::program {

class InlineTree {
 public:
  static Result<InlineTree> Read(DwarfUnit& unit, Dwarf_Die& subprogram);

  // Sets `frames` to the stack of `address`, outermost first. `row` is the address's own line.
  void StackAt(uint64_t address, LineRow row, std::vector<InlineFrame>& frames) const;

 private:
  // The function itself is scope 0, and each inlined call is another.
  struct Scope {
    absl::string_view function;
    uint32_t declaration_line = 0;
    uint32_t call_line = 0;  // In the parent.
    uint32_t call_discriminator = 0;
    uint32_t parent = 0;
  };
  // It reaches to the start of the next piece.
  struct Piece {
    uint64_t start = 0;
    uint32_t scope = 0;
  };

  static Scope ScopeOf(Dwarf_Die& entry, uint32_t parent);

  std::vector<Scope> scopes_;
  std::vector<Piece> pieces_;  // The first starts at address 0.
};

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_INLINE_TREE_H_

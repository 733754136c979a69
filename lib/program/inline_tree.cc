#include "program/inline_tree.h"

#include <dwarf.h>

#include <algorithm>
#include <iterator>
#include <map>

namespace profvet::program {

InlineTree::Scope InlineTree::ScopeOf(Dwarf_Die& entry, uint32_t parent) {
  constexpr unsigned kCallDiscriminator = 0x2136;  // DW_AT_GNU_discriminator, which dwarf.h lacks.
  Dwarf_Attribute storage;
  Dwarf_Word declared = 0;
  dwarf_formudata(dwarf_attr_integrate(&entry, DW_AT_decl_line, &storage), &declared);
  const auto number = [&](unsigned kind) {
    return static_cast<uint32_t>(NumberAttribute(entry, kind).value_or(0));
  };
  return {CanonicalName(LinkageNameOf(entry)), static_cast<uint32_t>(declared),
          number(DW_AT_call_line), number(kCallDiscriminator), parent};
}

Result<InlineTree> InlineTree::Read(DwarfUnit& unit, Dwarf_Die& subprogram) {
  constexpr uint32_t kOtherFunction = UINT32_MAX;
  InlineTree tree;
  tree.scopes_.push_back(ScopeOf(subprogram, 0));
  // Parents come first, so each scope's ranges are laid over those of its parent.
  std::map<uint64_t, uint32_t> scope_from = {{0, 0}};
  const auto cover = [&](uint64_t start, uint64_t end) {
    const auto after = scope_from.upper_bound(end);
    const uint32_t resumed = std::prev(after)->second;
    scope_from.erase(scope_from.lower_bound(start), after);
    scope_from.emplace_hint(after, start, tree.scopes_.size() - 1);
    scope_from.emplace_hint(after, end, resumed);
  };
  std::vector<uint32_t> enclosing = {0};  // For each depth, the scope that entries there lie in.
  RETURN_IF_ERROR(unit.entries().ForEachBelow(subprogram, [&](Dwarf_Die& entry, int depth) {
    enclosing.resize(depth + 1);
    const int tag = dwarf_tag(&entry);
    const uint32_t outer = tag == DW_TAG_subprogram ? kOtherFunction : enclosing.back();
    const bool inlined = tag == DW_TAG_inlined_subroutine && outer != kOtherFunction;
    enclosing.push_back(inlined ? tree.scopes_.size() : outer);
    if (!inlined) return Status();
    tree.scopes_.push_back(ScopeOf(entry, outer));
    return unit.ForEachRange(entry, cover);
  }));
  tree.pieces_.reserve(scope_from.size());
  for (const auto& [start, scope] : scope_from) tree.pieces_.push_back({start, scope});
  return tree;
}

void InlineTree::StackAt(uint64_t address, LineRow row, std::vector<InlineFrame>& frames) const {
  frames.clear();
  uint32_t index = std::ranges::upper_bound(pieces_, address, {}, &Piece::start)[-1].scope;
  while (true) {
    const Scope& scope = scopes_[index];
    frames.push_back(
        {scope.function, (row.line - scope.declaration_line) & UINT16_MAX, row.discriminator});
    // A profile has no place for a function without a name, or for what is inlined into it.
    if (scope.function.empty()) frames.clear();
    if (index == 0) break;
    row = {address, scope.call_line, scope.call_discriminator};
    index = scope.parent;
  }
  std::ranges::reverse(frames);
}

}  // namespace profvet::program

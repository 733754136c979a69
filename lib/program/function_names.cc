#include "program/function_names.h"

#include <dwarf.h>

#include "program/dwarf_file.h"

namespace profvet::program {

Result<std::vector<std::string>> FunctionNames(const ObjectFile& file) {
  ASSIGN_OR_RETURN(const absl::Span<const Symbol> symbols, file.Symbols());
  std::vector<std::string> names;
  for (const Symbol& symbol : symbols) {
    if (symbol.function) names.emplace_back(symbol.name);
  }
  // In an object file, the references to strings are yet to be relocated.
  if (!file.linked()) return names;
  ASSIGN_OR_RETURN(const std::unique_ptr<DwarfFile> dwarf, DwarfFile::Read(file));
  if (dwarf == nullptr) return names;
  RETURN_IF_ERROR(dwarf->ForEachEntry([&](Dwarf_Die& entry, const AddressTable&) {
    if (dwarf_tag(&entry) != DW_TAG_subprogram || dwarf_hasattr(&entry, DW_AT_declaration)) return;
    if (const absl::string_view name = LinkageNameOf(entry); !name.empty())
      names.emplace_back(name);
  }));
  return names;
}

}  // namespace profvet::program

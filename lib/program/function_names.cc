#include "program/function_names.h"

#include <dwarf.h>

#include "program/dwarf_file.h"

namespace profvet::program {
namespace {

const char* LinkageNameOf(Dwarf_Die* function) {
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    Dwarf_Attribute attribute;
    if (dwarf_attr_integrate(function, name, &attribute)) return dwarf_formstring(&attribute);
  }
  return nullptr;
}

}  // namespace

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
    if (const char* name = LinkageNameOf(&entry)) names.emplace_back(name);
  }));
  return names;
}

}  // namespace profvet::program

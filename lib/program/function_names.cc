#include "program/function_names.h"

#include <dwarf.h>
#include <elf.h>

#include "program/dwarf_handle.h"

namespace profvet::program {
namespace {

const char* LinkageNameOf(Dwarf_Die* function) {
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    Dwarf_Attribute attribute;
    if (dwarf_attr_integrate(function, name, &attribute)) return dwarf_formstring(&attribute);
  }
  return nullptr;
}

void AddDebugNames(const ElfFile& file, std::vector<std::string>& names) {
  const DwarfHandle dwarf = OpenDwarf(file);
  if (dwarf == nullptr) return;
  const auto add = [](Dwarf_Die* function, void* into) -> int {
    if (const char* name = LinkageNameOf(function)) {
      static_cast<std::vector<std::string>*>(into)->emplace_back(name);
    }
    return DWARF_CB_OK;
  };
  Dwarf_Die root;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf.get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0;) {
    dwarf_getfuncs(&root, add, &names, 0);
  }
}

}  // namespace

Result<std::vector<std::string>> FunctionNames(const ElfFile& file) {
  ASSIGN_OR_RETURN(const std::vector<Symbol> symbols, file.Symbols());
  std::vector<std::string> names;
  for (const Symbol& symbol : symbols) {
    if (symbol.function) names.emplace_back(symbol.name);
  }
  // In an object file, the references to strings are yet to be relocated.
  if (file.type() != ET_REL) AddDebugNames(file, names);
  return names;
}

}  // namespace profvet::program

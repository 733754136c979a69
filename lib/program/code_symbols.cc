#include "program/code_symbols.h"

#include "program/debug_link.h"

namespace profvet::program {

Result<CodeSymbols> ReadCodeSymbols(const ObjectFile& file, const ObjectFile* debug_file) {
  CodeSymbols result;
  const ObjectFile* source = &file;
  if (file.FindSection(".symtab") == nullptr) {
    if (debug_file == nullptr) {
      ASSIGN_OR_RETURN(result.found_file, FindDebugFile(file));
      debug_file = result.found_file.get();
    }
    if (debug_file != nullptr) source = debug_file;
  }
  ASSIGN_OR_RETURN(const absl::Span<const Symbol> symbols, source->Symbols());
  for (const Symbol& symbol : symbols) {
    if (symbol.in_code) result.list.push_back(symbol);
  }
  return result;
}

}  // namespace profvet::program

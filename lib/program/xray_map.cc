#include "program/xray_map.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/cursor.h"
#include "program/debug_link.h"
#include "program/dwarf_file.h"
#include "program/rules.h"

namespace profvet::program {
namespace {

std::string LocationInUnit(Dwarf_Die& unit, uint64_t address) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  int line = 0;
  int column = 0;
  if (dwarf_lineno(row, &line) != 0 || dwarf_linecol(row, &column) != 0) return "";
  const absl::string_view path = absl::NullSafeStringView(dwarf_linesrc(row, nullptr, nullptr));
  return absl::StrCat(path.substr(path.rfind('/') + 1), ":", line, ":", column);
}

Result<std::vector<std::string>> OwnFunctionSymbolsAt(const ObjectFile& file,
                                                      const std::vector<uint64_t>& addresses) {
  ASSIGN_OR_RETURN(const absl::Span<const Symbol> symbols, file.Symbols());
  absl::flat_hash_map<uint64_t, absl::string_view> by_address;
  for (const Symbol& symbol : symbols) {
    if (symbol.function) by_address.try_emplace(symbol.address, symbol.name);
  }
  std::vector<std::string> names;
  names.reserve(addresses.size());
  for (const uint64_t address : addresses) names.emplace_back(by_address[address]);
  return names;
}

}  // namespace

Result<std::vector<uint64_t>> DecodeXrayMap(Bytes sleds, uint64_t address, uint32_t pointer_size,
                                            std::endian order) {
  const uint64_t sled_size = 4 * pointer_size;
  if (sleds.size() % sled_size != 0) {
    return Finding(kBadBinary, absl::StrCat("xray_instr_map has ", sleds.size(),
                                            " bytes, which is no multiple of ", sled_size));
  }
  std::vector<uint64_t> functions;
  for (Cursor cursor(sleds, order, address); !cursor.AtEnd();) {
    Cursor sled = cursor.Sub(sled_size);
    sled.Skip(pointer_size);
    const uint64_t field_address = sled.offset();
    uint64_t function = sled.Pointer(pointer_size);
    sled.Skip(2);  // The sled's kind does not matter here, so kinds yet to come do no harm.
    const bool relative = sled.U8() >= 2;
    if (relative) function += field_address;
    if (pointer_size == 4) function &= UINT32_MAX;
    if (functions.empty() || functions.back() != function) functions.push_back(function);
  }
  return functions;
}

Result<std::vector<uint64_t>> ReadXrayMap(const ObjectFile& file) {
  const Section* section = file.FindSection("xray_instr_map");
  if (section == nullptr || !file.linked()) {
    Finding finding(kBadBinary, section == nullptr ? "has no XRay instrumentation map"
                                                   : "is an object file, which has no ids yet");
    finding.cause =
        "It is not the linked program, or was built without -fxray-instrument, or all its "
        "functions are below -fxray-instruction-threshold.";
    finding.remedy =
        "Name the program that wrote the log, and compile it with -fxray-instrument "
        "-fxray-instruction-threshold=1.";
    return Status(finding).In(file.path());
  }
  if (!section->stored) return OnlyDebugInfo(file.path(), "XRay instrumentation map");
  ASSIGN_OR_RETURN(const std::string sleds, file.Read(section));
  return DecodeXrayMap(sleds, section->address, file.pointer_size(), file.order()).In(file.path());
}

Result<std::vector<std::string>> FunctionSymbolsAt(const ObjectFile& file,
                                                   const std::vector<uint64_t>& addresses) {
  ASSIGN_OR_RETURN(std::vector<std::string> names, OwnFunctionSymbolsAt(file, addresses));
  if (std::ranges::none_of(names, &std::string::empty)) return names;
  ASSIGN_OR_RETURN(const std::unique_ptr<ObjectFile> separate, FindDebugFile(file));
  if (separate == nullptr) return names;
  ASSIGN_OR_RETURN(std::vector<std::string> more, OwnFunctionSymbolsAt(*separate, addresses));
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = std::move(more[i]);
  }
  return names;
}

// Clang writes no .debug_aranges, on which libdw's own search by address depends.
Result<std::vector<std::string>> SourceLocationsAt(const ObjectFile& file,
                                                   const std::vector<uint64_t>& addresses) {
  std::map<uint64_t, std::string> found;
  for (const uint64_t address : addresses) found.try_emplace(address);
  ASSIGN_OR_RETURN(const std::unique_ptr<DwarfFile> dwarf, DwarfFile::Read(file));
  if (dwarf == nullptr) return std::vector<std::string>(addresses.size());
  RETURN_IF_ERROR(dwarf->ForEachUnit([&](Dwarf_Die& unit) {
    Dwarf_Addr base = 0;
    Dwarf_Addr begin = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&unit, next, &base, &begin, &end)) > 0;) {
      // The linker leaves the code that it dropped at address 0 or 1.
      if (begin <= 1) continue;
      for (auto it = found.lower_bound(begin); it != found.end() && it->first < end; ++it) {
        if (it->second.empty()) it->second = LocationInUnit(unit, it->first);
      }
    }
    return Status();
  }));
  std::vector<std::string> locations;
  locations.reserve(addresses.size());
  for (const uint64_t address : addresses) locations.push_back(found[address]);
  return locations;
}

}  // namespace profvet::program

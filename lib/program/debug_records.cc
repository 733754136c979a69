// Each function has a variable __profc_NAME for its counters, with three annotations as children.

#include "program/debug_records.h"

#include <dwarf.h>

#include "absl/strings/match.h"

namespace profvet::program {
namespace {

absl::string_view EntryName(Dwarf_Die& entry) {
  return absl::NullSafeStringView(dwarf_diename(&entry));
}

std::optional<uint64_t> VariableAddress(Dwarf_Die& variable, const AddressTable& addresses) {
  Dwarf_Attribute location;
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (dwarf_getlocation(dwarf_attr(&variable, DW_AT_location, &location), &steps, &count) != 0 ||
      count != 1) {
    return std::nullopt;
  }
  if (steps->atom == DW_OP_addr) return steps->number;
  if (steps->atom != DW_OP_addrx && steps->atom != DW_OP_GNU_addr_index) return std::nullopt;
  return addresses.At(steps->number);
}

std::optional<DebugRecord> RecordOf(Dwarf_Die& variable, const AddressTable& addresses) {
  const std::optional<uint64_t> address = VariableAddress(variable, addresses);
  Dwarf_Die note;
  if (!address || dwarf_child(&variable, &note) != 0) return std::nullopt;
  const char* name = nullptr;
  std::optional<uint64_t> hash;
  Dwarf_Word counters = 0;
  do {
    Dwarf_Attribute storage;
    Dwarf_Attribute* value = dwarf_attr(&note, DW_AT_const_value, &storage);
    const absl::string_view key = EntryName(note);
    Dwarf_Word number = 0;
    if (key == "Function Name") name = dwarf_formstring(value);
    if (key == "CFG Hash" && dwarf_formudata(value, &number) == 0) hash = number;
    if (key == "Num Counters" && dwarf_formudata(value, &number) == 0) counters = number;
  } while (dwarf_siblingof(&note, &note) == 0);
  if (name == nullptr || !hash || counters > UINT32_MAX) return std::nullopt;
  return DebugRecord{name,
                     {.hash = *hash,
                      .counters_address = *address,
                      .num_counters = static_cast<uint32_t>(counters)}};
}

}  // namespace

Result<std::vector<DebugRecord>> ReadDebugRecords(const DwarfFile& dwarf) {
  std::vector<DebugRecord> records;
  RETURN_IF_ERROR(dwarf.ForEachEntry([&](Dwarf_Die& entry, const AddressTable& addresses) {
    if (dwarf_tag(&entry) != DW_TAG_variable ||
        !absl::StartsWith(EntryName(entry), format::kCountersSymbolPrefix)) {
      return;
    }
    if (auto record = RecordOf(entry, addresses)) records.push_back(*std::move(record));
  }));
  return records;
}

}  // namespace profvet::program

// Each function has a variable __profc_NAME for its counters, with three annotations as children.

#include "program/debug_records.h"

#include <dwarf.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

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

// `root` is that of the unit in the program, which has the line table of a split unit too.
DebugSource SourceOf(Dwarf_Die& function, Dwarf_Die root, bool is_split) {
  DebugSource source{.linkage_name = std::string(LinkageNameOf(function))};
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&function, DW_AT_decl_line, &attribute), &number) == 0) {
    source.line = number;
  }
  if (dwarf_formudata(dwarf_attr_integrate(&function, DW_AT_decl_file, &attribute), &number) != 0) {
    return source;
  }
  // After link-time optimisation, the declaration may be in another unit.
  if (!is_split) {
    dwarf_cu_die(attribute.cu, &root, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  }
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&root, &files, nullptr) != 0) return source;
  const char* folder = dwarf_formstring(dwarf_attr(&root, DW_AT_comp_dir, &attribute));
  source.file = std::string(
      absl::StripPrefix(absl::NullSafeStringView(dwarf_filesrc(files, number, nullptr, nullptr)),
                        folder != nullptr ? absl::StrCat(folder, "/") : ""));
  return source;
}

}  // namespace

Result<std::vector<DebugRecord>> ReadDebugRecords(const DwarfFile& dwarf, bool with_sources) {
  RETURN_IF_ERROR(dwarf.CheckSelfContained());
  std::vector<DebugRecord> records;
  RETURN_IF_ERROR(dwarf.ForEachUnit([&](Dwarf_Die& root) -> Status {
    const AddressTable addresses = dwarf.AddressesOf(root);
    ASSIGN_OR_RETURN(DwarfFile::SplitUnit split, dwarf.OpenSplitUnit(root));
    const bool is_split = split.file != nullptr;
    std::vector<Dwarf_Die> parents;
    const auto visit = [&](Dwarf_Die& entry, int depth) {
      parents.resize(depth);
      if (dwarf_tag(&entry) == DW_TAG_variable &&
          absl::StartsWith(EntryName(entry), format::kCountersSymbolPrefix)) {
        if (std::optional<DebugRecord> record = RecordOf(entry, addresses)) {
          if (with_sources && depth > 0) record->source = SourceOf(parents.back(), root, is_split);
          records.push_back(*std::move(record));
        }
      }
      parents.push_back(entry);
      return Status();
    };
    return is_split ? split.file->ForEachBelow(split.root, visit) : dwarf.ForEachBelow(root, visit);
  }));
  return records;
}

}  // namespace profvet::program

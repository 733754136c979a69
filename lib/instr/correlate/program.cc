#include "instr/correlate/program.h"

#include <dwarf.h>

#include <optional>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/cursor.h"
#include "instr/correlate/rules.h"
#include "instr/io/sections.h"
#include "program/dwarf_handle.h"

namespace profvet::correlate {
namespace {

// Namespaces and functions nest far less deeply; the walk must not overflow the stack.
constexpr int kDeepestEntry = 256;

Finding Lacks(const std::string& path, absl::string_view what) {
  Finding finding(kNoCorrelationData, absl::StrCat("has no ", what));
  finding.file = path;
  return finding;
}

Result<Program> DescribeProgram(const program::ElfFile& elf) {
  const program::Section* counters = elf.FindSection("__llvm_prf_cnts");
  if (counters == nullptr) return Lacks(elf.path(), "profile counters");
  const program::Section* bitmaps = elf.FindSection("__llvm_prf_bits");
  return Program{
      .path = elf.path(),
      .build_id = std::string(elf.BuildId()),
      .order = elf.order(),
      .pointer_size = elf.pointer_size(),
      .counters = {counters->address, counters->size},
      .bitmaps = bitmaps != nullptr ? Extent{bitmaps->address, bitmaps->size} : Extent()};
}

absl::string_view EntryName(Dwarf_Die& entry) {
  return absl::NullSafeStringView(dwarf_diename(&entry));
}

std::optional<uint64_t> VariableAddress(Dwarf_Die& variable) {
  Dwarf_Attribute location;
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (dwarf_getlocation(dwarf_attr(&variable, DW_AT_location, &location), &steps, &count) != 0 ||
      count != 1) {
    return std::nullopt;
  }
  if (steps->atom == DW_OP_addr) return steps->number;
  Dwarf_Attribute indexed;
  Dwarf_Addr address = 0;
  if (dwarf_getlocation_attr(&location, steps, &indexed) != 0) return std::nullopt;
  return dwarf_formaddr(&indexed, &address) == 0 ? std::optional(address) : std::nullopt;
}

// Each function has a variable __profc_NAME, with three annotations as its children.
struct ProbeFinder {
  void Visit(Dwarf_Die& parent, int depth) {
    Dwarf_Die entry;
    if (depth > kDeepestEntry || dwarf_child(&parent, &entry) != 0) return;
    do {
      if (dwarf_tag(&entry) != DW_TAG_variable) {
        Visit(entry, depth + 1);
      } else if (absl::StartsWith(EntryName(entry), "__profc_")) {
        Add(entry);
      }
    } while (dwarf_siblingof(&entry, &entry) == 0);
  }

  void Add(Dwarf_Die& variable) {
    const std::optional<uint64_t> address = VariableAddress(variable);
    Dwarf_Die note;
    if (!address || dwarf_child(&variable, &note) != 0) return;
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
    if (name == nullptr || !hash || counters > UINT32_MAX) return;
    probes.push_back({.name_ref = names.emplace_back(name).ref(),
                      .hash = *hash,
                      .counters_address = *address,
                      .num_counters = static_cast<uint32_t>(counters)});
  }

  std::vector<Probe> probes;
  std::vector<instr::Name> names;
};

std::vector<Probe> ProbesInRecords(const Program& program, uint32_t version) {
  const format::RawRecordFields layout = format::RecordFieldsOf(version, program.pointer_size);
  std::vector<Probe> probes;
  for (Cursor all(program.records, program.order); !all.AtEnd();) {
    // The last record may lack its padding.
    const Bytes bytes = all.Take(std::min<uint64_t>(layout.stride, all.remaining()));
    const auto at = [&](uint32_t offset) {
      Cursor cursor(bytes, program.order);
      cursor.Skip(offset);
      return cursor;
    };
    Probe& probe = probes.emplace_back(
        Probe{.name_ref = at(0).U64(),
              .hash = at(8).U64(),
              .counters_address = at(layout.counter_ptr).Pointer(program.pointer_size),
              .num_counters = at(layout.num_counters).U32()});
    if (layout.bitmap_ptr == 0) continue;
    probe.bitmap_address = at(layout.bitmap_ptr).Pointer(program.pointer_size);
    probe.num_bitmap_bytes = at(layout.num_bitmap_bytes).U32();
  }
  return probes;
}

}  // namespace

Result<Program> Program::FromSections(const std::string& path) {
  ASSIGN_OR_RETURN(const program::ElfFile elf, program::ElfFile::Open(path));
  ASSIGN_OR_RETURN(Program program, DescribeProgram(elf));
  ASSIGN_OR_RETURN(const Bytes records, elf.Read("__llvm_covdata"));
  ASSIGN_OR_RETURN(const Bytes names, elf.Read("__llvm_covnames"));
  if (records.empty() || names.empty()) return Lacks(path, "__llvm_covdata or __llvm_covnames");
  program.records = std::string(records);
  program.names = std::string(names);
  return program;
}

Result<Program> Program::FromDebugInfo(const std::string& path) {
  ASSIGN_OR_RETURN(const program::ElfFile elf, program::ElfFile::Open(path));
  ASSIGN_OR_RETURN(Program program, DescribeProgram(elf));
  const program::DwarfHandle dwarf = program::OpenDwarf(elf);
  if (dwarf == nullptr) return Lacks(path, absl::StrCat("readable DWARF: ", dwarf_errmsg(-1)));
  ProbeFinder finder;
  Dwarf_CU* unit = nullptr;
  uint8_t kind = 0;
  Dwarf_Die root;
  int more = 0;
  while ((more = dwarf_get_units(dwarf.get(), unit, &unit, nullptr, &kind, &root, nullptr)) == 0) {
    if (kind == DW_UT_skeleton) return Lacks(path, "DWARF of its own: it is split into .dwo files");
    finder.Visit(root, 0);
  }
  if (more < 0) return Lacks(path, absl::StrCat("readable DWARF: ", dwarf_errmsg(-1)));
  if (finder.probes.empty()) return Lacks(path, "__profc_ variables in its DWARF");
  program.debug_probes = std::move(finder.probes);
  ASSIGN_OR_RETURN(program.names, instr::EncodeNames(finder.names, false).In(path));
  return program;
}

std::vector<Probe> Program::Probes(uint32_t raw_version) const {
  std::vector<Probe> probes = records.empty() ? debug_probes : ProbesInRecords(*this, raw_version);
  // The copies of an inline function that the linker dropped point at the kept one, or nowhere.
  absl::flat_hash_set<uint64_t> seen(probes.size());
  std::erase_if(probes, [&](const Probe& probe) {
    return probe.counters_address - counters.offset >= counters.size ||
           !seen.insert(probe.counters_address).second;
  });
  return probes;
}

}  // namespace profvet::correlate

// Property: whatever a program's code and debug sections hold, each walk over its DWARF gives a
// result or a finding, function ranges are in order, and instructions do not overlap. Generated
// DWARF gives the functions, inline stacks, lines and records that it was made from. A known
// damage draws its finding.
//
// The input is a list of sections, each after its 16-bit size, so that mutations reach the DWARF
// and leave the ELF file around it whole.

#include <dwarf.h>
#include <elf.h>

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/cursor.h"
#include "base/md5.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/objects/dwarf_writer.h"
#include "os/output_file.h"
#include "program/debug_records.h"
#include "program/function_map.h"
#include "program/function_names.h"
#include "program/machine_code.h"
#include "program/source_line.h"
#include "program/xray_map.h"

namespace profvet::fuzz::program_dwarf {
namespace {

using absl::StrCat;
using dwarf::kSize, dwarf::kSlot, dwarf::kStart, dwarf::UnitWriter;
using program::InlineFrame;

constexpr const char* kSections[] = {
    ".text",           ".debug_info", ".debug_abbrev", ".debug_line",        ".debug_ranges",
    ".debug_rnglists", ".debug_addr", ".debug_str",    ".debug_str_offsets", ".debug_line_str"};

std::unique_ptr<program::ObjectFile> ProgramOf(Bytes input) {
  ElfImage image{.machine = static_cast<uint16_t>(input.size() % 2 == 0 ? EM_X86_64 : EM_AARCH64)};
  Cursor cursor(input);
  for (const char* name : kSections) {
    const uint64_t size = cursor.U16();
    image.Add({name, std::string(cursor.Take(std::min(size, cursor.remaining())))});
  }
  image.sections[0] = {".text", image.sections[0].content, kStart, SHF_EXECINSTR};
  image.AddSymbols({{"f", 1, kStart, kSize}});
  return image.Opened();
}

void CheckMapOf(const UnitWriter& unit, const program::ObjectFile& file, bool fill) {
  const auto map = RequireOk(program::FunctionMap::Read(file, {.fill_from_symbols = fill}),
                             "generated DWARF is accepted");
  auto functions = unit.functions;
  std::erase_if(functions, [&](const auto& it) { return !fill && !it.second.in_dwarf; });
  Require(map->has_dwarf() && map->ranges().size() == functions.size(),
          "each function has its range");
  std::vector<InlineFrame> frames;
  for (uint64_t at = 0; at < kSize; ++at) {
    RequireOk(map->InlineStackAt(kStart + at, frames), "a generated function is accepted");
    Require(frames == unit.stacks[at], "an address has the stack that it was given");
    const auto made = functions.find(at / kSlot * kSlot);
    const program::FunctionRange* range = map->RangeAt(kStart + at);
    Require((range != nullptr) == (made != functions.end() && at < made->second.end),
            "a range holds its addresses");
    if (range == nullptr || at % kSlot != 0) continue;
    const program::Function& function = map->functions()[range->function];
    const size_t namesakes = std::ranges::count(
        functions, function.name, [](const auto& it) { return Bytes(it.second.name); });
    Require(function.name == made->second.name && function.ranges.size() == namesakes &&
                std::ranges::count(function.ranges, range - map->ranges().data()) == 1 &&
                range->is_entry == (namesakes == 1 || made->second.has_entry_symbol),
            "a range has its function, and knows whether it is the entry");
  }
}

void CheckGenerated(Random random) {
  const MemoryFile dwo;
  const UnitWriter unit(random, ElfImage::OfAnyShape(random), random.OneIn(2) ? dwo.path() : "");
  RequireOk(WriteFile(dwo.path(), unit.dwo.Write()), "the split unit can be written");
  const auto file = unit.image.Opened();
  CheckMapOf(unit, *file, random.OneIn(2));

  const auto names = RequireOk(program::FunctionNames(*file), "generated names are accepted");
  Require(std::multiset(names.begin(), names.end()) == unit.names, "every function is named");
  std::string records;
  for (const auto& [name, record, source] :
       RequireOk(ReadDebugRecords(**program::DwarfFile::Read(*file), true),
                 "generated records are accepted")) {
    records +=
        StrCat(name, " ", record.hash, " ", record.counters_address, " ", record.num_counters, " ",
               source.linkage_name, " ", source.file, ":", source.line, "\n");
  }
  RequireSame(records, unit.records, "the records are those that were made");

  const program::SourceLines lines =
      RequireOk(program::SourceLines::Read(*file), "generated lines are accepted");
  const uint64_t at = random.Below(kSize);
  const uint32_t line = unit.lines[at];
  const program::SourceLine found =
      RequireOk(lines.At(kStart + at), "a generated line is accepted");
  RequireSame(StrCat(found.file, ":", found.line), StrCat(line == 0 ? "" : "/src/a.c", ":", line),
              "an address has its line");
  if (line == 0) return;
  const std::vector<std::string> places = {"", StrCat("a.c:", line, ":3")};
  Require(*SourceLocationsAt(*file, {kStart + kSize, kStart + at}) == places,
          "an address has its place");
}

// Reads the functions, and the inline stack of each.
Status ReadStacks(const ElfImage& image) {
  const auto file =
      RequireOk(OpenObject(program::ObjectSource::FromBytes(image.Write(), "made")), "it opens");
  ASSIGN_OR_RETURN(const auto map, program::FunctionMap::Read(*file));
  std::vector<InlineFrame> frames;
  for (const auto& range : map->ranges()) RETURN_IF_ERROR(map->InlineStackAt(range.start, frames));
  return {};
}

void CheckRefusal(Random random) {
  const MemoryFile dwo;
  const uint64_t flaw = random.Below(8);
  const bool split = flaw < 3 || random.OneIn(2);
  const int nesting = flaw == 7 ? random.Pick({256, 257}) : 0;
  UnitWriter unit(random, {}, split ? dwo.path() : "", nesting);
  const auto content = [](ElfImage& image, const char* name) -> std::string& {
    return std::ranges::find(image.sections, name, &ElfSection::name)->content;
  };
  const auto unreadable = [](const std::string& why) {
    return ": cannot read the DWARF: " + why + " +cause +remedy";
  };
  std::string& lines = content(unit.image, ".debug_line");
  const size_t version_at = lines.starts_with("\xff\xff\xff\xff") ? 12 : 4;
  std::string wanted;
  if (flaw == 0) {
    content(unit.image, ".debug_addr").resize(random.Pick({7, 8, 15}));
    wanted = unreadable("an index is past the end of .debug_addr");
  } else if (flaw < 3) {
    std::string& entries = content(unit.dwo, ".debug_info.dwo");
    ++entries[entries.find(char{77}, version_at)];  // The unit's ID.
    if (flaw == 2) unit.dwo.sections.clear();
    wanted = StrCat(": keeps part of its DWARF in ", dwo.path(), ", which ",
                    flaw == 2 ? "cannot be found" : "is of another build", " +cause +remedy");
  } else if (flaw == 3) {
    unit.image.Add({random.Pick({".gnu_debugaltlink", ".debug_sup"}), "x"});
    wanted = ": dwz has moved part of its DWARF to a shared file [unsupported] +remedy";
  } else if (flaw == 4) {
    const int version = random.Pick({1, 6});
    lines[version_at] = version;
    wanted = unreadable(StrCat("a line table has version ", version));
  } else if (flaw < 7) {
    lines[lines.find("\xfb\x32\15", version_at) + flaw - 4] = 0;
    wanted = unreadable("a line table's header has an impossible 0");
  } else if (nesting == 257) {
    wanted = ": its DWARF nests more than 256 deep [limit-exceeded]";
  }
  const auto in_dwarf = [](const auto& it) { return it.second.in_dwarf; };
  if (std::ranges::none_of(unit.functions, in_dwarf)) return;
  RequireOk(WriteFile(dwo.path(), unit.dwo.Write()), "the split unit can be written");
  RequireSame(ComplaintOf(ReadStacks(unit.image), flaw == 7 && split ? dwo.path() : "made"), wanted,
              "a known damage draws its finding");
}

std::string Generate(Random& random) {
  const UnitWriter unit(random, {}, "");
  ByteWriter out;
  for (const char* name : kSections) {
    const auto section = std::ranges::find(unit.image.sections, name, &ElfSection::name);
    const std::string content = section != unit.image.sections.end() ? section->content : "";
    out.U16(content.size());
    out.Append(content);
  }
  return out.Take();
}

void CheckFunctions(program::FunctionMap& map) {
  Require(std::ranges::is_sorted(map.ranges(), {}, &program::FunctionRange::start),
          "ranges are in order");
  std::vector<InlineFrame> frames;
  for (const program::FunctionRange& range : map.ranges()) {
    Require(map.RangeAt(range.start) == &range, "a range is found at its start");
    if (!map.InlineStackAt(range.start, frames).ok() || frames.empty()) continue;
    Require(frames[0].function == map.functions()[range.function].name,
            "a stack starts with the range's function");
  }
  for (uint64_t at = 0; at < kSize; ++at) std::ignore = map.InlineStackAt(kStart + at, frames);
}

void Check(Bytes input) {
  CheckGenerated(Random(Md5Hash(input)));
  if (Md5Hash(input) % 3 == 0) CheckRefusal(Random(Md5Hash(input)));
  const auto file = ProgramOf(input);
  const auto code = RequireOk(program::MachineCode::Read(*file), "any bytes pass for code");
  const program::Instruction* last = nullptr;
  code->ForEach(0, UINT64_MAX, [&](const program::Instruction& instruction) {
    Require(last == nullptr || last->end() <= instruction.address, "instructions do not overlap");
    Require(
        code->At(instruction.address) == &instruction && code->Before(instruction.address) == last,
        "an instruction is found by its address");
    last = &instruction;
  });

  std::ignore = program::FunctionNames(*file);
  std::ignore = program::SourceLocationsAt(*file, {kStart});
  if (const auto dwarf = program::DwarfFile::Read(*file); dwarf.ok() && *dwarf != nullptr) {
    std::ignore = program::ReadDebugRecords(**dwarf, true);
  }
  const auto map = program::FunctionMap::Read(*file, {.fill_from_symbols = true});
  if (map.ok()) CheckFunctions(**map);
}

const Registration kTarget({
    .name = "program_dwarf",
    .covers = "lib/program/(dwarf_|line_table|inline_tree|function_|debug_records|source_line)",
    .run = Check,
    .generate = Generate,
});

}  // namespace
}  // namespace profvet::fuzz::program_dwarf

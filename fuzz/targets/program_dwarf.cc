// Property: whatever a program's code and debug sections hold, each walk over its DWARF gives a
// result or a finding, function ranges are in order, and instructions do not overlap. A generated
// function has the inline stacks that it was made from.
//
// The input is a list of sections, each after its 16-bit size, so that mutations reach the DWARF
// and leave the ELF file around it whole.

#include <dwarf.h>
#include <elf.h>

#include <algorithm>

#include "base/cursor.h"
#include "fuzz/harness/packed.h"
#include "fuzz/harness/signed_leb.h"
#include "fuzz/harness/target.h"
#include "program/debug_records.h"
#include "program/function_map.h"
#include "program/function_names.h"
#include "program/machine_code.h"
#include "program/xray_map.h"

namespace profvet::fuzz::program_dwarf {
namespace {

using program::InlineFrame;

constexpr uint64_t kStart = 0x1000;
constexpr uint64_t kSize = 64;
constexpr const char* kSections[] = {
    ".text",           ".debug_info", ".debug_abbrev", ".debug_line",        ".debug_ranges",
    ".debug_rnglists", ".debug_addr", ".debug_str",    ".debug_str_offsets", ".debug_line_str"};

std::unique_ptr<program::ObjectFile> ProgramOf(Bytes input) {
  constexpr uint16_t kNamesIndex = std::size(kSections) + 2;
  ByteWriter body;
  body.Zeros(sizeof(Elf64_Ehdr));
  std::string names(1, '\0');
  std::string headers = Packed(Elf64_Shdr{});
  const auto add = [&](const char* name, uint32_t type, Bytes content) {
    const bool code = names.size() == 1;
    headers += Packed(Elf64_Shdr{static_cast<uint32_t>(names.size()), type,
                                 code ? SHF_ALLOC | SHF_EXECINSTR : 0U, code ? kStart : 0,
                                 body.size(), content.size(), kNamesIndex});
    body.Append(content);
    body.PadTo8();
    names.append(name).push_back('\0');
  };
  Cursor cursor(input);
  for (const char* name : kSections) {
    const uint64_t size = cursor.U16();
    add(name, SHT_PROGBITS, cursor.Take(std::min(size, cursor.remaining())));
  }
  add(".symtab", SHT_SYMTAB, Packed(Elf64_Sym{}, Elf64_Sym{1, STT_FUNC, 0, 1, kStart, kSize}));
  add("", SHT_STRTAB, names + '\0');
  const Elf64_Ehdr header{
      .e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_DYN,
      .e_machine = static_cast<uint16_t>(input.size() % 2 == 0 ? EM_X86_64 : EM_AARCH64),
      .e_version = EV_CURRENT,
      .e_shoff = body.size(),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = kNamesIndex + 1,
      .e_shstrndx = kNamesIndex};
  std::string file = (body.Take() + headers).replace(0, sizeof header, Packed(header));
  return RequireOk(program::OpenObject(program::ObjectSource::FromBytes(std::move(file))),
                   "the ELF file around the sections opens");
}

// One unit with one function, into which others are inlined.
class UnitWriter {
 public:
  explicit UnitWriter(Random& random) : random_(random), version_(random.Between(4, 5)) {
    WriteEntries();
    WriteLines();
  }

  std::string Sections() {
    const std::string code = random_.String(kSize);
    const std::string abbreviations = Abbreviations();
    const Bytes ranges = ranges_.bytes();
    ByteWriter out;
    for (const Bytes section : {Bytes(code), info_.bytes(), Bytes(abbreviations), lines_.bytes(),
                                version_ == 4 ? ranges : "", version_ == 5 ? ranges : ""}) {
      out.U16(section.size());
      out.Append(section);
    }
    return out.Take();
  }

  std::vector<std::vector<InlineFrame>> stacks{kSize};  // For each byte of the function.

 private:
  enum Abbreviation : uint8_t { kUnit = 1, kFunction, kInlined, kBlock };
  static constexpr uint32_t kDeclared = 50;

  static std::string Abbreviations() {
    ByteWriter out;
    const auto add = [&](Abbreviation code, unsigned tag, std::initializer_list<unsigned> fields) {
      for (const unsigned number : {unsigned{code}, tag, 1U}) out.Uleb(number);
      for (const unsigned number : fields) out.Uleb(number);
      out.Zeros(2);
    };
    add(kUnit, DW_TAG_compile_unit,
        {DW_AT_stmt_list, DW_FORM_sec_offset, DW_AT_low_pc, DW_FORM_addr});
    add(kFunction, DW_TAG_subprogram,
        {DW_AT_name, DW_FORM_string, DW_AT_decl_line, DW_FORM_udata, DW_AT_low_pc, DW_FORM_addr,
         DW_AT_high_pc, DW_FORM_udata});
    add(kInlined, DW_TAG_inlined_subroutine,
        {DW_AT_name, DW_FORM_string, DW_AT_decl_line, DW_FORM_udata, DW_AT_call_line, DW_FORM_udata,
         0x2136, DW_FORM_udata, DW_AT_ranges, DW_FORM_sec_offset});
    add(kBlock, DW_TAG_lexical_block, {});
    out.U8(0);
    return out.Take();
  }

  void StartEntry(Abbreviation code, Bytes name, uint64_t start, uint64_t end) {
    info_.U8(code);
    info_.Append(name);
    info_.U8(0);
    info_.Uleb(kDeclared);
    for (uint64_t at = start; at < end; ++at) stacks[at].push_back({name});
  }

  void WriteEntries() {
    info_.U32(0);
    info_.U16(version_);
    info_.Append(version_ == 5 ? Packed(uint8_t{DW_UT_compile}, uint8_t{8}, uint32_t{0})
                               : Packed(uint32_t{0}, uint8_t{8}));
    info_.Append(Packed(kUnit, uint32_t{0}, kStart));
    StartEntry(kFunction, "f", 0, kSize);
    info_.U64(kStart);
    info_.Uleb(kSize);
    WriteChildren(0, kSize, 0);
    info_.U8(0);
    info_.Patch<uint32_t>(0, info_.size() - 4);
  }

  void WriteChildren(uint64_t start, uint64_t end, int depth) {
    while (depth < 5 && start < end && random_.Below(3) != 0) {
      const uint64_t first = random_.Between(start, end - 1);
      start = random_.Between(first + 1, end);
      random_.OneIn(4) ? info_.U8(kBlock) : WriteInlined(first, start);
      WriteChildren(first, start, depth + 1);
    }
    info_.U8(0);
  }

  void WriteInlined(uint64_t start, uint64_t end) {
    const uint32_t line = random_.Below(200);
    const uint32_t discriminator = random_.Interesting();
    for (uint64_t at = start; at < end; ++at) Locate(at, line, discriminator);
    StartEntry(kInlined, random_.Pick({"f", "g", "h"}), start, end);
    info_.Uleb(line);
    info_.Uleb(discriminator);
    info_.U32(ranges_.size());
    if (version_ == 4) return ranges_.Append(Packed(start, end, uint64_t{0}, uint64_t{0}));
    ranges_.U8(DW_RLE_offset_pair);
    ranges_.Uleb(start);
    ranges_.Uleb(end);
    ranges_.U8(DW_RLE_end_of_list);
  }

  void Locate(uint64_t at, uint32_t line, uint32_t discriminator) {
    stacks[at].back().line_offset = (line - kDeclared) & 0xffff;
    stacks[at].back().discriminator = discriminator;
  }

  void WriteLines() {
    constexpr uint8_t kFirstSpecial = 13;
    lines_.U32(0);
    lines_.U16(version_);
    if (version_ == 5) lines_.U16(8);
    // The line base is 0 and the line range 1. The table has no folders and no files.
    const std::string header = std::string("\1\1\1\0\1\15\0\1\1\1\1\0\0\0\1\0\0\1", 18) +
                               std::string(version_ == 5 ? 4 : 2, '\0');
    lines_.U32(header.size());
    lines_.Append(header);
    lines_.Append(Packed(uint8_t{0}, uint8_t{9}, uint8_t{DW_LNE_set_address}, kStart));
    int64_t line = 1;
    for (uint64_t at = 0, size = 0; at < kSize; at += size) {
      const int64_t next_line = random_.Below(200);
      const uint8_t discriminator = random_.Below(3);
      lines_.U8(DW_LNS_advance_line);
      WriteSignedLeb(lines_, next_line - std::exchange(line, next_line));
      if (discriminator != 0) {
        lines_.Append(
            Packed(uint8_t{0}, uint8_t{2}, uint8_t{DW_LNE_set_discriminator}, discriminator));
      }
      lines_.U8(kFirstSpecial + size);
      size = std::min(kSize - at, random_.Between(1, 16));
      for (uint64_t i = 0; i < size; ++i) Locate(at + i, line, discriminator);
      if (at + size == kSize)
        lines_.Append(Packed(uint8_t{DW_LNS_advance_pc}, static_cast<uint8_t>(size)));
    }
    lines_.Append(Packed(uint8_t{0}, uint8_t{1}, uint8_t{DW_LNE_end_sequence}));
    lines_.Patch<uint32_t>(0, lines_.size() - 4);
  }

  Random& random_;
  uint16_t version_;
  ByteWriter info_;
  ByteWriter lines_;
  ByteWriter ranges_;
};

void CheckGenerated(Random random) {
  UnitWriter unit(random);
  const auto file = ProgramOf(unit.Sections());
  const auto map = RequireOk(program::FunctionMap::Read(*file), "generated DWARF is accepted");
  std::vector<InlineFrame> frames;
  for (uint64_t at = 0; at < kSize; ++at) {
    RequireOk(map->InlineStackAt(kStart + at, frames), "a generated function is accepted");
    Require(frames == unit.stacks[at], "an address has the stack that it was given");
  }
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
  CheckGenerated(Random::Replaying(input));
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
    .covers = "lib/program/(dwarf_|line_table|inline_tree|function_|machine_code|instruction)",
    .run = Check,
    .generate = [](Random& random) { return UnitWriter(random).Sections(); },
});

}  // namespace
}  // namespace profvet::fuzz::program_dwarf

// Property: whatever a program's code and debug sections hold, each walk over its DWARF gives a
// result or a finding, function ranges are in order, and instructions do not overlap. Generated
// DWARF gives the functions, inline stacks, lines and records that it was made from.
//
// The input is a list of sections, each after its 16-bit size, so that mutations reach the DWARF
// and leave the ELF file around it whole.

#include <dwarf.h>
#include <elf.h>

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/cursor.h"
#include "base/md5.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/signed_leb.h"
#include "fuzz/harness/target.h"
#include "fuzz/objects/elf_writer.h"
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
using program::InlineFrame;

constexpr uint64_t kStart = 0x1000;
constexpr uint64_t kSlot = 32;  // Each may hold a function.
constexpr uint64_t kSize = 4 * kSlot;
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

// One unit with a few functions, into which others are inlined. With a `dwo_path`, it is split.
class UnitWriter {
 public:
  UnitWriter(Random& random, const ElfImage& shape, const std::string& dwo_path)
      : image(shape), dwo(shape), random_(random), split_(!dwo_path.empty()) {
    image.Add({".text", random.String(kSize), kStart, SHF_EXECINSTR});
    addresses_.Zeros(8);
    ranges_.Zeros(version_ == 4 ? 16 : ListsHeaderSize() + kIndexedLists * offset_size_);
    Attributes unit = {
        {DW_AT_comp_dir, DW_FORM_string, 0, "/src"},
        {DW_AT_stmt_list, DW_FORM_sec_offset},
        {DW_AT_low_pc, DW_FORM_addr, kStart},
        {DW_AT_high_pc, DW_FORM_udata, kSize},
        {version_ == 4 ? DW_AT_GNU_addr_base : DW_AT_addr_base, DW_FORM_sec_offset, 8}};
    if (split_) {
      unit.push_back(
          {version_ == 4 ? DW_AT_GNU_dwo_name : DW_AT_dwo_name, DW_FORM_string, 0, dwo_path});
      const Attributes id(version_ == 4 ? 1 : 0, {DW_AT_GNU_dwo_id, DW_FORM_udata, 77});
      unit.insert(unit.end(), id.begin(), id.end());
      if (version_ == 4) unit.push_back({DW_AT_GNU_ranges_base, DW_FORM_sec_offset, 16});
      Begin(version_ == 4 ? DW_TAG_compile_unit : DW_TAG_skeleton_unit, unit, false);
      FinishUnit(image, "", DW_UT_skeleton);
      unit = id;
    }
    Begin(DW_TAG_compile_unit, unit);
    std::vector<uint64_t> slots = {0, kSlot, 2 * kSlot, 3 * kSlot};
    random.Shuffle(slots);
    for (const uint64_t start : slots)
      WriteFunction(start, start + random.Between(1, kSlot / 2) * 2);
    // A declaration, and a function that the linker dropped, which seems to reach over the others.
    Begin(DW_TAG_subprogram,
          {{DW_AT_name, DW_FORM_string, 0, "declared"}, {DW_AT_declaration, DW_FORM_flag_present}});
    info_.U8(0);
    Begin(DW_TAG_subprogram,
          WithCode({{DW_AT_name, DW_FORM_string, 0, "dropped"}}, -kStart, kStart));
    info_.U8(0);
    names.insert("dropped");
    StartSequence(0);
    lines_.U8(DW_LNS_copy);
    EndSequence(2 * kStart);
    FinishUnit(split_ ? dwo : image, split_ ? ".dwo" : "",
               split_ ? DW_UT_split_compile : DW_UT_compile);
    FinishLines();
    if (version_ == 4) image.Add({".debug_ranges", ranges_.Take()});
    if (version_ == 5)
      (split_ ? dwo : image).Add({StrCat(".debug_rnglists", split_ ? ".dwo" : ""), ranges_.Take()});
    image.Add({".debug_addr", addresses_.Take()});
    image.AddSymbols(symbols_);
  }

  struct Range {
    uint64_t end;
    std::string name;
    bool in_dwarf;
    bool has_entry_symbol;
  };

  ElfImage image, dwo;
  // The truth. Positions count from kStart.
  std::map<uint64_t, Range> functions;
  std::vector<std::vector<InlineFrame>> stacks{kSize};
  std::vector<uint32_t> lines = std::vector<uint32_t>(kSize);
  std::multiset<std::string> names;
  std::string records;

 private:
  struct Attribute {
    int kind;
    int form;
    uint64_t number = 0;
    std::string text;
  };
  using Attributes = std::vector<Attribute>;
  static constexpr uint32_t kDeclared = 50;
  static constexpr uint64_t kIndexedLists = 8;

  uint64_t ListsHeaderSize() const { return offset_size_ == 8 ? 20 : 12; }

  // Each entry has an abbreviation of its own. The caller ends its list of children.
  void Begin(int tag, const Attributes& attributes, bool has_children = true) {
    info_.Uleb(++abbreviation_count_);
    for (const int number : {abbreviation_count_, tag, has_children ? 1 : 0})
      abbreviations_.Uleb(number);
    for (const auto& [kind, form, number, text] : attributes) {
      for (const int field : {kind, form}) abbreviations_.Uleb(field);
      if (form == DW_FORM_string) {
        info_.Append(text + '\0');
      } else if (form == DW_FORM_addr || form == DW_FORM_sec_offset) {
        PutWords(info_, form == DW_FORM_addr ? image.width : offset_size_, {number});
      } else if (form != DW_FORM_flag_present) {
        info_.Uleb(number);
        info_.Append(text);
      }
    }
    abbreviations_.Zeros(2);
  }

  std::string WithLength(Bytes unit) const {
    ByteWriter out(image.order);
    if (offset_size_ == 8) out.U32(UINT32_MAX);
    PutWords(out, offset_size_, {unit.size() + 2});
    out.U16(version_);
    out.Append(unit);
    return out.Take();
  }

  void FinishUnit(ElfImage& file, const char* suffix, uint8_t type) {
    ByteWriter out(image.order);
    if (version_ == 4)
      out.Zeros(offset_size_);
    else
      out.U8(type);
    out.U8(image.width);
    if (version_ == 5) out.Zeros(offset_size_);
    if (version_ == 5 && split_) out.U64(77);
    file.Add(
        {StrCat(".debug_info", suffix), WithLength(StrCat(out.bytes(), info_.bytes()) + '\0')});
    file.Add({StrCat(".debug_abbrev", suffix), std::string(abbreviations_.bytes()) + '\0'});
    info_.Clear();
    abbreviations_.Clear();
  }

  uint64_t IndexOf(uint64_t address) {
    PutWords(addresses_, image.width, {address});
    return (addresses_.size() - 8) / image.width - 1;
  }

  // Adds the attributes for code from `start` to `end`, in any of their forms.
  Attributes WithCode(Attributes attributes, uint64_t start, uint64_t end) {
    if (random_.OneIn(3) || start > end) {
      const int indexed = version_ == 4 ? DW_FORM_GNU_addr_index : DW_FORM_addrx;
      attributes.push_back({DW_AT_low_pc, split_ ? indexed : DW_FORM_addr,
                            split_ ? IndexOf(kStart + start) : kStart + start});
      attributes.push_back({DW_AT_high_pc, DW_FORM_udata, end - start});
      return attributes;
    }
    attributes.push_back(
        {DW_AT_ranges, DW_FORM_sec_offset, ranges_.size() - (split_ && version_ == 4 ? 16 : 0)});
    if (split_ && version_ == 5 && lists_ < kIndexedLists) {
      const uint64_t at = ListsHeaderSize() + lists_ * offset_size_;
      const uint64_t offset = ranges_.size() - ListsHeaderSize();
      offset_size_ == 8 ? ranges_.Patch(at, offset) : ranges_.Patch<uint32_t>(at, offset);
      attributes.back() = {DW_AT_ranges, DW_FORM_rnglistx, lists_++};
    }
    const auto put = [&](std::initializer_list<uint64_t> numbers) {
      if (version_ == 4) return PutWords(ranges_, image.width, numbers);
      for (const uint64_t number : numbers) ranges_.Uleb(number);
    };
    const uint64_t form = random_.Below(4);
    if (version_ == 4) {
      form < 2 ? put({start, end, 0, 0}) : put({UINT64_MAX, kStart + start, 0, end - start, 0, 0});
    } else if (form < 2) {
      const uint64_t first = IndexOf(kStart + start);
      form == 0 ? put({DW_RLE_startx_endx, first, IndexOf(kStart + end), 0})
                : put({DW_RLE_startx_length, first, end - start, 0});
    } else {
      if (form == 2) put({DW_RLE_base_addressx, IndexOf(kStart + start)});
      form == 2 ? put({DW_RLE_offset_pair, 0, end - start, 0})
                : put({DW_RLE_offset_pair, start, end, 0});
    }
    return attributes;
  }

  void WriteFunction(uint64_t start, uint64_t end) {
    const char* name = random_.Pick({"f", "g", "h"});
    const bool in_dwarf = !random_.OneIn(4);
    // The first three name the function itself, and the last two a part that nothing calls.
    const char* suffixes[] = {"",        ".llvm.7", ".part.2.llvm.7", ".isra.0",
                              ".resume", ".cold",   ".warm"};
    const uint64_t suffix = random_.Below(std::size(suffixes));
    symbols_.push_back({StrCat(name, suffixes[suffix]), 1, kStart + start, end - start});
    names.insert(symbols_.back().name);
    functions[start] = {end, name, in_dwarf, suffix < (in_dwarf ? 3 : 5)};
    if (!in_dwarf) return;
    const std::string linkage_name = StrCat(name, suffixes[random_.Below(3)]);
    names.insert(linkage_name);
    const int kind = random_.Pick({DW_AT_name, DW_AT_linkage_name, DW_AT_MIPS_linkage_name});
    Attributes attributes = {{kind, DW_FORM_string, 0, linkage_name},
                             {DW_AT_decl_line, DW_FORM_udata, kDeclared},
                             {DW_AT_decl_file, DW_FORM_udata, 1}};
    if (kind != DW_AT_name) attributes.push_back({DW_AT_name, DW_FORM_string, 0, "short"});
    Begin(DW_TAG_subprogram, WithCode(attributes, start, end));
    for (uint64_t at = start; at < end; ++at) stacks[at] = {{name}};
    if (random_.OneIn(2)) WriteRecord(linkage_name);
    WriteChildren(start, end, 0);
    WriteLines(start, end);
  }

  void WriteRecord(const std::string& function) {
    const uint64_t address = random_.Below(1 << 30);
    const uint64_t hash = random_.Interesting();
    const uint64_t counters = random_.Pick<uint64_t>({3, UINT32_MAX, uint64_t{1} << 32});
    const uint64_t lacking = random_.Below(8);  // 0 is the name, 1 the hash, and 2 the prefix.
    ByteWriter location(image.order);
    location.U8(!split_ ? DW_OP_addr : version_ == 4 ? DW_OP_GNU_addr_index : DW_OP_addrx);
    split_ ? location.Uleb(IndexOf(address)) : PutWords(location, image.width, {address});
    Begin(DW_TAG_variable,
          {{DW_AT_name, DW_FORM_string, 0, lacking == 2 ? "x" : "__profc_x"},
           {DW_AT_location, DW_FORM_exprloc, location.size(), std::string(location.bytes())}});
    const auto note = [&](const char* key, int form, uint64_t number, const char* text = "") {
      Begin(0x6000,
            {{DW_AT_name, DW_FORM_string, 0, key}, {DW_AT_const_value, form, number, text}});
      info_.U8(0);
    };
    if (lacking != 0) note("Function Name", DW_FORM_string, 0, "x");
    if (lacking != 1) note("CFG Hash", DW_FORM_udata, hash);
    note("Num Counters", DW_FORM_udata, counters);
    info_.U8(0);
    if (lacking <= 2 || counters > UINT32_MAX) return;
    records +=
        StrCat("x ", hash, " ", address, " ", counters, " ", function, " a.c:", kDeclared, "\n");
  }

  void WriteChildren(uint64_t start, uint64_t end, int depth) {
    while (depth < 5 && start < end && random_.Below(3) != 0) {
      const uint64_t first = random_.Between(start, end - 1);
      start = random_.Between(first + 1, end);
      random_.OneIn(4) ? Begin(DW_TAG_lexical_block, {}) : WriteInlined(first, start);
      WriteChildren(first, start, depth + 1);
    }
    info_.U8(0);
  }

  void WriteInlined(uint64_t start, uint64_t end) {
    const uint32_t line = random_.Below(200);
    const uint32_t discriminator = random_.Interesting();
    const char* name = random_.Pick({"f", "g", "h"});
    for (uint64_t at = start; at < end; ++at) {
      Locate(at, line, discriminator);
      stacks[at].push_back({name});
    }
    Begin(DW_TAG_inlined_subroutine, WithCode({{DW_AT_name, DW_FORM_string, 0, name},
                                               {DW_AT_decl_line, DW_FORM_udata, kDeclared},
                                               {DW_AT_call_line, DW_FORM_udata, line},
                                               {0x2136, DW_FORM_udata, discriminator}},
                                              start, end));
  }

  void Locate(uint64_t at, uint32_t line, uint32_t discriminator) {
    stacks[at].back().line_offset = (line - kDeclared) & 0xffff;
    stacks[at].back().discriminator = discriminator;
  }

  void PutLineCodes(std::initializer_list<uint64_t> numbers) {
    for (const uint64_t number : numbers) lines_.Uleb(number);
  }

  void StartSequence(uint64_t address) {
    PutLineCodes({0, 1 + image.width, DW_LNE_set_address});
    PutWords(lines_, image.width, {address});
    PutLineCodes({DW_LNS_set_column, 3, DW_LNS_negate_stmt});
  }

  void EndSequence(uint64_t size) {
    PutLineCodes({DW_LNS_advance_pc, size / step_, 0, 1, DW_LNE_end_sequence});
  }

  // The line base is -5, the line range 50, and the first special opcode 13.
  void WriteLines(uint64_t start, uint64_t end) {
    StartSequence(kStart + start);
    uint64_t size = 0;
    for (uint64_t at = start, line = 1; at < end; at += size) {
      uint64_t steps = size / step_;
      const uint64_t form = random_.Below(4);
      if (form == 0 && steps >= 4) {
        lines_.U8(DW_LNS_const_add_pc);
        steps -= 4;
      } else if (form == 1) {
        lines_.U8(DW_LNS_fixed_advance_pc);
        lines_.U16(step_ * std::exchange(steps, 0));
      }
      if (steps > 3) PutLineCodes({DW_LNS_advance_pc, std::exchange(steps, 0)});
      const uint64_t next_line = random_.Between(1, 200);
      const uint64_t special = random_.Below(50);
      const uint8_t discriminator = random_.Below(3);
      lines_.U8(DW_LNS_advance_line);
      WriteSignedLeb(lines_, next_line - std::exchange(line, next_line) - (special - 5));
      if (discriminator != 0) PutLineCodes({0, 2, DW_LNE_set_discriminator, discriminator});
      lines_.U8(13 + special + 50 * steps);
      size =
          std::min(end - at, step_ * random_.Below(8));  // Of rows at one address, the last counts.
      for (uint64_t i = at; i < at + size; ++i) Locate(i, lines[i] = line, discriminator);
    }
    EndSequence(size);
  }

  void FinishLines() {
    using std::string_literals::operator""s;
    const std::string header =
        static_cast<char>(step_) + "\1\1\xfb\x32\15\0\1\1\1\1\0\0\0\1\0\0\1"s +
        (version_ == 4 ? "\0a.c\0\0\0\0\0"s : "\1\1\x08\1/src\0\2\1\x08\2\x0f\2b.c\0\0a.c\0\0"s);
    ByteWriter out(image.order);
    if (version_ == 5) out.Append(std::string{static_cast<char>(image.width), '\0'});
    PutWords(out, offset_size_, {header.size()});
    image.Add({".debug_line", WithLength(StrCat(out.bytes(), header, lines_.bytes()))});
  }

  Random& random_;
  bool split_;
  uint16_t version_ = random_.Between(4, 5);
  uint32_t offset_size_ = random_.Pick({4, 4, 8});
  uint64_t step_ = random_.Between(1, 2);  // The size of the smallest instruction.
  int abbreviation_count_ = 0;
  uint64_t lists_ = 0;
  ByteWriter info_{image.order}, lines_{image.order}, ranges_{image.order}, addresses_{image.order},
      abbreviations_;
  std::vector<ElfSymbol> symbols_;
};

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

// Generates DWARF, and knows what a reader must find in it.

#ifndef PROFVET_FUZZ_OBJECTS_DWARF_WRITER_H_
#define PROFVET_FUZZ_OBJECTS_DWARF_WRITER_H_

#include <dwarf.h>

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "fuzz/harness/signed_leb.h"
#include "fuzz/objects/elf_writer.h"
#include "program/function_map.h"

namespace profvet::fuzz::dwarf {

inline constexpr uint64_t kStart = 0x1000;
inline constexpr uint64_t kSlot = 32;  // Each may hold a function.
inline constexpr uint64_t kSize = 4 * kSlot;

// One unit with a few functions, into which others are inlined. With a `dwo_path`, it is split.
// One of its entries has `nesting` levels of others below it.
class UnitWriter {
 public:
  UnitWriter(Random& random, const ElfImage& shape, const std::string& dwo_path, int nesting = 0)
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
    // A sequence whose addresses fall describes no code, and costs no other sequence.
    for (const uint64_t address : {3 * kStart + 8, 3 * kStart}) {
      StartSequence(address);
      lines_.U8(DW_LNS_copy);
    }
    EndSequence(16);
    std::vector<uint64_t> slots = {0, kSlot, 2 * kSlot, 3 * kSlot};
    random.Shuffle(slots);
    for (const uint64_t start : slots)
      WriteFunction(start, start + random.Between(1, kSlot / 2) * 2);
    // A declaration, and a function that the linker dropped, which seems to reach over the others.
    Begin(DW_TAG_subprogram,
          {{DW_AT_name, DW_FORM_string, 0, "declared"}, {DW_AT_declaration, DW_FORM_flag_present}});
    for (int i = 0; i < nesting; ++i) Begin(DW_TAG_lexical_block, {});
    info_.Zeros(nesting + 1);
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
      (split_ ? dwo : image)
          .Add({absl::StrCat(".debug_rnglists", split_ ? ".dwo" : ""), ranges_.Take()});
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
  std::vector<std::vector<program::InlineFrame>> stacks{kSize};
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

  std::string WithLength(uint16_t version, Bytes unit) const {
    ByteWriter out(image.order);
    if (offset_size_ == 8) out.U32(UINT32_MAX);
    PutWords(out, offset_size_, {unit.size() + 2});
    out.U16(version);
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
    file.Add({absl::StrCat(".debug_info", suffix),
              WithLength(version_, absl::StrCat(out.bytes(), info_.bytes()) + '\0')});
    file.Add({absl::StrCat(".debug_abbrev", suffix), std::string(abbreviations_.bytes()) + '\0'});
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
    symbols_.push_back({absl::StrCat(name, suffixes[suffix]), 1, kStart + start, end - start});
    names.insert(symbols_.back().name);
    functions[start] = {end, name, in_dwarf, suffix < (in_dwarf ? 3 : 5)};
    if (!in_dwarf) return;
    const std::string linkage_name = absl::StrCat(name, suffixes[random_.Below(3)]);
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
    records += absl::StrCat("x ", hash, " ", address, " ", counters, " ", function,
                            " a.c:", kDeclared, "\n");
  }

  void WriteChildren(uint64_t start, uint64_t end, int depth) {
    while (depth < 5 && start < end && random_.Below(3) != 0) {
      const uint64_t first = random_.Between(start, end - 1);
      start = random_.Between(first + 1, end);
      if (random_.OneIn(8)) {
        // What is inlined into a nested function is no part of this one.
        Begin(DW_TAG_subprogram, {});
        Begin(DW_TAG_inlined_subroutine,
              WithCode({{DW_AT_name, DW_FORM_string, 0, "nested"}}, first, start));
        info_.Zeros(2);
      }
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
      const bool copies = steps == 0 && random_.OneIn(2);
      WriteSignedLeb(lines_,
                     next_line - std::exchange(line, next_line) - (copies ? 0 : special - 5));
      if (discriminator != 0) PutLineCodes({0, 2, DW_LNE_set_discriminator, discriminator});
      lines_.U8(copies ? uint64_t{DW_LNS_copy} : 13 + special + 50 * steps);
      size =
          std::min(end - at, step_ * random_.Below(8));  // Of rows at one address, the last counts.
      for (uint64_t i = at; i < at + size; ++i) Locate(i, lines[i] = line, discriminator);
    }
    EndSequence(size);
  }

  void FinishLines() {
    using std::string_literals::operator""s;
    const uint16_t version = version_ == 5 ? 5 : random_.Between(2, 4);
    const std::string header =
        static_cast<char>(step_) + std::string(version >= 4 ? 2 : 1, '\1') +
        "\xfb\x32\15\0\1\1\1\1\0\0\0\1\0\0\1"s +
        (version_ == 4 ? "\0a.c\0\0\0\0\0"s : "\1\1\x08\1/src\0\2\1\x08\2\x0f\2b.c\0\0a.c\0\0"s);
    ByteWriter out(image.order);
    if (version_ == 5) out.Append(std::string{static_cast<char>(image.width), '\0'});
    PutWords(out, offset_size_, {header.size()});
    image.Add(
        {".debug_line", WithLength(version, absl::StrCat(out.bytes(), header, lines_.bytes()))});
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

}  // namespace profvet::fuzz::dwarf

#endif  // PROFVET_FUZZ_OBJECTS_DWARF_WRITER_H_

// Debug information that is legal or damaged in ways that clang and the linkers never produce.

#include <dwarf.h>
#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "base/compression.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/objects/elf_writer.h"
#include "fuzz/objects/plain_dwarf.h"
#include "program/call_frames.h"
#include "program/debug_records.h"
#include "program/function_map.h"
#include "program/line_table.h"
#include "program/source_line.h"
#include "program/xray_map.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::program {
namespace {

using fuzz::Packed;
using std::string_literals::operator""s;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// One unit, in which each entry has an abbreviation of its own.
class DwarfEntries {
 public:
  struct Attribute {
    unsigned kind;
    unsigned form;
    std::string value;
  };

  // The entries that follow are its children, up to the matching Close.
  DwarfEntries& Open(unsigned tag, const std::vector<Attribute>& attributes) {
    for (const unsigned number : {++count_, tag, 1U}) abbreviations_.Uleb(number);
    entries_ += static_cast<char>(count_);
    for (const auto& [kind, form, value] : attributes) {
      for (const unsigned number : {kind, form}) abbreviations_.Uleb(number);
      entries_ += value;
    }
    abbreviations_.U16(0);
    return *this;
  }
  DwarfEntries& Close() {
    entries_ += '\0';
    return *this;
  }

  // In DWARF 4, unless DWARF 5's type of unit is given. The unit then has the ID 7.
  fuzz::ElfImage Image(const std::string& suffix = "", uint8_t type = 0) const {
    const std::string rest = (type == 0 ? Packed(uint16_t{4}, 0, '\x08')
                                        : Packed(uint16_t{5}, type, '\x08', 0, uint64_t{7})) +
                             entries_ + '\0';
    return fuzz::ElfImage::Of(
        {{".text", std::string(0x100, '\x90')},
         {".debug_abbrev" + suffix, std::string(abbreviations_.bytes()) + '\0'},
         {".debug_info" + suffix, Packed(static_cast<uint32_t>(rest.size())) + rest}});
  }

 private:
  unsigned count_ = 0;
  ByteWriter abbreviations_;
  std::string entries_;
};

DwarfEntries::Attribute TextOf(unsigned kind, const std::string& text) {
  return {kind, DW_FORM_string, text + '\0'};
}
DwarfEntries::Attribute NumberOf(unsigned kind, uint64_t number) {
  return {kind, DW_FORM_data8, Packed(number)};
}
DwarfEntries::Attribute OffsetOf(unsigned kind, uint32_t offset = 0) {
  return {kind, DW_FORM_sec_offset, Packed(offset)};
}
DwarfEntries::Attribute StartAt(uint64_t address) {
  return {DW_AT_low_pc, DW_FORM_addr, Packed(address)};
}

// Each range after its function, with a star at an entry; or the complaint.
std::string RangesIn(const ObjectFile& file) {
  const auto map = FunctionMap::Read(file, {.fill_from_symbols = true});
  if (!map.ok()) return Complaint(map);
  std::string text;
  for (const FunctionRange& it : (*map)->ranges()) {
    absl::StrAppend(&text, (*map)->functions()[it.function].name, it.is_entry ? "*" : " ",
                    absl::Hex(it.start), "-", absl::Hex(it.end), " ");
  }
  return text;
}

class SplitDwarf : public testing::Test {
 protected:
  // The program's code and its unit start at 0x1000, and f has the ranges of `list`.
  std::string RangesFrom(int version, const std::string& list,
                         const std::string& place = "built/sub/a.dwo") {
    DwarfEntries skeleton, split;
    std::vector<DwarfEntries::Attribute> root;
    if (version == 4) root.push_back(NumberOf(DW_AT_GNU_dwo_id, 7));
    split.Open(DW_TAG_compile_unit, root)
        .Open(DW_TAG_subprogram, {TextOf(DW_AT_name, "f"), OffsetOf(DW_AT_ranges)})
        .Close();
    root.insert(root.end(),
                {TextOf(version == 4 ? unsigned{DW_AT_GNU_dwo_name} : unsigned{DW_AT_dwo_name},
                        "sub/a.dwo"),
                 TextOf(DW_AT_comp_dir, space_.Path("built")), OffsetOf(DW_AT_stmt_list),
                 OffsetOf(DW_AT_addr_base), StartAt(0x1000)});
    fuzz::ElfImage program =
        skeleton.Open(DW_TAG_compile_unit, root).Image("", version == 4 ? 0 : DW_UT_skeleton);
    fuzz::ElfImage dwo = split.Image(".dwo", version == 4 ? 0 : DW_UT_split_compile);
    program.Add({".debug_addr", Packed(uint64_t{0x1020}, uint64_t{0x1030}, uint64_t{0xfff})});
    version == 4 ? program.Add({".debug_ranges", list}) : dwo.Add({".debug_rnglists.dwo", list});
    space_.Write(place, dwo.Write());
    return RangesIn(*Must(OpenObject(space_.Write("app", program.Write()))));
  }

  Workspace space_;
};

TEST_F(SplitDwarf, EachKindOfRangeIsReadOrRefused) {
  EXPECT_EQ(RangesFrom(5, "\4\0\2\2\0\1\3\1\4\1\1\4\x08\x09\4\7\7\1\2\4\x41\x42\3\2\x09\0"s),
            "f 1000-1002 f 1020-1030 f 1030-1034 f 1038-1039 ");
  for (const std::string& list : {"\1\3\0"s, "\2\0\3\0"s}) {
    EXPECT_THAT(RangesFrom(5, list), HasSubstr("an index is past the end of .debug_addr"));
  }
  EXPECT_THAT(RangesFrom(5, "\7\0"s), HasSubstr("a split unit's range is of an unknown kind"));
  EXPECT_THAT(RangesFrom(5, "\4\1\2"), HasSubstr("a range list"));
  ByteWriter pairs;
  fuzz::PutWords(pairs, 8, {0, 1, 1, 0, 1, 1, UINT64_MAX, 0x1040, 2, 3});
  EXPECT_THAT(RangesFrom(4, std::string(pairs.bytes())), HasSubstr("a range list"));
  pairs.Zeros(16);
  EXPECT_EQ(RangesFrom(4, pairs.Take()), "f 1000-1001 f 1042-1043 ");
}

TEST_F(SplitDwarf, TheFileIsSoughtWhereItWasWrittenAndThenBesideTheProgram) {
  EXPECT_THAT(RangesFrom(5, "\4\0\1\0"s, "lost"),
              HasSubstr("built/sub/a.dwo, which cannot be found"));
  space_.Write("built/sub/a.dwo", fuzz::ElfImage().Write());
  EXPECT_EQ(RangesFrom(5, "\4\0\1\0"s, "a.dwo"), "f*1000-1001 ");
  EXPECT_EQ(RangesFrom(5, "\4\0\2\0"s, "sub/a.dwo"), "f*1000-1002 ");
  EXPECT_EQ(RangesFrom(5, "\4\0\3\0"s), "f*1000-1003 ");
}

TEST(DwarfUnits, DamageIsNeverTakenForTheEnd) {
  DwarfEntries unit;
  unit.Open(DW_TAG_compile_unit, {}).Open(DW_TAG_subprogram, {OffsetOf(DW_AT_ranges, 99)}).Close();
  // The version, the abbreviation of the function, and nothing but its missing list of ranges.
  for (const auto& [at, byte] : {std::pair(4, 9), {12, 9}, {4, 4}}) {
    fuzz::ElfImage image = unit.Image();
    image.sections[2].content[at] = static_cast<char>(byte);
    EXPECT_THAT(RangesIn(*image.Opened()), HasSubstr("cannot read the DWARF")) << at;
  }
  // A unit without lines that names another file refers to a precompiled header.
  EXPECT_EQ(RangesIn(*DwarfEntries()
                          .Open(DW_TAG_compile_unit, {TextOf(DW_AT_dwo_name, "a.pch")})
                          .Image()
                          .Opened()),
            "");
}

TEST(DwarfUnits, ASectionMayBeCompressedByNameAndAnEmptyOneIsNone) {
  DwarfEntries unit;
  unit.Open(DW_TAG_compile_unit, {})
      .Open(DW_TAG_subprogram,
            {TextOf(DW_AT_name, "f"), StartAt(0x1000), NumberOf(DW_AT_high_pc, 1)});
  fuzz::ElfImage image = unit.Close().Image();
  const std::string plain = image.sections[2].content;
  image.sections[2] = {
      ".zdebug_info",
      "ZLIB" + Packed(Reorder<uint64_t>(plain.size(), std::endian::big)) + Deflate(plain)};
  EXPECT_EQ(RangesIn(*image.Opened()), "f*1000-1001 ");
  for (const fuzz::ElfSection& none :
       {fuzz::ElfSection{".debug_info"}, {".debug_info", plain, 0, 0, SHT_NOBITS}}) {
    image.sections[2] = none;
    EXPECT_EQ(Must(DwarfFile::Read(*image.Opened())), nullptr);
  }
}

TEST(FunctionMaps, SymbolsWithASizeStandInUnderTheirFunctionsName) {
  fuzz::ElfImage image = fuzz::ElfImage::Of({{".text", "code"}});
  image.AddSymbols({{"f.cold", 1, 1, 1},
                    {"f.isra.0", 1, 2, 1},
                    {"f.warm", 1, 3, 1},
                    {"empty", 1, 4, 0},
                    {"table", 1, 5, 1, STT_OBJECT},
                    {"g.part.1.llvm.2", 1, 6, 1},
                    {"alias", 1, 6, 2},
                    {"h.resume", 1, 8, 1},
                    {"i.other.1", 1, 9, 1},
                    {"wraps", 1, 10, UINT64_MAX}});
  EXPECT_EQ(RangesIn(*image.Opened()), "f 1-2 f*2-3 f 3-4 g*6-7 h*8-9 i.other.1*9-a ");
}

TEST(FunctionMaps, AStackEndsAtAFunctionWithoutANameAndWhatIsMissingIsZero) {
  DwarfEntries unit;
  const auto open = [&](unsigned tag, const char* name, uint64_t start) {
    unit.Open(tag,
              {TextOf(DW_AT_name, name), StartAt(start), NumberOf(DW_AT_high_pc, 0x1004 - start)});
  };
  unit.Open(DW_TAG_compile_unit, {});
  open(DW_TAG_subprogram, "f", 0x1000);
  open(DW_TAG_inlined_subroutine, "g", 0x1001);
  open(DW_TAG_inlined_subroutine, "", 0x1002);
  open(DW_TAG_inlined_subroutine, "h", 0x1003);
  unit.Close().Close().Close();
  open(DW_TAG_subprogram, "", 0x1000);  // What is inlined into a nested function is not in f.
  open(DW_TAG_inlined_subroutine, "i", 0x1000);
  const auto file = unit.Close().Close().Close().Image().Opened();
  const auto map = Must(FunctionMap::Read(*file));
  std::vector<InlineFrame> frames;
  for (const auto& [address, depth] :
       {std::pair(0x1000, 1), {0x1001, 2}, {0x1002, 2}, {0x1003, 2}, {0x1004, 0}}) {
    Must(map->InlineStackAt(address, frames));
    std::vector<InlineFrame> expected = {{"f", 0, 0}, {"g", 0, 0}};
    expected.resize(depth);
    EXPECT_EQ(frames, expected) << address;
  }
}

TEST(DebugRecords, OnlyAWholeRecordAtAFixedAddressCounts) {
  DwarfEntries unit;
  const auto add = [&](const std::string& name, const std::string& place, uint64_t counters,
                       Bytes lacking = "") {
    unit.Open(DW_TAG_variable,
              {TextOf(DW_AT_name, name),
               {DW_AT_location, DW_FORM_exprloc, static_cast<char>(place.size()) + place}});
    for (const auto& [key, value] : {std::pair("Function Name", TextOf(DW_AT_const_value, name)),
                                     {"CFG Hash", NumberOf(DW_AT_const_value, 5)},
                                     {"Num Counters", NumberOf(DW_AT_const_value, counters)}}) {
      if (key != lacking) unit.Open(DW_TAG_member, {TextOf(DW_AT_name, key), value}).Close();
    }
    unit.Close();
  };
  const std::string fixed = Packed(uint8_t{DW_OP_addr}, uint64_t{64});
  unit.Open(DW_TAG_compile_unit, {TextOf(DW_AT_name, "a.c"), OffsetOf(DW_AT_addr_base)});
  add("__profc_global", fixed, UINT32_MAX);
  unit.Open(DW_TAG_subprogram, {TextOf(DW_AT_name, "f")});
  add("__profc_uncounted", fixed, 1, "Num Counters");
  add("__profc_indexed", Packed(uint8_t{DW_OP_GNU_addr_index}, '\0'), 1);
  add("__profc_x", fixed, uint64_t{1} << 32);
  for (const Bytes key : {"Function Name", "CFG Hash"}) add("__profc_x", fixed, 1, key);
  for (const std::string& place : {fixed + char{DW_OP_deref}, Packed(uint8_t{DW_OP_lit0}),
                                   Packed(uint8_t{DW_OP_addrx}, '\1')}) {
    add("__profc_x", place, 1);
  }
  add("other", fixed, 1);
  fuzz::ElfImage image = unit.Close().Image();
  image.Add({".debug_addr", Packed(uint64_t{32})});
  std::string found;
  for (const auto& [name, record, source] :
       Must(ReadDebugRecords(*Must(DwarfFile::Read(*image.Opened())), true))) {
    absl::StrAppend(&found, name, " ", record.counters_address, " ", record.num_counters, " ",
                    source.linkage_name, source.file, ":", source.line, "\n");
  }
  EXPECT_EQ(
      found,
      "__profc_global 64 4294967295 :0\n__profc_uncounted 64 0 f:0\n__profc_indexed 32 1 f:0\n");
}

TEST(LineTables, KeepOnlySequencesThatRiseThroughLiveCode) {
  const auto at = [](uint64_t address) { return "\0\x09\2"s + Packed(address); };
  const std::string end = "\2\2\0\1\1"s;       // After two more bytes of code.
  const std::string rows = "\1\3\4\1" + end +  // At 20: of two rows the last holds.
                           at(16) + "\1" + at(15) + "\1" + end +  // It falls.
                           at(10) + "\0\0\3\1\1"s + end +         // An empty opcode is passed over.
                           at(9) + "\1\2\x09" + end +             // The linker dropped it.
                           at(11) + "\1\0\1\1"s + at(13) + end +  // Without code, and without rows.
                           at(17) + "\1\x09\1\0\3\2\1\2\1"s;
  const LineTable table =
      Must(LineTable::Parse(fuzz::DwarfLineTable("a.c", 20, rows), 0, std::endian::little, 10));
  std::string lines;
  for (uint64_t address = 9; address <= 22; ++address)
    absl::StrAppend(&lines, table.At(address).line);
  EXPECT_EQ(lines, "02200000130550");
  for (const std::string& cut : {"\0\x7f\2"s, "\0\1\4"s}) {
    EXPECT_FALSE(
        LineTable::Parse(fuzz::DwarfLineTable("a.c", 20, cut), 0, std::endian::little, 0).ok());
  }
}

TEST(SourcePlaces, AreUnknownWithoutDwarfAndInDroppedCode) {
  for (const uint64_t start : {0, 1, 2, 0x1000}) {
    fuzz::ElfImage image =
        DwarfEntries()
            .Open(DW_TAG_compile_unit, {OffsetOf(DW_AT_stmt_list), StartAt(start),
                                        NumberOf(DW_AT_high_pc, 0x1001 - start)})
            .Image();
    image.Add({".debug_line", fuzz::DwarfLineTable("/a.c", start, "\1\2\x80\x40")});
    EXPECT_THAT(Must(SourceLocationsAt(*image.Opened(), {0x1000, 0x1001})),
                ElementsAre(start > 1 ? "a.c:1:0" : "", ""));
    const SourceLines lines = Must(SourceLines::Read(*image.Opened()));
    EXPECT_EQ(Must(lines.At(0x1000)).file, start == 0x1000 ? "/a.c" : "");
    EXPECT_EQ(Must(lines.At(0x1001)).line, 0U);
  }
  EXPECT_THAT(Must(SourceLocationsAt(*fuzz::ElfImage().Opened(), {1})), ElementsAre(""));
  EXPECT_EQ(Must(Must(SourceLines::Read(*fuzz::ElfImage().Opened())).At(1)).line, 0U);
}

TEST(CallFrameTables, ARuleThatCannotBeFollowedEndsTheStack) {
  // By default the caller's stack is 16 bytes up, and the return address, register 16, just below.
  const std::string common = Packed(16, 0) + "\1\0\1\x78\x10\x0c\7\x10\x90\1\0\0"s;
  const auto word = [](uint64_t at) { return at < 100 ? std::nullopt : std::optional(at - 100); };
  for (const auto& [rules, caller] : {std::pair("\x86\1"s, "8 116 8"),
                                      {"\x86\3"s, "8 116 77"},  // The frame pointer is unreadable.
                                      {"\x0e\x09"s, "1 109 77"},
                                      {"\x90\2"s, ""},             // The return address is 0,
                                      {"\x90\3"s, ""},             // or unreadable,
                                      {"\x14\x10\1"s, ""},         // or a value,
                                      {"\x09\x10\3"s, ""},         // or in another register.
                                      {"\x0f\2\x77\x10"s, ""}}) {  // The stack is an expression.
    const std::string own =
        Packed(24, 24, uint64_t{0x1000}, uint64_t{4}) + rules + std::string(4 - rules.size(), '\0');
    const fuzz::MemoryFile file(
        fuzz::WriteElf({{".text", "code"}, {".eh_frame", common + own + Packed(0)}}));
    const CallFrames frames(file.descriptor());
    const auto found = frames.CallerOf(0x1003, {.stack = 100, .frame = 77}, word);
    EXPECT_EQ(found ? absl::StrCat(found->instruction, " ", found->stack, " ", found->frame) : "",
              caller);
    errno = ENOMEM;  // Of some earlier call.
    EXPECT_FALSE(frames.CallerOf(0x1004, {}, word));
  }
  const fuzz::MemoryFile script("#!/bin/sh\n");
  errno = ENOMEM;
  EXPECT_FALSE(CallFrames(script.descriptor()).AddressOf(0));
}

}  // namespace
}  // namespace profvet::program

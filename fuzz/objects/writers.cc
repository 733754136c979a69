#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/compression.h"
#include "fuzz/harness/packed.h"
#include "fuzz/harness/signed_leb.h"
#include "fuzz/objects/archive_members.h"
#include "fuzz/objects/elf_writer.h"
#include "fuzz/objects/object_files.h"

namespace profvet::fuzz {
namespace {

using absl::StrCat;
using program::Section;
using program::Segment;
using program::Symbol;

void PutPadded(ByteWriter& out, Bytes name, size_t size) {
  out.Append(name);
  out.Zeros(size - name.size());
}

void PutSized(ByteWriter& out, Bytes bytes) {
  out.Uleb(bytes.size());
  out.Append(bytes);
}

std::string Word(uint32_t value, std::endian order = std::endian::little) {
  return Packed(Reorder(value, order));
}

Flaw Cut(size_t at, Bytes part) { return {at, "", StrCat(": ends before the end of ", part)}; }

std::string Overrun(Bytes part, size_t end) {
  return StrCat(": byte ", end, ": the content of ", part, " runs past its stated end at byte ",
                end);
}

// Their names differ, and have 16 bytes at most. The first may be the format's for constants.
MadeSections GenerateSections(Random& random, const char* constants) {
  MadeSections sections(random.Between(1, 5));
  char first = 'a';
  for (MadeSection& section : sections) {
    section.name = first++ + random.String(random.Below(16), "_.xyz");
    section.content = random.String(random.Below(40));
  }
  if (random.OneIn(2)) sections[0].name = constants;
  return sections;
}

uint64_t AddressOfSection(size_t index) { return 0x2000 * (index + 1); }

void Compress(const ElfImage& image, Random& random, ElfSection& section) {
  const uint32_t size = section.content.size();
  const uint32_t method = random.Below(3);
  ByteWriter out(method == 0 ? std::endian::big : image.order);
  if (method == 0) {
    section.name = ".zdebug_" + section.name;
    out.Append("ZLIB");
    out.U64(size);
  } else {
    section.flags = SHF_COMPRESSED;
    out.U32(method);
    out.Zeros(image.width - 4);
    PutWords(out, image.width, {size, 1});
  }
  // Method 2 is zstd. Its frame here has one block, which is stored as it is.
  const std::string frame =
      Packed(0xfd2fb528, '\x20', static_cast<char>(size), size << 3 | 1).substr(0, 9);
  section.content = out.Take() + (method == 2 ? frame + section.content : Deflate(section.content));
}

// Damages the header of a section that Compress has written, and that lies at `at`.
void AddCompressionFlaws(const ElfImage& image, const ElfSection& section, size_t size, size_t at,
                         std::vector<Flaw>& flaws) {
  const bool by_name = section.flags == 0;
  const std::endian order = by_name ? std::endian::big : image.order;
  const uint32_t width = by_name ? 8 : image.width;
  const size_t packed = section.content.size() - (by_name ? 12 : 3 * width);
  const bool zstd = section.content.starts_with(Word(2, order));
  const auto with_size = [&](uint64_t stated, const std::string& complaint) {
    ByteWriter out(order);
    PutWords(out, width, {stated});
    flaws.push_back(
        {at + (by_name ? 4 : width), out.Take(), StrCat(": ", section.name, ": ", complaint)});
  };
  for (const uint64_t stated : {uint64_t{size + 1}, width == 8 ? uint64_t{16} << 30 : UINT32_MAX}) {
    with_size(stated, StrCat(packed,
                             zstd ? " bytes of zstd data do not give"
                                  : " compressed bytes do not inflate to",
                             " the stated ", stated));
  }
  if (width == 8) with_size((uint64_t{16} << 30) + 1, "it holds more than 16 GiB [limit-exceeded]");
  if (by_name) return;
  flaws.push_back(
      {at, Word(3, order),
       StrCat(": ", section.name, ": it is compressed by the unknown method 3 [unsupported]")});
}

MadeFile MakeSingleMachO(Random& random) {
  const auto [cpu, subtype, architecture] =
      random.Pick<std::tuple<uint32_t, uint32_t, const char*>>({{7, 3, "i386"},
                                                                {0x1000007, 8, "x86_64h"},
                                                                {0x1000007, 0x80000003, "x86_64"},
                                                                {12, 6, "armv6"},
                                                                {12, 9, "armv7"},
                                                                {12, 11, "armv7s"},
                                                                {12, 12, "armv7k"},
                                                                {12, 0, "arm"},
                                                                {0x100000c, 0x80000002, "arm64e"},
                                                                {0x100000c, 0, "arm64"},
                                                                {0x200000c, 1, "arm64_32"},
                                                                {18, 0, "ppc"},
                                                                {0x1000012, 0, "ppc64"},
                                                                {99, 0, ""}});
  const uint32_t width = random.Pick({4, 8});
  ObjectTruth truth{architecture, width, random.Pick({std::endian::little, std::endian::big}),
                    random.OneIn(2)};
  const MadeSections sections = GenerateSections(random, "__const");
  // Each section has a symbol, and a segment that holds it and an empty section.
  const uint64_t segment_size = 40 + 4 * width + 2 * (56 + 3 * width);
  const uint64_t commands_size = sections.size() * segment_size + 24;
  ByteWriter out(truth.order), symbols(truth.order);
  PutWords(out, 4,
           {width == 8 ? 0xfeedfacf : 0xfeedface, cpu, subtype, truth.linked ? 2U : 1U,
            sections.size() + 1, commands_size, 0});
  out.Zeros(width - 4);
  const uint64_t start = out.size() + commands_size;
  std::string contents("\0_f\0g\0", 6);
  for (size_t i = 0; i < sections.size(); ++i) {
    const auto& [name, content] = sections[i];
    const uint64_t address = AddressOfSection(i);
    const uint64_t offset = random.OneIn(8) ? 0 : start + contents.size();
    const Bytes owner = random.Pick<Bytes>({"__TEXT", "__DATA", "__LLVM_COV", "__DWARF"});
    const uint32_t flags = random.Pick({0U, 2U, 0x400U, 0x80000000U, 1U, 0xcU, 0x12U});
    const uint32_t rights = random.Below(8);
    const bool stored = offset != 0 && flags != 1 && flags != 0xc && flags != 0x12;
    PutWords(out, 4, {width == 8 ? 0x19U : 1U, segment_size});
    PutPadded(out, owner, 16);
    PutWords(out, width, {address, content.size(), offset, content.size()});
    PutWords(out, 4, {7, rights, 2, 0});
    PutPadded(out, name, 16);
    PutPadded(out, owner, 16);
    PutWords(out, width, {address, content.size()});
    PutWords(out, 4, {offset, 3, 0, 0, flags});
    out.Zeros(4 + width);
    PutPadded(out, "__empty", 56 + 3 * width);
    contents += content;
    truth.Add(
        Section{name, address, 0, content.size(), stored, false,
                owner == "__TEXT" || owner == "__DATA", owner == "__TEXT" && name == "__const"},
        content);
    truth.Add(Section{.name = "__empty", .loaded = true}, "");
    if (truth.linked && !content.empty())
      truth.Add(Segment{address, 0, content.size(), rights >= 4});

    // Defined, of three kinds of visibility; undefined; absolute; and two for debuggers.
    const uint8_t kind = random.Pick({0x0e, 0x0f, 0x1e, 0x01, 0x03, 0x2e, 0x8e});
    const uint32_t symbol = random.Pick({1, 4, 0});
    symbols.U32(symbol);
    const bool has_section = !random.OneIn(6);
    const uint8_t number = 2 * (has_section ? i : sections.size()) + 1;
    symbols.Append(Packed(kind, number, uint16_t{0}));
    PutWords(symbols, width, {address + 1});
    if (kind < 0x0e || kind > 0x1e || symbol == 0) continue;
    truth.Add(Symbol{symbol == 1 ? "f" : "g", address + 1, has_section && flags >= 0x400});
  }
  PutWords(out, 4, {2, 24, start + contents.size(), sections.size(), start, 6});
  MadeFile made{out.Take() + contents + symbols.Take(), {truth}};
  const uint64_t first_end = start - commands_size + segment_size;
  made.flaws = {
      Cut(27, "the Mach-O header"),
      Cut(start - 1, "the load commands"),
      {16, Word(sections.size() + 2, truth.order), Overrun("the load commands", start)},
      {start - commands_size + 32 + 4 * width, Word(3, truth.order),
       Overrun("the load commands", first_end)},
      {start - 12, Word(sections.size() + 1, truth.order), ": ends before the end of the symbols"}};
  return made;
}

MadeFile ArchiveOf(const std::vector<MadeFile>& members, Random& random) {
  MadeFile made{"!<arch>\n"};
  const auto put = [&](Bytes name, Bytes content) { made.bytes += MemberOf(name, content); };
  // A table of symbols may start with any bytes, such as those that start an object.
  put(random.Pick({"/", "/SYM64/", "__.SYMDEF"}), "\x4c\x01" + random.String(random.Below(9)));
  put("//", {"gnu_long_name.o/\nwindows.obj\0", 29});
  for (const MadeFile& member : members) {
    if (random.OneIn(3)) put("notes.txt/", "text");
    if (random.OneIn(3)) put("stub.dll/", {"\0\0\xff\xff\0\0\x64\x86", 8});
    const auto [field, name] =
        random.Pick<std::pair<Bytes, Bytes>>({{"a.o/", "a.o"},
                                              {"sixteen_letters_", "sixteen_letters_"},
                                              {"/0", "gnu_long_name.o"},
                                              {"/17", "windows.obj"},
                                              {"#1/8", "bsd.o"}});
    put(field, std::string("bsd.o\0\0\0", field == "#1/8" ? 8 : 0) + member.bytes);
    made.objects.emplace_back(member.objects[0]).member = StrCat("(", name, ")");
  }
  const size_t end = made.bytes.size();
  const std::string here = StrCat(": byte ", end, ": ");
  const std::string table = MemberOf("/", "ab");
  made.flaws = {{end, table.substr(0, 59), ": ends before the end of a member's header"},
                {end, table.substr(0, 61), here + "ends inside one of its tables"},
                {end, std::string(table).replace(random.Pick({48, 57, 58, 59}), 1, "x"),
                 here + "a member's header is damaged"},
                {end, table + MemberOf("#1/4", "text") + MemberOf("/28", "text") + table, ""},
                {end, MemberOf(random.Pick({"#1/5", "#1/x"}), "text"),
                 here + "a member's name is longer than the member"},
                {end, MemberOf(random.Pick({"/29", "/x", "/0:1"}), ""),
                 here + "a member's name is not in the list"},
                {end, MemberOf("in/", random.Pick({"!<arch>\n", "\xca\xfe\xba\xbe"})),
                 here + "in holds further objects +cause +remedy"},
                {end, MemberOf("x.o/", "text"),
                 "(x.o): is not an ELF file, nor Mach-O, COFF, wasm or an archive"},
                {end, MemberOf("x.obj/", ""),
                 "(x.obj): is not an ELF file, nor Mach-O, COFF, wasm or an archive"},
                {end, MemberOf("x/", "BC\xc0\xde"),
                 "(x): is LLVM bitcode, which has no sections yet +cause +remedy"}};
  return made;
}

}  // namespace

MadeFile MakeElf(Random& random) {
  ElfImage image = ElfImage::OfAnyShape(random);
  image.type = random.Pick({ET_DYN, ET_EXEC, ET_REL});
  ObjectTruth truth{image.machine == EM_X86_64    ? "x86_64"
                    : image.machine == EM_AARCH64 ? "arm64"
                                                  : "",
                    image.width, image.order, image.type != ET_REL,
                    random.String(random.Pick({0, 1, 20}))};
  const MadeSections sections = GenerateSections(random, ".rodata");
  for (const auto& [name, content] : sections) {
    ElfSection section{name, content};
    if (random.OneIn(3)) {
      Compress(image, random, section);
    } else if (!random.OneIn(4)) {
      section = {name, content, AddressOfSection(image.sections.size()),
                 random.Pick<uint64_t>({0, SHF_EXECINSTR, SHF_WRITE}),
                 random.Pick<uint32_t>({SHT_PROGBITS, SHT_PROGBITS, SHT_NOBITS})};
    }
    image.Add(section);
  }
  for (const bool dynamic : {false, true}) {
    std::vector<ElfSymbol> symbols(random.Below(6));
    for (ElfSymbol& symbol : symbols) {
      symbol = {
          random.String(random.Below(4), "_fg"),
          static_cast<uint16_t>(random.OneIn(5) ? SHN_ABS : random.Below(sections.size() + 1)),
          random.Below(1 << 30), random.Below(100),
          random.Pick<uint8_t>({STT_FUNC, STT_OBJECT, STT_NOTYPE, STT_GNU_IFUNC, STT_FILE})};
      if (symbol.name.empty() || symbol.section == 0 || symbol.type == STT_FILE) continue;
      const bool function = symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC;
      const bool in_code = symbol.section == SHN_ABS
                               ? function
                               : image.sections[symbol.section - 1].flags == SHF_EXECINSTR;
      truth.Add(Symbol{symbol.name, symbol.address, function, in_code, symbol.size});
    }
    if (!symbols.empty()) image.AddSymbols(symbols, dynamic);
  }
  if (!truth.build_id.empty()) image.AddBuildId(truth.build_id);
  for (size_t i = 0; i < image.sections.size(); ++i) {
    const ElfSection& it = image.sections[i];
    const std::string& content = i < sections.size() ? sections[i].content : it.content;
    const bool stored = it.type != SHT_NOBITS;
    truth.Add(Section{it.name, it.address, 0, it.content.size(), stored, content != it.content,
                      it.address != 0, it.name == ".rodata", 0, it.flags == SHF_EXECINSTR},
              content);
    if (it.address != 0)
      truth.Add(Segment{it.address, 0, stored ? content.size() : 0, it.flags == SHF_EXECINSTR});
  }
  MadeFile made{image.Write(), {truth}};
  made.flaws = {{made.bytes.size() - 1, "", ": ends before its section headers"},
                {EI_CLASS, "\3", ": is not an ELF file"}};
  if (const ElfSection& first = image.sections[0]; first.content != sections[0].content) {
    AddCompressionFlaws(image, first, sections[0].content.size(), made.bytes.find(first.content),
                        made.flaws);
  }
  return made;
}

MadeFile MakeMachO(Random& random) {
  if (random.OneIn(2)) return MakeSingleMachO(random);
  const uint32_t width = random.Pick({4, 8});
  const uint64_t parts = random.OneIn(100) ? 42 : random.Between(1, 3);
  const uint64_t start = 8 + parts * (8 + 3 * width);
  ByteWriter out(std::endian::big);
  PutWords(out, 4, {width == 8 ? 0xcafebabf : 0xcafebabe, parts});
  MadeFile made;
  for (uint64_t i = 0; i < parts; ++i) {
    MadeFile part = MakeSingleMachO(random);
    if (random.OneIn(3)) part = ArchiveOf({part}, random);
    out.Zeros(8);
    PutWords(out, width, {start + made.bytes.size(), part.bytes.size(), 0});
    made.bytes += part.bytes;
    made.objects.push_back(part.objects[0]);
  }
  made.bytes.insert(0, out.Take());
  made.flaws = {
      Cut(start - 1, "the list of architectures"),
      Cut(made.bytes.size() - 1, "the code for one architecture"),
      {7, "\x2b", ": is a Java class, not a program"},
      {start, "none", StrCat(": its part at byte ", start, " is neither Mach-O nor an archive")}};
  // The first part grows over the second.
  if (parts == 2 && made.bytes[start] != '!') {
    made.flaws.push_back(
        {12 + 2 * width, Word(made.bytes.size() - start, std::endian::big), ": its parts overlap"});
  }
  return made;
}

MadeFile MakeCoff(Random& random) {
  const auto [machine, architecture] =
      random.Pick<std::pair<uint16_t, const char*>>({{0x14c, "i386"},
                                                     {0x1c4, "armv7"},
                                                     {0x8664, "x86_64"},
                                                     {0xa641, "arm64ec"},
                                                     {0xaa64, "arm64"}});
  const uint32_t width = machine < 0x8664 ? 4 : 8;
  const bool image = random.OneIn(2);
  const bool big = !image && random.OneIn(2);
  const uint64_t base = !image ? 0 : width == 8 ? 0x140000000 : 0x400000;
  ObjectTruth truth{architecture, width, std::endian::little, image};
  MadeSections sections = GenerateSections(random, ".rdata");
  // The zeros that the runtime puts before and after each section's content.
  std::vector<std::pair<size_t, size_t>> markers(sections.size());
  if (random.OneIn(2)) {
    const bool one_byte = random.OneIn(2);
    const size_t record = random.Pick({48, 64});
    sections = {{".lprfn", "\1" + random.String(4)},
                {".lprfd", std::string(random.Below(8), '\0') + std::string(41, '\1')},
                {".lprfc", std::string(8 * random.Between(1, 3), one_byte ? '\xff' : '\0')},
                {".lprfb", std::string(3, '\0')}};
    markers = {{1, 1}, {record, record}, {one_byte ? 1 : 8, 1}, {1, 1}};
    if (!image || random.OneIn(3)) markers.assign(4, {});
  }
  ByteWriter out;
  if (image) {
    PutPadded(out, "MZ", 0x3c);
    out.U32(0x40);
    PutPadded(out, "PE", 4);
  }
  if (big) out.Append({"\0\0\xff\xff\2\0", 6});
  out.U16(machine);
  if (big) {
    out.Zeros(4);
    PutPadded(out, "\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8", 32);
  }
  out.U32(sections.size());
  if (!big) out.Zeros(2);
  const size_t symbols_field = out.size();
  out.U64(0);
  if (!big) out.U32(image ? 32 : 0);
  if (image) PutPadded(out, width == 8 ? "\x0b\x02" : "\x0b\x01", 32 - width);
  if (image) PutWords(out, width, {base});

  std::string strings = std::string(random.Below(70), 'x') + std::string("\0_long_symbol\0", 14);
  const uint32_t long_symbol = 4 + strings.find('_');
  const bool stripped = image && random.OneIn(3);
  ByteWriter contents, symbols;
  const uint64_t start = out.size() + 40 * sections.size();
  for (size_t i = 0; i < sections.size(); ++i) {
    const auto [before, after] = markers[i];
    const std::string& content = sections[i].content;
    const std::string name = sections[i].name.substr(0, stripped ? 8 : 16);
    std::string field = name + (!image && random.OneIn(2) ? "$M" : "");
    if (field.size() > 8) {
      constexpr char kDigits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
      const size_t at = 4 + strings.size();
      strings += field + '\0';
      field = random.OneIn(2) ? absl::StrFormat("//AAAA%c%c", kDigits[at / 64], kDigits[at % 64])
                              : StrCat("/", at);
    }
    const uint64_t size = before + content.size() + after;
    const bool stored = name.starts_with(".lprf") || !random.OneIn(6);
    const uint64_t padded = !image ? size : stored ? size + random.Below(9) : 0;
    const uint32_t flags = random.Pick({0x40000040, 0x42000040, 0x60000020});
    const uint64_t address = base + AddressOfSection(i);
    PutPadded(out, field, 8);
    PutWords(out, 4,
             {image ? size : 0, address - base, padded, stored ? start + contents.size() : 0, 0, 0,
              0, flags});
    if (stored) PutPadded(contents, std::string(before, '\0') + content, padded);
    truth.Add(Section{name, address + before, 0, content.size(), stored, false, flags != 0x42000040,
                      name == ".rdata"},
              content);
    if (image) truth.Add(Segment{address, 0, stored ? size : 0, flags == 0x60000020});

    const bool is_long = random.OneIn(2);
    const uint16_t type = random.Pick({0, 0x20});
    const uint8_t auxiliary = random.Below(3);
    const uint32_t section = random.Pick<uint32_t>(
        {static_cast<uint32_t>(i + 1), static_cast<uint32_t>(i + 1), 0, UINT32_MAX});
    symbols.Append(is_long ? Packed(0, long_symbol) : "_exactly");
    symbols.U32(5);
    big ? symbols.U32(section) : symbols.U16(section);
    symbols.Append(Packed(type, '\2', auxiliary) + std::string(auxiliary * (big ? 20 : 18), '\1'));
    const Bytes symbol =
        Bytes(is_long ? "_long_symbol" : "_exactly").substr(machine == 0x14c ? 1 : 0);
    if (section == i + 1 && !stripped) truth.Add(Symbol{symbol, address + 5, type != 0});
  }
  out.Append(contents.bytes());
  out.Patch<uint32_t>(symbols_field + 4, symbols.size() / (big ? 20 : 18));
  std::vector<Flaw> flaws = {image ? Cut(0x77, "the PE header")
                                   : Cut(big ? 55 : 19, "the COFF header")};
  if (image) flaws.push_back({0x43, "x", ": starts like a Windows program, but has no PE header"});
  if (big) flaws.push_back({27, "x", ": is an unknown kind of COFF object"});
  if (stripped) flaws.push_back(Cut(start - 1, "the section headers"));
  if (stripped) return {out.Take(), {truth}, flaws};
  const size_t symbols_end = out.size() + symbols.size();
  flaws.push_back(Cut(symbols_end + 3, "the symbols"));
  flaws.push_back(Cut(symbols_end + 3 + strings.size(), "the symbols' names"));
  out.Patch<uint32_t>(symbols_field, out.size());
  symbols.U32(4 + strings.size());
  return {out.Take() + symbols.Take() + strings, {truth}, flaws};
}

MadeFile MakeWasm(Random& random) {
  ObjectTruth truth{"wasm32", 4, std::endian::little, random.OneIn(2)};
  const MadeSections sections = GenerateSections(random, ".rodata");
  const size_t segments = random.Below(sections.size() + 1);
  ByteWriter out, data, names, table;
  out.Append({"\0asm\1\0\0\0\1\1\0", 11});  // With an empty section of types.
  const auto put_custom = [&](Bytes name, Bytes content) {
    ByteWriter body;
    PutSized(body, name);
    body.Append(content);
    out.U8(0);
    PutSized(out, body.bytes());
    truth.Add(Section{name, 0, 0, content.size(), true}, content);
  };
  ObjectTruth loaded;
  data.Uleb(segments);
  names.Uleb(segments);
  for (size_t i = 0; i < segments; ++i) {
    const auto& [name, content] = sections[i];
    const uint8_t mode = random.Below(3);  // In the first memory; passive; in a named memory.
    const bool wide = random.OneIn(4);
    const bool relative = random.OneIn(3);
    data.Append(mode == 2 ? "\2\1" : Packed(mode));
    if (mode != 1) {
      data.Append(relative ? "\x23\1" : "");
      data.U8(wide ? 0x42 : 0x41);
      WriteSignedLeb(data, AddressOfSection(i));
      data.Append(!relative ? "\x0b" : wide ? "\x7c\x0b" : "\x6a\x0b");
      if (wide) truth = {"wasm64", 8, truth.order, truth.linked};
    }
    PutSized(data, content);
    if (truth.linked) names.Uleb(i);
    PutSized(names, name);
    if (!truth.linked) names.Zeros(2);
    loaded.Add(Section{name, mode != 1 ? AddressOfSection(i) : 0, 0, content.size(), true, false,
                       mode != 1, name == ".rodata"},
               content);
  }
  out.U8(11);
  PutSized(out, data.bytes());
  for (size_t i = segments; i < sections.size(); ++i)
    put_custom(sections[i].name, sections[i].content);
  table.Append(truth.linked ? "\1\1\1\x09"
                            : "\2\x08\1\1\5");  // A part of another kind comes first.
  PutSized(table, names.bytes());
  const size_t last = out.size();
  put_custom(truth.linked ? "name" : "linking", table.bytes());
  truth.sections += loaded.sections;
  const size_t end = out.size();
  const size_t count_at = end - names.size();
  return {
      out.Take(),
      {truth},
      {Cut(7, "the wasm header"),
       Cut(end - 1, StrCat("the section at byte ", last)),
       {4, "\2", ": is a wasm component or a later version, not a module +remedy"},
       {count_at, Packed(static_cast<uint8_t>(segments + 1)),
        Overrun("the names of the data segments", end)},
       {end, "\1",
        StrCat(": byte ", end + 1, ": ends at byte ", end + 1, ", inside a section's header")},
       {end,
        {"\0\1\1x", 4},
        StrCat(": byte ", end + 2, ": a section's name is longer than the section")},
       {end, "\x0b\2\1\1", Overrun("the data section", end + 4)},
       {end,
        {"\x0b\3\1\0\1", 5},
        StrCat(": byte ", end + 4, ": the address of a data segment is not a sum of constants")},
       {end,
        {"\0\x0e\x0d__llvm_covfun", 16},
        segments != 0
            ? ""
            : ": does not say which data holds the names of its functions +cause +remedy"}}};
}

MadeFile MakeArchive(Random& random) {
  std::vector<MadeFile> members(random.Below(4));
  for (MadeFile& member : members)
    member = random.Pick({MakeElf, MakeSingleMachO, MakeCoff, MakeWasm})(random);
  return ArchiveOf(members, random);
}

}  // namespace profvet::fuzz

#include "fuzz/objects/elf_writer.h"

#include "fuzz/objects/object_files.h"

namespace profvet::fuzz {

void PutWords(ByteWriter& out, uint32_t width, std::initializer_list<uint64_t> words) {
  for (const uint64_t word : words) width == 8 ? out.U64(word) : out.U32(word);
}

ElfImage ElfImage::OfAnyShape(Random& random) {
  return {random.Pick({8U, 4U}), random.Pick({std::endian::little, std::endian::big}),
          random.Pick<uint16_t>({EM_X86_64, EM_AARCH64, EM_PPC})};
}

uint16_t ElfImage::Add(ElfSection section) {
  sections.push_back(std::move(section));
  return sections.size();
}

void ElfImage::AddSymbols(const std::vector<ElfSymbol>& symbols, bool dynamic) {
  std::string names(1, '\0');
  ByteWriter out(order);
  out.Zeros(8 + 2 * width);
  for (const ElfSymbol& symbol : symbols) {
    out.U32(names.size());
    names += symbol.name + '\0';
    if (width == 4) PutWords(out, 4, {symbol.address, symbol.size});
    out.U8(ELF64_ST_INFO(STB_GLOBAL, symbol.type));
    out.U8(0);
    out.U16(symbol.section);
    if (width == 8) PutWords(out, 8, {symbol.address, symbol.size});
  }
  const uint32_t link = Add({dynamic ? ".dynsym_names" : ".strtab", names, 0, 0, SHT_STRTAB});
  const uint32_t kind = dynamic ? SHT_DYNSYM : SHT_SYMTAB;
  Add({dynamic ? ".dynsym" : ".symtab", out.Take(), 0, 0, kind, link, 8 + 2 * width});
}

void ElfImage::AddDynamic(const std::vector<std::pair<uint64_t, std::string>>& entries) {
  std::string names(1, '\0');
  ByteWriter out(order);
  for (const auto& [tag, text] : entries) {
    PutWords(out, width, {tag, names.size()});
    names += text + '\0';
  }
  Add({".dynamic", out.Take(), 0, 0, SHT_DYNAMIC, Add({".dynstr", names, 0, 0, SHT_STRTAB})});
}

void ElfImage::AddBuildId(Bytes id) {
  ByteWriter out(order);
  PutWords(out, 4, {4, id.size(), NT_GNU_BUILD_ID});
  out.Append({"GNU", 4});
  out.Append(id);
  out.Zeros(-id.size() % 4);
  Add({".note.gnu.build-id", out.Take(), 0, 0, SHT_NOTE});
}

std::string ElfImage::Write() const {
  const uint16_t header_size = 40 + 3 * width;
  const uint16_t segment_size = 8 + 6 * width;
  const uint16_t section_size = 16 + 6 * width;
  std::vector<ElfSection> all = sections;
  all.push_back({"", std::string(1, '\0'), 0, 0, SHT_STRTAB});
  ByteWriter body, segments(order), headers(order), start(order);
  body.Zeros(header_size + sections.size() * segment_size);
  headers.Zeros(section_size);
  for (const ElfSection& section : all) {
    headers.U32(all.back().content.size());
    all.back().content += section.name + '\0';
    body.PadTo8();
    if (section.address == kElfCodeAddress) body.Zeros(kElfCodeAddress - body.size());
    const uint64_t size = section.content.size();
    const uint64_t stored = section.type == SHT_NOBITS ? 0 : size;
    headers.U32(section.type);
    PutWords(headers, width,
             {section.flags | (section.address != 0 ? SHF_ALLOC : 0), section.address, body.size(),
              size});
    PutWords(headers, 4, {section.link, section.type == SHT_SYMTAB ? 1U : 0});
    PutWords(headers, width, {1, section.entry_size});
    if (&section != &all.back()) {
      const uint32_t rights = PF_R | ((section.flags & SHF_EXECINSTR) != 0 ? PF_X : 0);
      segments.U32(section.address != 0 ? PT_LOAD : PT_NULL);
      if (width == 8) segments.U32(rights);
      PutWords(segments, width, {body.size(), section.address, section.address, stored, size});
      if (width == 4) segments.U32(rights);
      PutWords(segments, width, {section.address == kElfCodeAddress ? kElfCodeAddress : 1});
    }
    body.Append(Bytes(section.content).substr(0, stored));
  }
  body.PadTo8();
  start.Append(ELFMAG);
  for (const int byte : {width == 8 ? 2 : 1, order == std::endian::big ? 2 : 1, EV_CURRENT})
    start.U8(byte);
  start.Zeros(9);
  for (const uint16_t field : {type, machine}) start.U16(field);
  start.U32(EV_CURRENT);
  PutWords(start, width, {0, header_size, body.size()});
  start.U32(0);
  const uint16_t count = sections.size();
  for (const int field : std::initializer_list<int>{header_size, segment_size, count, section_size,
                                                    count + 2, count + 1}) {
    start.U16(field);
  }
  start.Append(segments.bytes());
  return (body.Take() + headers.Take())
      .replace(0, start.size(), start.bytes().data(), start.size());
}

std::unique_ptr<program::ObjectFile> ElfImage::Opened() const {
  return RequireOk(program::OpenObject(program::ObjectSource::FromBytes(Write())),
                   "a generated ELF file opens");
}

ElfImage ElfImage::Of(const MadeSections& sections) {
  ElfImage image;
  for (const auto& [name, content] : sections) {
    const uint32_t next = image.Add({name, content}) + 1;
    ElfSection& added = image.sections.back();
    if (name == ".text") added = {name, content, kElfCodeAddress, SHF_EXECINSTR};
    if (name == ".symtab") added = {name, content, 0, 0, SHT_SYMTAB, next, sizeof(Elf64_Sym)};
    if (name == ".strtab") added.type = SHT_STRTAB;
  }
  return image;
}

std::string WriteElf(const MadeSections& sections) { return ElfImage::Of(sections).Write(); }

}  // namespace profvet::fuzz

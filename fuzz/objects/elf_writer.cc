#include <elf.h>

#include "fuzz/harness/packed.h"
#include "fuzz/objects/object_files.h"

namespace profvet::fuzz {

std::string WriteElf(const MadeSections& sections) {
  const uint16_t names_index = sections.size() + 1;
  ByteWriter body;
  body.Zeros(sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr));
  Elf64_Phdr segment{PT_NULL};
  std::string names(1, '\0');
  std::string headers = Packed(Elf64_Shdr{});
  for (uint32_t i = 0; i < sections.size(); ++i) {
    const auto& [name, content] = sections[i];
    Elf64_Shdr header{.sh_name = static_cast<uint32_t>(names.size()), .sh_type = SHT_PROGBITS};
    if (name == ".text") {
      body.Zeros(kElfCodeAddress - body.size());
      header.sh_flags = SHF_ALLOC | SHF_EXECINSTR;
      header.sh_addr = kElfCodeAddress;
      segment = {PT_LOAD,         PF_R | PF_X,    kElfCodeAddress, kElfCodeAddress,
                 kElfCodeAddress, content.size(), content.size(),  kElfCodeAddress};
    } else if (name == ".symtab") {
      header.sh_type = SHT_SYMTAB;
      header.sh_link = i + 2;
      header.sh_info = 1;
      header.sh_entsize = sizeof(Elf64_Sym);
    } else if (name == ".strtab") {
      header.sh_type = SHT_STRTAB;
    }
    header.sh_offset = body.size();
    header.sh_size = content.size();
    headers += Packed(header);
    body.Append(content);
    body.PadTo8();
    names.append(name).push_back('\0');
  }
  headers +=
      Packed(Elf64_Shdr{.sh_type = SHT_STRTAB, .sh_offset = body.size(), .sh_size = names.size()});
  body.Append(names);
  body.PadTo8();
  const std::string start =
      Packed(Elf64_Ehdr{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                        .e_type = ET_DYN,
                        .e_machine = EM_X86_64,
                        .e_version = EV_CURRENT,
                        .e_phoff = sizeof(Elf64_Ehdr),
                        .e_shoff = body.size(),
                        .e_ehsize = sizeof(Elf64_Ehdr),
                        .e_phentsize = sizeof(Elf64_Phdr),
                        .e_phnum = 1,
                        .e_shentsize = sizeof(Elf64_Shdr),
                        .e_shnum = static_cast<uint16_t>(names_index + 1),
                        .e_shstrndx = names_index},
             segment);
  return (body.Take() + headers).replace(0, start.size(), start);
}

}  // namespace profvet::fuzz

#include "program/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/cursor.h"
#include "os/input_file.h"
#include "program/rules.h"

namespace profvet::program {
namespace {

void StartLibelf() { [[maybe_unused]] static const unsigned started = elf_version(EV_CURRENT); }

// A section that holds an array of entries, whose names are in another section.
struct NamedEntries {
  NamedEntries(::Elf* file, const Section& section) : elf(file) {
    Elf_Scn* entries = elf_getscn(elf, section.index);
    GElf_Shdr header;
    if (gelf_getshdr(entries, &header) == nullptr) return;
    data = elf_getdata(entries, nullptr);
    strings = header.sh_link;
  }

  absl::string_view Name(uint64_t offset) const {
    return absl::NullSafeStringView(elf_strptr(elf, strings, offset));
  }

  ::Elf* elf;
  Elf_Data* data = nullptr;
  size_t strings = 0;
};

// profvet's runtime pads two sections to whole pages, and leaves that padding out of its profiles.
// A mark shows where each one's content ends. See lib/runtime/pages.cc.
struct PaddedSection {
  absl::string_view name;
  absl::string_view mark;
};
constexpr PaddedSection kPaddedSections[] = {{"__llvm_prf_cnts", "profvet_counters_mark"},
                                             {"__llvm_prf_bits", "profvet_bitmap_mark"}};

// The address of the mark of kPaddedSections[index], or 0. A stripped program has only the table
// of distances, and a separate debug file only the symbols.
Result<uint64_t> FindMark(const ElfFile& file, const Section& table, size_t index) {
  if (table.type == SHT_NOBITS) {
    ASSIGN_OR_RETURN(const std::vector<Symbol> symbols, file.Symbols());
    const auto mark = std::ranges::find(symbols, kPaddedSections[index].mark, &Symbol::name);
    return mark != symbols.end() ? mark->address : 0;
  }
  ASSIGN_OR_RETURN(const Bytes distances, file.Read(table));
  Cursor cursor(distances, file.order());
  cursor.Skip(4 * index);
  const auto distance = static_cast<int32_t>(cursor.U32());
  return cursor.ok() ? table.address + 4 * index + distance : 0;
}

Status CutOffRuntimePadding(const ElfFile& file, std::vector<Section>& sections) {
  const Section* table = file.FindSection(".profvet_marks");
  if (table == nullptr) return {};
  const uint64_t page = file.machine() == EM_X86_64 ? 4096 : 65536;
  for (size_t i = 0; i < std::size(kPaddedSections); ++i) {
    const auto section = std::ranges::find(sections, kPaddedSections[i].name, &Section::name);
    if (section == sections.end()) continue;
    ASSIGN_OR_RETURN(const uint64_t mark, FindMark(file, *table, i));
    const uint64_t used = mark - section->address;
    if (used != 0 && used < section->size && section->size == (used + page - 1) / page * page) {
      section->size = used;
    }
  }
  return {};
}

}  // namespace

struct ElfFile::Storage {
  ~Storage() { elf_end(elf); }

  Descriptor fd;
  std::string bytes;
  ::Elf* elf = nullptr;
};

ElfFile::ElfFile() = default;
ElfFile::ElfFile(ElfFile&&) noexcept = default;
ElfFile& ElfFile::operator=(ElfFile&&) noexcept = default;
ElfFile::~ElfFile() = default;

Result<ElfFile> ElfFile::Open(const std::string& path) {
  StartLibelf();
  auto storage = std::make_unique<Storage>();
  storage->fd = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!storage->fd.valid()) return ErrnoFinding(path, "open");
  storage->elf = elf_begin(storage->fd.get(), ELF_C_READ, nullptr);
  return ReadHeaders(std::move(storage), path);
}

Result<ElfFile> ElfFile::FromBytes(std::string bytes) {
  StartLibelf();
  auto storage = std::make_unique<Storage>();
  storage->bytes = std::move(bytes);
  storage->elf = elf_memory(storage->bytes.data(), storage->bytes.size());
  return ReadHeaders(std::move(storage), "");
}

Result<ElfFile> ElfFile::ReadHeaders(std::unique_ptr<Storage> storage, const std::string& path) {
  ElfFile file;
  file.storage_ = std::move(storage);
  file.path_ = path;
  ::Elf* elf = file.handle();
  GElf_Ehdr header;
  if (elf_kind(elf) != ELF_K_ELF || gelf_getehdr(elf, &header) == nullptr) {
    return Status(Finding(kBadBinary, "is not an ELF file")).In(path);
  }
  file.order_ = header.e_ident[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little;
  file.pointer_size_ = header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
  file.type_ = header.e_type;
  file.machine_ = header.e_machine;

  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return file.Unreadable("the section names");
  for (Elf_Scn* at = elf_nextscn(elf, nullptr); at != nullptr; at = elf_nextscn(elf, at)) {
    GElf_Shdr section;
    if (gelf_getshdr(at, &section) == nullptr) return file.Unreadable("the section headers");
    file.sections_.push_back({absl::NullSafeStringView(elf_strptr(elf, names, section.sh_name)),
                              section.sh_addr, section.sh_offset, section.sh_size, section.sh_type,
                              (section.sh_flags & SHF_ALLOC) != 0, elf_ndxscn(at)});
  }
  RETURN_IF_ERROR(CutOffRuntimePadding(file, file.sections_));
  // libelf takes a table that lies past the end of the file for an absent one.
  if (header.e_shnum > 1 && file.sections_.empty()) {
    return Status(Finding(kBadBinary, "ends before its section headers")).In(path);
  }

  size_t segments = 0;
  if (elf_getphdrnum(elf, &segments) != 0) return file.Unreadable("the program headers");
  for (size_t i = 0; i < segments; ++i) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf, i, &segment) == nullptr) return file.Unreadable("the program headers");
    if (segment.p_type != PT_LOAD) continue;
    file.segments_.push_back(
        {segment.p_vaddr, segment.p_offset, segment.p_filesz, (segment.p_flags & PF_X) != 0});
  }
  return file;
}

::Elf* ElfFile::handle() const { return storage_->elf; }

Status ElfFile::Unreadable(absl::string_view part) const {
  return Status(Finding(kBadBinary, absl::StrCat("cannot read ", part, ": ", elf_errmsg(-1))))
      .In(path_);
}

const Section* ElfFile::FindSection(absl::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

Result<Bytes> ElfFile::Read(const Section& section) const {
  if (section.type == SHT_NOBITS || section.size == 0) return Bytes();
  const Elf_Data* data = elf_rawdata(elf_getscn(handle(), section.index), nullptr);
  if (data == nullptr || data->d_buf == nullptr) return Unreadable(section.name);
  return Bytes(static_cast<const char*>(data->d_buf), data->d_size).substr(0, section.size);
}

Result<Bytes> ElfFile::Read(absl::string_view section_name) const {
  const Section* section = FindSection(section_name);
  if (section == nullptr) return Bytes();
  return Read(*section);
}

Result<std::vector<Symbol>> ElfFile::Symbols() const {
  std::vector<Symbol> symbols;
  for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
    const auto section = std::ranges::find(sections_, type, &Section::type);
    if (section == sections_.end()) continue;
    const NamedEntries table(handle(), *section);
    if (table.data == nullptr) return Unreadable(section->name);
    symbols.reserve(symbols.size() + table.data->d_size / sizeof(GElf_Sym));
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table.data, i, &symbol) != nullptr; ++i) {
      const absl::string_view name = table.Name(symbol.st_name);
      const int kind = GELF_ST_TYPE(symbol.st_info);
      if (kind == STT_FILE || name.empty() || symbol.st_shndx == SHN_UNDEF) continue;
      symbols.push_back({name, symbol.st_value, kind == STT_FUNC || kind == STT_GNU_IFUNC});
    }
  }
  return symbols;
}

Bytes ElfFile::BuildId() const {
  const void* id = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(handle(), &id);
  return size > 0 ? Bytes(static_cast<const char*>(id), size) : Bytes();
}

Result<Linkage> ElfFile::ReadLinkage() const {
  Linkage linkage;
  const auto section = std::ranges::find(sections_, uint32_t{SHT_DYNAMIC}, &Section::type);
  if (section == sections_.end()) return linkage;
  const NamedEntries table(handle(), *section);
  if (table.data == nullptr) return Unreadable(section->name);
  GElf_Dyn entry;
  for (int i = 0; gelf_getdyn(table.data, i, &entry) != nullptr && entry.d_tag != DT_NULL; ++i) {
    if (entry.d_tag == DT_NEEDED) linkage.needed.emplace_back(table.Name(entry.d_un.d_val));
    if (entry.d_tag != DT_RUNPATH && entry.d_tag != DT_RPATH) continue;
    for (const absl::string_view folder :
         absl::StrSplit(table.Name(entry.d_un.d_val), ':', absl::SkipEmpty())) {
      linkage.search_path.emplace_back(folder);
    }
  }
  return linkage;
}

}  // namespace profvet::program

#include "program/elf_file.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <libintl.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/allocation.h"
#include "base/compression.h"
#include "base/cursor.h"
#include "base/rules.h"
#include "program/object_reading.h"
#include "program/rules.h"

namespace profvet::program {
namespace {

// When an allocation fails, libelf and libdw may report another error or none. errno still tells.
template <typename Function, typename... Arguments>
auto CallElfutils(Function function, Arguments... arguments) {
  errno = 0;
  const auto result = function(arguments...);
  if (errno == ENOMEM) FailAllocation();
  return result;
}

// A section that holds an array of entries, whose names are in another section.
struct NamedEntries {
  Elf_Data* data = nullptr;  // Null if there is no such section.
  Bytes strings;
};

// profvet's runtime pads two sections to whole pages, and leaves that padding out of its profiles.
// A symbol shows where each one's content ends. See lib/runtime/pages.cc.
struct PaddedSection {
  absl::string_view name;
  absl::string_view end_symbol;
};
constexpr PaddedSection kPaddedSections[] = {
    {format::kCountersSection.common, "profvet_counters_mark"},
    {format::kBitmapsSection.common, "profvet_bitmap_mark"}};

// Before ELF had a flag for compression, GNU tools showed it in the section's name. Such a section
// starts with "ZLIB" and its size, big-endian.
bool IsCompressedByName(absl::string_view name) { return absl::StartsWith(name, ".zdebug_"); }

Result<std::string> DecompressZstd(Bytes packed, uint64_t plain_size) {
  // The densest block gives 128 KiB for 4 bytes.
  constexpr uint64_t kHighestRatio = 32768;
  if (plain_size / kHighestRatio <= packed.size() &&
      !ZSTD_isError(ZSTD_findFrameCompressedSize(packed.data(), packed.size()))) {
    std::string plain(plain_size, '\0');
    const size_t size = ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size());
    if (size == plain_size) return plain;
    if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation) {
      return Finding(kOutOfResources, "cannot decompress it: out of memory");
    }
  }
  return Finding(
      kMalformed,
      absl::StrCat(packed.size(), " bytes of zstd data do not give the stated ", plain_size));
}

Result<std::string> Decompress(uint32_t method, Bytes packed, uint64_t plain_size) {
  constexpr uint32_t kZstdMethod = 2;  // Debian 12's elf.h has no name for it.
  if (plain_size > kLargestInputFile) {
    return Finding(kLimitExceeded,
                   absl::StrCat("it holds more than ", kLargestInputFile >> 30, " GiB"));
  }
  if (method == ELFCOMPRESS_ZLIB) return Inflate(packed, plain_size, 0);
  if (method == kZstdMethod) return DecompressZstd(packed, plain_size);
  return Finding(kUnsupported, absl::StrCat("it is compressed by the unknown method ", method));
}

class ElfFile : public ObjectFile {
 public:
  explicit ElfFile(ObjectSource source)
      : ObjectFile(std::move(source), format::ObjectFormat::kElf) {}
  ~ElfFile() override { elf_end(elf_); }

  Status ReadHeaders();
  Result<std::string> ReadRelocated(const Section* section) const override;
  Result<Linkage> ReadLinkage() const override;

 private:
  Result<std::string> ReadSection(const Section& section) const override;
  Result<std::vector<Symbol>> ReadSymbols() const override;

  Status ReadSectionHeaders();
  Status ReadSegments();
  Status ReadBuildId();
  Status CutOffRuntimePadding();
  Result<uint64_t> EndOfContent(const Section& distances, size_t index) const;
  Result<Bytes> StringTable(size_t index) const;
  Result<NamedEntries> TableOfType(uint32_t type) const;

  Finding Unreadable(absl::string_view part) const {
    return ElfutilsFinding(path(), part, elf_errmsg(-1));
  }

  Elf* elf_ = nullptr;
  std::vector<GElf_Shdr> headers_;  // One for each of `sections_`.
};

Status ElfFile::ReadHeaders() {
  StartLibelf();
  elf_ = source_.descriptor() >= 0 ? elf_begin(source_.descriptor(), ELF_C_READ, nullptr)
                                   : elf_memory(source_.bytes().data(), source_.size());
  if (elf_ == nullptr) return Unreadable("the ELF header");
  GElf_Ehdr header;
  if (elf_kind(elf_) != ELF_K_ELF || gelf_getehdr(elf_, &header) == nullptr) {
    return BadBinary(path(), "is not an ELF file");
  }
  order_ = header.e_ident[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little;
  pointer_size_ = header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
  linked_ = header.e_type != ET_REL;
  if (header.e_machine == EM_X86_64) processor_ = Processor::kX86_64;
  if (header.e_machine == EM_AARCH64) processor_ = Processor::kAarch64;

  RETURN_IF_ERROR(ReadSectionHeaders());
  // libelf takes a table that lies past the end of the file for an absent one.
  if (header.e_shnum > 1 && sections_.empty()) {
    return BadBinary(path(), "ends before its section headers");
  }
  RETURN_IF_ERROR(CutOffRuntimePadding());
  RETURN_IF_ERROR(ReadSegments());
  return ReadBuildId();
}

Status ElfFile::ReadSectionHeaders() {
  for (Elf_Scn* at = elf_nextscn(elf_, nullptr); at != nullptr; at = elf_nextscn(elf_, at)) {
    if (!CallElfutils(gelf_getshdr, at, &headers_.emplace_back()))
      return Unreadable("the section headers");
  }
  size_t names_index = 0;
  if (CallElfutils(elf_getshdrstrndx, elf_, &names_index) != 0)
    return Unreadable("the section names");
  ASSIGN_OR_RETURN(const Bytes names, StringTable(names_index));
  for (const GElf_Shdr& header : headers_) {
    const absl::string_view name = StringAt(names, header.sh_name);
    sections_.push_back(
        {.name = name,
         .address = header.sh_addr,
         .offset = header.sh_offset,
         .size = header.sh_size,
         .stored = header.sh_type != SHT_NOBITS,
         .compressed = (header.sh_flags & SHF_COMPRESSED) != 0 || IsCompressedByName(name),
         .loaded = (header.sh_flags & SHF_ALLOC) != 0,
         .constants = name == ".rodata",
         .index = sections_.size() + 1,
         .executable = (header.sh_flags & SHF_EXECINSTR) != 0});
  }
  return {};
}

Status ElfFile::ReadSegments() {
  size_t count = 0;
  if (elf_getphdrnum(elf_, &count) != 0) return Unreadable("the program headers");
  for (size_t i = 0; i < count; ++i) {
    GElf_Phdr segment;
    if (CallElfutils(gelf_getphdr, elf_, i, &segment) == nullptr)
      return Unreadable("the program headers");
    if (segment.p_type != PT_LOAD) continue;
    segments_.push_back(
        {segment.p_vaddr, segment.p_offset, segment.p_filesz, (segment.p_flags & PF_X) != 0});
  }
  return {};
}

Status ElfFile::ReadBuildId() {
  const void* id = nullptr;
  const ssize_t size = CallElfutils(dwelf_elf_gnu_build_id, elf_, &id);
  if (size > 0) build_id_ = Bytes(static_cast<const char*>(id), size);
  return {};
}

// The address at which the content of kPaddedSections[index] ends, or 0. A stripped program has
// only the table of distances, and a separate debug file only the symbols.
Result<uint64_t> ElfFile::EndOfContent(const Section& distances, size_t index) const {
  if (!distances.stored) {
    ASSIGN_OR_RETURN(const Symbol* end, FindSymbol(kPaddedSections[index].end_symbol));
    return end != nullptr ? end->address : 0;
  }
  ASSIGN_OR_RETURN(const std::string table, Read(&distances));
  Cursor cursor(table, order_);
  cursor.Skip(4 * index);
  const auto distance = static_cast<int32_t>(cursor.U32());
  return cursor.ok() ? distances.address + 4 * index + distance : 0;
}

Status ElfFile::CutOffRuntimePadding() {
  const Section* distances = FindSection(".profvet_marks");
  if (distances == nullptr) return {};
  const uint64_t page = processor_ == Processor::kX86_64 ? 4096 : 65536;
  for (size_t i = 0; i < std::size(kPaddedSections); ++i) {
    const auto section = std::ranges::find(sections_, kPaddedSections[i].name, &Section::name);
    if (section == sections_.end()) continue;
    ASSIGN_OR_RETURN(const uint64_t end, EndOfContent(*distances, i));
    const uint64_t used = end - section->address;
    if (used != 0 && used < section->size && section->size == (used + page - 1) / page * page) {
      section->size = used;
    }
  }
  return {};
}

Result<Bytes> ElfFile::StringTable(size_t index) const {
  if (index == SHN_UNDEF || index > headers_.size()) return Bytes();
  const Elf_Data* data = CallElfutils(elf_rawdata, elf_getscn(elf_, index), nullptr);
  if (data == nullptr) return Unreadable("a string table");
  if (data->d_buf == nullptr) return Bytes();
  return Bytes(static_cast<const char*>(data->d_buf), data->d_size);
}

Result<NamedEntries> ElfFile::TableOfType(uint32_t type) const {
  const auto header = std::ranges::find(headers_, type, &GElf_Shdr::sh_type);
  if (header == headers_.end()) return NamedEntries();
  const Section& section = sections_[header - headers_.begin()];
  NamedEntries table{CallElfutils(elf_getdata, elf_getscn(elf_, section.index), nullptr)};
  if (table.data == nullptr) return Unreadable(section.name);
  ASSIGN_OR_RETURN(table.strings, StringTable(header->sh_link));
  return table;
}

Result<std::string> ElfFile::ReadSection(const Section& section) const {
  ASSIGN_OR_RETURN(std::string stored, ObjectFile::ReadSection(section));
  if (!section.compressed) return stored;

  const bool by_name = IsCompressedByName(section.name);
  Cursor cursor(stored, by_name ? std::endian::big : order_);
  const uint32_t tag = cursor.U32();
  if (!by_name) cursor.Skip(pointer_size_ - 4);
  const uint64_t size = cursor.Pointer(by_name ? 8 : pointer_size_);
  if (!by_name) cursor.Skip(pointer_size_);  // The alignment.
  Result<std::string> plain =
      cursor.ok() ? Decompress(by_name ? ELFCOMPRESS_ZLIB : tag, cursor.rest(), size)
                  : Finding(kMalformed, "the compression header is cut short");
  if (plain.ok()) return plain;
  Finding finding = plain.finding();
  if (finding.rule == &kMalformed) finding = BadBinary(path(), finding.message);
  finding.message = absl::StrCat(section.name, ": ", finding.message);
  return Status(finding).In(path());
}

// bfd and gold store such a pointer in its place as well, but lld only in the relocation.
Result<std::string> ElfFile::ReadRelocated(const Section* section) const {
  ASSIGN_OR_RETURN(std::string bytes, Read(section));
  if (bytes.empty()) return bytes;
  const AddressRange range{section->address, bytes.size()};
  for (const Section& table : sections_) {
    if (headers_[table.index - 1].sh_type != SHT_RELA || !table.loaded) continue;
    Elf_Data* data = CallElfutils(elf_getdata, elf_getscn(elf_, table.index), nullptr);
    if (data == nullptr) return Unreadable(table.name);
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(data, i, &entry) != nullptr; ++i) {
      if (GELF_R_SYM(entry.r_info) != 0 || !range.Holds(entry.r_offset, pointer_size_)) continue;
      char* const at = &bytes[entry.r_offset - range.address];
      pointer_size_ == 8 ? Store<uint64_t>(at, entry.r_addend, order_)
                         : Store<uint32_t>(at, entry.r_addend, order_);
    }
  }
  return bytes;
}

Result<std::vector<Symbol>> ElfFile::ReadSymbols() const {
  std::vector<Symbol> symbols;
  for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
    ASSIGN_OR_RETURN(const NamedEntries table, TableOfType(type));
    if (table.data == nullptr) continue;
    symbols.reserve(symbols.size() + table.data->d_size / sizeof(GElf_Sym));
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table.data, i, &symbol) != nullptr; ++i) {
      const absl::string_view name = StringAt(table.strings, symbol.st_name);
      const int kind = GELF_ST_TYPE(symbol.st_info);
      if (kind == STT_FILE || name.empty() || symbol.st_shndx == SHN_UNDEF) continue;
      const bool function = kind == STT_FUNC || kind == STT_GNU_IFUNC;
      const bool in_code = symbol.st_shndx < SHN_LORESERVE && symbol.st_shndx <= sections_.size()
                               ? sections_[symbol.st_shndx - 1].executable
                               : function;
      symbols.push_back({name, symbol.st_value, function, in_code, symbol.st_size});
    }
  }
  return symbols;
}

Result<Linkage> ElfFile::ReadLinkage() const {
  ASSIGN_OR_RETURN(const NamedEntries table, TableOfType(SHT_DYNAMIC));
  Linkage linkage;
  GElf_Dyn entry;
  for (int i = 0; gelf_getdyn(table.data, i, &entry) != nullptr && entry.d_tag != DT_NULL; ++i) {
    const absl::string_view text = StringAt(table.strings, entry.d_un.d_val);
    if (entry.d_tag == DT_NEEDED) linkage.needed.emplace_back(text);
    if (entry.d_tag == DT_SONAME) linkage.own_name = std::string(text);
    if (entry.d_tag == DT_RUNPATH || (entry.d_tag == DT_RPATH && !linkage.is_runpath)) {
      linkage.search_path = absl::StrSplit(text, ':');
      if (text.empty()) linkage.search_path.clear();
      linkage.is_runpath = entry.d_tag == DT_RUNPATH;
    }
  }
  return linkage;
}

}  // namespace

Result<Objects> OpenElf(ObjectSource source) {
  // libelf reads either a whole file or memory.
  if (source.descriptor() < 0 && source.bytes().empty()) {
    ASSIGN_OR_RETURN(std::string bytes, source.Read({0, source.size()}, "the ELF file"));
    source = ObjectSource::FromBytes(std::move(bytes), source.path());
  }
  return OpenOne<ElfFile>(std::move(source));
}

void StartLibelf() { [[maybe_unused]] static const unsigned started = elf_version(EV_CURRENT); }

bool IsElfutilsShortage(const char* message) {
  return absl::NullSafeStringView(message) == dgettext("elfutils", "out of memory");
}

Finding ElfutilsFinding(const std::string& path, absl::string_view part, const char* message) {
  Finding finding(IsElfutilsShortage(message) ? kOutOfResources : kBadBinary,
                  absl::StrCat("cannot read ", part, ": ", absl::NullSafeStringView(message)));
  finding.file = path;
  return finding;
}

}  // namespace profvet::program

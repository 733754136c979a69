#include "program/dwarf_file.h"

#include <dwarf.h>

#include <filesystem>
#include <new>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "program/debug_link.h"
#include "program/elf_file.h"
#include "program/rules.h"

namespace profvet::program {
namespace {

// Namespaces and functions nest far less deeply; the walk must not overflow the stack.
constexpr int kDeepestEntry = 256;

// The others, such as location lists and macros, are large and of no use here.
constexpr absl::string_view kUsedSections[] = {"info",   "abbrev",   "str",  "str_offsets", "addr",
                                               "ranges", "rnglists", "line", "line_str"};

// Lays out a 64-bit ELF file that has nothing but sections.
class ImageWriter {
 public:
  ImageWriter(std::endian order, uint64_t expected_size) : order_(order), out_(order) {
    constexpr uint64_t kRoomForHeaders = 4096;
    out_.Reserve(expected_size + kRoomForHeaders);
    out_.Append("\177ELF");
    out_.U8(ELFCLASS64);
    out_.U8(order == std::endian::big ? ELFDATA2MSB : ELFDATA2LSB);
    out_.U8(EV_CURRENT);
    out_.Zeros(sizeof(Elf64_Ehdr) - out_.size());
  }

  Extent Add(absl::string_view name, Bytes content) {
    const Extent extent{out_.size(), content.size()};
    headers_.push_back({.sh_name = Reorder<uint32_t>(names_.size(), order_),
                        .sh_type = Reorder<uint32_t>(SHT_PROGBITS, order_),
                        .sh_offset = Reorder(extent.offset, order_),
                        .sh_size = Reorder(extent.size, order_)});
    absl::StrAppend(&names_, name, Bytes("\0", 1));
    out_.Append(content);
    out_.PadTo8();
    return extent;
  }

  std::string Finish() {
    Add("", std::string(names_));
    headers_.back().sh_name = 0;
    headers_.back().sh_type = Reorder<uint32_t>(SHT_STRTAB, order_);
    out_.Patch<uint32_t>(offsetof(Elf64_Ehdr, e_version), EV_CURRENT);
    out_.Patch<uint64_t>(offsetof(Elf64_Ehdr, e_shoff), out_.size());
    out_.Patch<uint16_t>(offsetof(Elf64_Ehdr, e_shentsize), sizeof(Elf64_Shdr));
    out_.Patch<uint16_t>(offsetof(Elf64_Ehdr, e_shnum), headers_.size());
    out_.Patch<uint16_t>(offsetof(Elf64_Ehdr, e_shstrndx), headers_.size() - 1);
    out_.Append(
        {reinterpret_cast<const char*>(headers_.data()), headers_.size() * sizeof(Elf64_Shdr)});
    return out_.Take();
  }

 private:
  std::endian order_;
  ByteWriter out_;
  std::vector<Elf64_Shdr> headers_ = {Elf64_Shdr{}};
  std::string names_ = std::string(1, '\0');
};

// `kind` is "info" for .debug_info.
const Section* FindDebugSection(const ObjectFile& file, absl::string_view kind) {
  const Section* section = file.FindSection(absl::StrCat(".debug_", kind));
  if (section == nullptr) section = file.FindSection(absl::StrCat(".zdebug_", kind));
  return section != nullptr && section->stored && section->size != 0 ? section : nullptr;
}

// libdw's own handler would end the process, and a handler may not return.
__attribute__((noreturn)) void ThrowOutOfMemory() { throw std::bad_alloc(); }

Dwarf_Attribute* EitherAttribute(Dwarf_Die& entry, unsigned standard, unsigned gnu,
                                 Dwarf_Attribute& storage) {
  Dwarf_Attribute* found = dwarf_attr(&entry, standard, &storage);
  return found != nullptr ? found : dwarf_attr(&entry, gnu, &storage);
}

// The file that holds a unit's entries, if it was built with -gsplit-dwarf; otherwise null.
const char* SplitFileOf(Dwarf_Die& root) {
  // A unit without a line table refers to a precompiled header, which has only types.
  if (dwarf_hasattr(&root, DW_AT_stmt_list) == 0) return nullptr;
  Dwarf_Attribute storage;
  return dwarf_formstring(EitherAttribute(root, DW_AT_dwo_name, DW_AT_GNU_dwo_name, storage));
}

// A skeleton unit and the unit in its .dwo file have the same ID.
uint64_t UnitId(Dwarf_Die& root) {
  Dwarf_Attribute storage;
  uint64_t id = 0;
  if (dwarf_formudata(dwarf_attr(&root, DW_AT_GNU_dwo_id, &storage), &id) == 0) return id;
  dwarf_cu_info(root.cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  return id;
}

}  // namespace

std::optional<uint64_t> AddressTable::At(uint64_t index) const {
  Cursor cursor(bytes, order);
  cursor.Take(index, address_size);
  const uint64_t address = cursor.Pointer(address_size);
  return cursor.ok() ? std::optional(address) : std::nullopt;
}

DwarfFile::~DwarfFile() {
  dwarf_end(dwarf_);
  elf_end(elf_);
}

Result<std::unique_ptr<DwarfFile>> DwarfFile::Read(const ObjectFile& file) {
  if (FindDebugSection(file, "info") != nullptr) return ReadSections(file, "");
  ASSIGN_OR_RETURN(const std::unique_ptr<ObjectFile> separate, FindDebugFile(file));
  if (separate == nullptr) return nullptr;
  return ReadSections(*separate, "");
}

Result<std::unique_ptr<DwarfFile>> DwarfFile::ReadSections(const ObjectFile& file,
                                                           absl::string_view suffix) {
  if (FindDebugSection(file, absl::StrCat("info", suffix)) == nullptr) return nullptr;
  std::unique_ptr<DwarfFile> result(new DwarfFile);
  result->path_ = file.path();
  result->folder_ = file.RealFolder();
  result->shares_entries_ = file.FindSection(".gnu_debugaltlink") || file.FindSection(".debug_sup");
  result->order_ = file.order();
  std::vector<std::pair<std::string, std::string>> contents;
  uint64_t size = 0;
  for (const absl::string_view used : kUsedSections) {
    std::string kind = absl::StrCat(used, suffix);
    ASSIGN_OR_RETURN(std::string content, file.Read(FindDebugSection(file, kind)));
    size += content.size();
    if (!content.empty()) contents.emplace_back(std::move(kind), std::move(content));
  }
  ImageWriter image(file.order(), size);
  for (auto& [kind, content] : contents) {
    const Extent extent = image.Add(".debug_" + kind, content);
    std::string().swap(content);
    if (kind == "addr") result->addresses_ = extent;
  }
  result->image_ = image.Finish();

  StartLibelf();
  elf_errno();  // This clears the last error.
  result->elf_ = elf_memory(result->image_.data(), result->image_.size());
  if (result->elf_ != nullptr)
    result->dwarf_ = dwarf_begin_elf(result->elf_, DWARF_C_READ, nullptr);
  if (IsElfutilsShortage(elf_errmsg(0))) return result->Unreadable(elf_errmsg(0));
  if (result->dwarf_ == nullptr) return result->Unreadable(dwarf_errmsg(-1));
  dwarf_new_oom_handler(result->dwarf_, ThrowOutOfMemory);
  return result;
}

Finding DwarfFile::Unreadable(const char* message) const {
  Finding finding = ElfutilsFinding(path_, "the DWARF", message);
  if (finding.rule != &kBadBinary) return finding;
  finding.cause = "The debug information is damaged, or uses a form that libdw does not know.";
  finding.remedy = "Build the program again, with -gdwarf-5 or -gdwarf-4.";
  return finding;
}

Status DwarfFile::CheckMemory() const {
  const int error = dwarf_errno();
  if (error == 0 || !IsElfutilsShortage(dwarf_errmsg(error))) return {};
  return Unreadable(dwarf_errmsg(error));
}

Status DwarfFile::ForEachUnit(absl::FunctionRef<Status(Dwarf_Die&)> visit) const {
  try {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die root;
    int end = 0;
    while ((end = dwarf_get_units(dwarf_, unit, &unit, nullptr, nullptr, &root, nullptr)) == 0) {
      RETURN_IF_ERROR(visit(root));
      RETURN_IF_ERROR(CheckMemory());
    }
    return end < 0 ? Unreadable(dwarf_errmsg(-1)) : Status();
  } catch (const std::bad_alloc&) {
    return Status(Finding(kOutOfResources, "cannot read the DWARF: out of memory")).In(path_);
  }
}

Status DwarfFile::ForEachEntry(EntryVisitor visit) const {
  if (shares_entries_) {
    Finding finding(kUnsupported, "dwz has moved part of its DWARF to a shared file");
    finding.remedy = "Name the program as it was before dwz -m ran.";
    return Status(finding).In(path_);
  }
  return ForEachUnit([&](Dwarf_Die& root) {
    const char* split_file = SplitFileOf(root);
    if (split_file != nullptr) return VisitSplitUnit(root, split_file, visit);
    return VisitBelow(root, AddressesOf(root), 0, visit);
  });
}

AddressTable DwarfFile::AddressesOf(Dwarf_Die& root) const {
  AddressTable table{.order = order_};
  Dwarf_Die same;
  dwarf_diecu(&root, &same, &table.address_size, nullptr);
  Dwarf_Attribute storage;
  Dwarf_Word base = 0;
  if (dwarf_formudata(EitherAttribute(root, DW_AT_addr_base, DW_AT_GNU_addr_base, storage),
                      &base) == 0 &&
      base <= addresses_.size) {
    table.bytes = Bytes(image_).substr(addresses_.offset + base, addresses_.size - base);
  }
  return table;
}

Status DwarfFile::VisitBelow(Dwarf_Die& parent, const AddressTable& addresses, int depth,
                             EntryVisitor visit) const {
  if (depth > kDeepestEntry) {
    const std::string message = absl::StrCat("its DWARF nests more than ", kDeepestEntry, " deep");
    return Status(Finding(kLimitExceeded, message)).In(path_);
  }
  Dwarf_Die entry;
  int end = dwarf_child(&parent, &entry);
  for (; end == 0; end = dwarf_siblingof(&entry, &entry)) {
    visit(entry, addresses);
    RETURN_IF_ERROR(CheckMemory());
    RETURN_IF_ERROR(VisitBelow(entry, addresses, depth + 1, visit));
  }
  return end < 0 ? Unreadable(dwarf_errmsg(-1)) : Status();
}

Status DwarfFile::VisitSplitUnit(Dwarf_Die& skeleton, const char* name, EntryVisitor visit) const {
  using Path = std::filesystem::path;
  Dwarf_Attribute storage;
  const char* compiled_in = dwarf_formstring(dwarf_attr(&skeleton, DW_AT_comp_dir, &storage));
  const Path stated = Path(compiled_in != nullptr ? compiled_in : "") / name;
  const uint64_t id = UnitId(skeleton);
  const AddressTable addresses = AddressesOf(skeleton);
  RETURN_IF_ERROR(CheckMemory());

  std::string problem = absl::StrCat(stated.native(), ", which cannot be found");
  for (const Path& path : {stated, Path(folder_) / name, folder_ / stated.filename()}) {
    ASSIGN_OR_RETURN(const std::unique_ptr<ObjectFile> file, OpenIfObject(path));
    if (file == nullptr) continue;
    ASSIGN_OR_RETURN(const std::unique_ptr<DwarfFile> split, ReadSections(*file, ".dwo"));
    if (split == nullptr) continue;
    bool found = false;
    RETURN_IF_ERROR(split->ForEachUnit([&](Dwarf_Die& root) {
      if (UnitId(root) != id) return Status();
      found = true;
      return split->VisitBelow(root, addresses, 0, visit);
    }));
    if (found) return {};
    problem = absl::StrCat(path.native(), ", which is of another build");
  }
  Finding finding = BadBinary(path_, "keeps part of its DWARF in " + problem);
  finding.cause = "It was built with -gsplit-dwarf. profvet reads .dwo files, but no .dwp package.";
  finding.remedy =
      "Put this build's .dwo files where the compiler wrote them, or beside the program.";
  return finding;
}

}  // namespace profvet::program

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

// Namespaces and inlined functions nest far less deeply.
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

std::optional<uint64_t> NumberAttribute(Dwarf_Die& entry, unsigned kind) {
  Dwarf_Attribute storage;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&entry, kind, &storage), &number) != 0) return std::nullopt;
  return number;
}

absl::string_view LinkageNameOf(Dwarf_Die& function) {
  for (const unsigned kind : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    Dwarf_Attribute storage;
    const char* name = dwarf_formstring(dwarf_attr_integrate(&function, kind, &storage));
    if (name != nullptr) return name;
  }
  return "";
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
  std::vector<std::pair<absl::string_view, std::string>> contents;
  uint64_t size = 0;
  for (const absl::string_view kind : kUsedSections) {
    ASSIGN_OR_RETURN(std::string content,
                     file.Read(FindDebugSection(file, absl::StrCat(kind, suffix))));
    size += content.size();
    if (!content.empty()) contents.emplace_back(kind, std::move(content));
  }
  ImageWriter image(file.order(), size);
  for (auto& [kind, content] : contents) {
    result->contents_[kind] = image.Add(absl::StrCat(".debug_", kind, suffix), content);
    std::string().swap(content);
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

Bytes DwarfFile::Content(absl::string_view kind) const {
  const auto found = contents_.find(kind);
  if (found == contents_.end()) return {};
  return Bytes(image_).substr(found->second.offset, found->second.size);
}

Cursor DwarfFile::ValueOf(const Dwarf_Attribute& attribute) const {
  const Bytes entries = Content("info");
  Cursor cursor(entries, order_);
  cursor.In("an attribute").Seek(reinterpret_cast<const char*>(attribute.valp) - entries.data());
  return cursor;
}

Status DwarfFile::WithoutThrowing(absl::FunctionRef<Status()> read) const {
  try {
    return read();
  } catch (const std::bad_alloc&) {
    return Status(Finding(kOutOfResources, "cannot read the DWARF: out of memory")).In(path_);
  }
}

Status DwarfFile::ForEachUnit(absl::FunctionRef<Status(Dwarf_Die&)> visit) const {
  return WithoutThrowing([&]() -> Status {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die root;
    int end = 0;
    while ((end = dwarf_get_units(dwarf_, unit, &unit, nullptr, nullptr, &root, nullptr)) == 0) {
      // libdw gives no root for a unit of a version or type that it does not know.
      if (root.cu == nullptr) return Unreadable("a unit is of an unknown version or type");
      RETURN_IF_ERROR(visit(root));
      RETURN_IF_ERROR(CheckMemory());
    }
    return end < 0 ? Unreadable(dwarf_errmsg(-1)) : Status();
  });
}

Status DwarfFile::CheckSelfContained() const {
  if (!shares_entries_) return {};
  Finding finding(kUnsupported, "dwz has moved part of its DWARF to a shared file");
  finding.remedy = "Name the program as it was before dwz -m ran.";
  return Status(finding).In(path_);
}

Status DwarfFile::ForEachEntry(EntryVisitor visit) const {
  RETURN_IF_ERROR(CheckSelfContained());
  return ForEachUnit([&](Dwarf_Die& root) -> Status {
    const AddressTable addresses = AddressesOf(root);
    const auto with_addresses = [&](Dwarf_Die& entry, int) {
      visit(entry, addresses);
      return Status();
    };
    ASSIGN_OR_RETURN(SplitUnit split, OpenSplitUnit(root));
    return split.file != nullptr ? split.file->ForEachBelow(split.root, with_addresses)
                                 : ForEachBelow(root, with_addresses);
  });
}

AddressTable DwarfFile::AddressesOf(Dwarf_Die& root) const {
  AddressTable table{.order = order_};
  Dwarf_Die same;
  dwarf_diecu(&root, &same, &table.address_size, nullptr);
  const Bytes section = Content("addr");
  std::optional<uint64_t> base = NumberAttribute(root, DW_AT_addr_base);
  if (!base) base = NumberAttribute(root, DW_AT_GNU_addr_base);
  if (base && *base <= section.size()) table.bytes = section.substr(*base);
  return table;
}

// Clang gives no entry a pointer to its sibling, so asking libdw for the sibling of a parent would
// parse all its descendants again. This walk goes on from the end of the last child instead.
Status DwarfFile::ForEachBelow(Dwarf_Die& top, DepthVisitor visit) const {
  return WithoutThrowing([&]() -> Status {
    Dwarf_Die entry;
    int absent = dwarf_child(&top, &entry);
    for (int depth = 0; absent == 0;) {
      if (depth > kDeepestEntry) {
        const std::string message =
            absl::StrCat("its DWARF nests more than ", kDeepestEntry, " deep");
        return Status(Finding(kLimitExceeded, message)).In(path_);
      }
      RETURN_IF_ERROR(visit(entry, depth));
      Dwarf_Die next{};
      absent = dwarf_child(&entry, &next);
      if (absent == 0) ++depth;
      if (absent > 0) absent = dwarf_siblingof(&entry, &next);
      if (absent > 0 && StepPastEnd(top.cu, next, depth)) absent = 0;
      RETURN_IF_ERROR(CheckMemory());
      entry = next;
    }
    return absent < 0 ? Unreadable(dwarf_errmsg(-1)) : Status();
  });
}

// `entry` is at the zero byte that ends a list of children, or has no address at the end of the
// unit. Moves it to the next entry, unless that lies outside the walk.
bool DwarfFile::StepPastEnd(const Dwarf_CU* unit, Dwarf_Die& entry, int& depth) const {
  auto* at = static_cast<char*>(entry.addr);
  while (at != nullptr && depth > 0) {
    --depth;
    if (dwarf_die_addr_die(dwarf_, ++at, &entry) == nullptr || entry.cu != unit) break;
    if (*at != 0) return true;
  }
  return false;
}

Result<DwarfFile::SplitUnit> DwarfFile::OpenSplitUnit(Dwarf_Die& root) const {
  const char* name = SplitFileOf(root);
  if (name == nullptr) return SplitUnit();
  using Path = std::filesystem::path;
  Dwarf_Attribute storage;
  const char* compiled_in = dwarf_formstring(dwarf_attr(&root, DW_AT_comp_dir, &storage));
  const Path stated = Path(compiled_in != nullptr ? compiled_in : "") / name;
  const uint64_t id = UnitId(root);
  RETURN_IF_ERROR(CheckMemory());

  std::string problem = absl::StrCat(stated.native(), ", which cannot be found");
  for (const Path& path : {stated, Path(folder_) / name, folder_ / stated.filename()}) {
    ASSIGN_OR_RETURN(const std::unique_ptr<ObjectFile> file, OpenIfObject(path));
    if (file == nullptr) continue;
    SplitUnit split;
    ASSIGN_OR_RETURN(split.file, ReadSections(*file, ".dwo"));
    if (split.file == nullptr) continue;
    RETURN_IF_ERROR(split.file->ForEachUnit([&](Dwarf_Die& candidate) {
      if (UnitId(candidate) == id) split.root = candidate;
      return Status();
    }));
    if (split.root.cu != nullptr) return split;
    problem = absl::StrCat(path.native(), ", which is of another build");
  }
  Finding finding = BadBinary(path_, "keeps part of its DWARF in " + problem);
  finding.cause = "It was built with -gsplit-dwarf. profvet reads .dwo files, but no .dwp package.";
  finding.remedy =
      "Put this build's .dwo files where the compiler wrote them, or beside the program.";
  return finding;
}

}  // namespace profvet::program

// The DWARF of an object file, for the parts of this library that read it through libdw.
//
// libdw is never shown the real file. It gets a small ELF image in memory that holds only the debug
// sections, already decompressed. So it works with any object format and compression method, and
// does not open or map other files of its own accord.

#ifndef PROFVET_PROGRAM_DWARF_FILE_H_
#define PROFVET_PROGRAM_DWARF_FILE_H_

#include <elfutils/libdw.h>

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/cursor.h"
#include "program/object_file.h"

namespace profvet::program {

// One unit's part of .debug_addr, to which its entries refer by index.
struct AddressTable {
  std::optional<uint64_t> At(uint64_t index) const;

  Bytes bytes;
  uint8_t address_size = 8;
  std::endian order = std::endian::little;
};

// An attribute of the entry itself that is a constant, an index or an offset.
std::optional<uint64_t> NumberAttribute(Dwarf_Die& entry, unsigned kind);

// The name if there is no linkage name, and empty if there is neither.
absl::string_view LinkageNameOf(Dwarf_Die& function);

class DwarfFile {
 public:
  // The entries of a unit that was built with -gsplit-dwarf.
  struct SplitUnit {
    std::unique_ptr<DwarfFile> file;
    Dwarf_Die root{};
  };

  // `depth` is 0 for the children of the entry at which the walk starts.
  using DepthVisitor = absl::FunctionRef<Status(Dwarf_Die& entry, int depth)>;
  using EntryVisitor = absl::FunctionRef<void(Dwarf_Die& entry, const AddressTable& addresses)>;

  // If `file` has no DWARF, this reads its separate debug file. Null if there is none either. The
  // result does not refer to `file`.
  static Result<std::unique_ptr<DwarfFile>> Read(const ObjectFile& file);

  DwarfFile(const DwarfFile&) = delete;
  DwarfFile& operator=(const DwarfFile&) = delete;
  ~DwarfFile();

  // Visits the root entry of each unit, and stops at the first failure.
  Status ForEachUnit(absl::FunctionRef<Status(Dwarf_Die& root)> visit) const;
  // Visits every entry below the roots, parents first, also those in .dwo files.
  Status ForEachEntry(EntryVisitor visit) const;
  // Visits every entry below one of this file's, parents first, and stops at the first failure.
  Status ForEachBelow(Dwarf_Die& top, DepthVisitor visit) const;

  // Fails if entries refer to a file that is shared with other programs.
  Status CheckSelfContained() const;
  // The result has no file if the unit is not split.
  Result<SplitUnit> OpenSplitUnit(Dwarf_Die& root) const;
  AddressTable AddressesOf(Dwarf_Die& root) const;

  std::endian order() const { return order_; }
  // `kind` is "line" for .debug_line. Empty if there is no such section.
  Bytes Content(absl::string_view kind) const;
  // Starts at the stored value of an attribute of one of this file's entries.
  Cursor ValueOf(const Dwarf_Attribute& attribute) const;
  Finding Unreadable(const char* message) const;

  // Fails if a call of libdw has run out of memory since the last check. Most of its functions give
  // the same result for that as for an attribute that is absent.
  Status CheckMemory() const;

 private:
  DwarfFile() = default;

  static Result<std::unique_ptr<DwarfFile>> ReadSections(const ObjectFile& file,
                                                         absl::string_view suffix);
  Status WithoutThrowing(absl::FunctionRef<Status()> read) const;
  bool StepPastEnd(const Dwarf_CU* unit, Dwarf_Die& entry, int& depth) const;

  std::string path_;
  std::string folder_;
  bool shares_entries_ = false;  // With other programs, through a file that dwz made.
  std::endian order_ = std::endian::little;
  std::string image_;
  std::map<absl::string_view, Extent> contents_;  // Of each kind of section, in `image_`.
  Elf* elf_ = nullptr;
  Dwarf* dwarf_ = nullptr;
};

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_DWARF_FILE_H_

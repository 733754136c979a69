// The DWARF of an object file, for the parts of this library that read it through libdw.
//
// libdw is never shown the real file. It gets a small ELF image in memory that holds only the debug
// sections, already decompressed. So it works with any object format and compression method, and
// does not open or map other files of its own accord.

#ifndef PROFVET_PROGRAM_DWARF_FILE_H_
#define PROFVET_PROGRAM_DWARF_FILE_H_

#include <elfutils/libdw.h>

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

class DwarfFile {
 public:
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

  // Fails if a call of libdw has run out of memory since the last check. Most of its functions give
  // the same result for that as for an attribute that is absent.
  Status CheckMemory() const;

 private:
  DwarfFile() = default;

  static Result<std::unique_ptr<DwarfFile>> ReadSections(const ObjectFile& file,
                                                         absl::string_view suffix);
  AddressTable AddressesOf(Dwarf_Die& root) const;
  Status VisitBelow(Dwarf_Die& parent, const AddressTable& addresses, int depth,
                    EntryVisitor visit) const;
  Status VisitSplitUnit(Dwarf_Die& skeleton, const char* name, EntryVisitor visit) const;
  Finding Unreadable(const char* message) const;

  std::string path_;
  std::string folder_;
  bool shares_entries_ = false;  // With other programs, through a file that dwz made.
  std::endian order_ = std::endian::little;
  std::string image_;
  Extent addresses_;  // Of .debug_addr, in `image_`.
  Elf* elf_ = nullptr;
  Dwarf* dwarf_ = nullptr;
};

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_DWARF_FILE_H_

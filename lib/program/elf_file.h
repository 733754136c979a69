// An ELF program, library or object, of either width and byte order.

#ifndef PROFVET_PROGRAM_ELF_FILE_H_
#define PROFVET_PROGRAM_ELF_FILE_H_

#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/status.h"

struct Elf;

namespace profvet::program {

// Addresses are as linked: add the load bias to get those of a running process.
struct Section {
  absl::string_view name;
  uint64_t address = 0;
  uint64_t offset = 0;  // In the file.
  uint64_t size = 0;
  uint32_t type = 0;  // SHT_*.
  bool loaded = false;
  size_t index = 0;
};

struct Segment {
  uint64_t address = 0;
  uint64_t offset = 0;
  uint64_t file_size = 0;
  bool executable = false;
};

struct Symbol {
  absl::string_view name;
  uint64_t address = 0;
  bool function = false;
};

// What the dynamic linker is told.
struct Linkage {
  std::vector<std::string> needed;       // "libc.so.6"
  std::vector<std::string> search_path;  // RUNPATH and RPATH; $ORIGIN is not expanded.
};

// Opening reads only the headers; the rest is read when asked for. Every view lives as long as
// this object, also after a move. Not safe to share between threads.
class ElfFile {
 public:
  static Result<ElfFile> Open(const std::string& path);
  static Result<ElfFile> FromBytes(std::string bytes);

  ElfFile(ElfFile&&) noexcept;
  ElfFile& operator=(ElfFile&&) noexcept;
  ~ElfFile();

  const std::string& path() const { return path_; }
  std::endian order() const { return order_; }
  uint32_t pointer_size() const { return pointer_size_; }
  uint16_t type() const { return type_; }        // ET_*.
  uint16_t machine() const { return machine_; }  // EM_*.

  const std::vector<Section>& sections() const { return sections_; }
  // The first of that name, or null.
  const Section* FindSection(absl::string_view name) const;
  // Empty for a section that takes no room in the file.
  Result<Bytes> Read(const Section& section) const;
  // Empty if there is no such section.
  Result<Bytes> Read(absl::string_view section_name) const;

  // The PT_LOAD segments.
  const std::vector<Segment>& segments() const { return segments_; }

  // The named, defined symbols of .symtab and .dynsym. One that is in both appears twice.
  Result<std::vector<Symbol>> Symbols() const;
  // Raw bytes; empty if there is none.
  Bytes BuildId() const;
  Result<Linkage> ReadLinkage() const;

  // For libelf and libdw calls that this class does not wrap.
  ::Elf* handle() const;

 private:
  struct Storage;

  static Result<ElfFile> ReadHeaders(std::unique_ptr<Storage> storage, const std::string& path);
  ElfFile();
  Status Unreadable(absl::string_view part) const;

  std::unique_ptr<Storage> storage_;
  std::string path_;
  std::endian order_ = std::endian::little;
  uint32_t pointer_size_ = 8;
  uint16_t type_ = 0;
  uint16_t machine_ = 0;
  std::vector<Section> sections_;
  std::vector<Segment> segments_;
};

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_ELF_FILE_H_

// A program, shared library or unlinked object, whatever its object format.
//
// To add a format, derive from ObjectFile in a file of its own, and give it a row in
// open_object.cc. A container, such as an archive, opens as several objects.

#ifndef PROFVET_PROGRAM_OBJECT_FILE_H_
#define PROFVET_PROGRAM_OBJECT_FILE_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/bytes.h"
#include "base/status.h"
#include "format/sections.h"
#include "os/input_file.h"

namespace profvet::program {

struct AddressRange {
  bool Holds(uint64_t start, uint64_t length = 1) const {
    return start - address <= size && length <= size - (start - address);
  }

  uint64_t address = 0;
  uint64_t size = 0;
};

enum class Processor : uint8_t { kOther, kX86_64, kAarch64 };

// All addresses in this library are as linked: add the load bias to get those of a process.
struct Section {
  absl::string_view name;
  uint64_t address = 0;
  uint64_t offset = 0;  // In the file.
  uint64_t size = 0;    // As stored, if the section is compressed.
  bool stored = false;  // False if the file gives the section's size but not its bytes.
  bool compressed = false;
  bool loaded = false;      // Whether it is in the memory of a running process.
  bool constants = false;   // Whether it is where the compiler puts read-only variables.
  size_t index = 0;         // The object format's own number for it.
  bool executable = false;  // Known only for ELF.
};

// A part of the file that is mapped into a process.
struct Segment {
  uint64_t address = 0;
  uint64_t offset = 0;
  uint64_t file_size = 0;
  bool executable = false;
};

struct Symbol {
  absl::string_view name;  // As in the source, without any prefix that the object format adds.
  uint64_t address = 0;
  bool function = false;
  // These two are known only for ELF.
  bool in_code = false;  // Whether its section is executable.
  uint64_t size = 0;
};

// What the dynamic linker is told.
struct Linkage {
  std::string own_name;                  // Its SONAME, if it has one.
  std::vector<std::string> needed;       // "libc.so.6"
  std::vector<std::string> search_path;  // $ORIGIN is not expanded.
  // A RUNPATH serves only this file's own needs, and an RPATH those of its libraries too.
  bool is_runpath = false;
};

// The bytes of an object: an open file, or a string. A file is read and never mapped, so one that
// shrinks gives a finding and not a SIGBUS.
class ObjectSource {
 public:
  static Result<ObjectSource> Open(const std::string& path);
  // `path` only names the file in findings; it is never opened.
  static Result<ObjectSource> FromDescriptor(Descriptor descriptor, const std::string& path);
  static ObjectSource FromBytes(std::string bytes, std::string path = "");

  const std::string& path() const { return path_; }
  uint64_t size() const { return file_ ? window_.size : bytes_.size(); }
  // Fails if `extent` reaches past the end. `part` names it in that finding.
  Result<std::string> Read(Extent extent, absl::string_view part) const;
  // Likewise, as a source of its own. It shares the open file, if there is one.
  Result<ObjectSource> Slice(Extent extent, absl::string_view part) const;

  // For libraries that do their own reading. The descriptor is -1 unless this is a whole file.
  int descriptor() const { return file_ && size() == file_->size() ? file_->descriptor() : -1; }
  std::string& bytes() { return bytes_; }

 private:
  ObjectSource() = default;
  static Result<ObjectSource> FromFile(InputFile file);

  std::string path_;
  std::shared_ptr<const InputFile> file_;
  Extent window_;  // In `file_`.
  std::string bytes_;
};

// Opening reads only the headers, and the rest is read when asked for, so the source stays open
// as long as this object lives. So do the names and other views that it hands out. It is not safe
// to share between threads.
class ObjectFile {
 public:
  ObjectFile(const ObjectFile&) = delete;
  ObjectFile& operator=(const ObjectFile&) = delete;
  virtual ~ObjectFile() = default;

  const std::string& path() const { return source_.path(); }
  // The folder that holds the file, after all links are followed.
  std::string RealFolder() const;
  std::endian order() const { return order_; }
  uint32_t pointer_size() const { return pointer_size_; }
  Processor processor() const { return processor_; }
  // As llvm-cov's -arch names it, to tell the parts of a universal file apart. Empty if unknown.
  virtual absl::string_view architecture() const {
    if (processor_ == Processor::kOther) return "";
    return processor_ == Processor::kX86_64 ? "x86_64" : "arm64";
  }
  // False for a compiler's output, whose addresses and references the linker has yet to fill in.
  bool linked() const { return linked_; }
  // Raw bytes; empty if there is none.
  Bytes build_id() const { return build_id_; }
  const std::vector<Section>& sections() const { return sections_; }
  const std::vector<Segment>& segments() const { return segments_; }

  // The name that this object format gives to a profile section.
  absl::string_view NameOf(const format::SectionNames& role) const { return role.In(format_); }
  // The first such section, or null.
  const Section* FindSection(const format::SectionNames& role) const;
  const Section* FindSection(absl::string_view name) const;
  // Decompressed, if need be. Empty if `section` is null or is not stored.
  Result<std::string> Read(const Section* section) const;
  // The same, with the pointers filled in that the linker left for the loader, as far as they lead
  // into this file.
  virtual Result<std::string> ReadRelocated(const Section* section) const { return Read(section); }
  // What the file holds for a range of addresses. Empty unless it stores all of it.
  Result<std::string> ReadAt(uint64_t address, uint64_t size) const;

  // The symbols that have a name and are defined here. One that is in two tables appears twice.
  Result<absl::Span<const Symbol>> Symbols() const;
  // The first of that name, or null.
  Result<const Symbol*> FindSymbol(absl::string_view name) const;
  virtual Result<Linkage> ReadLinkage() const { return Linkage(); }

 protected:
  ObjectFile(ObjectSource source, format::ObjectFormat format)
      : source_(std::move(source)), format_(format) {}

  virtual Result<std::string> ReadSection(const Section& section) const;
  virtual Result<std::vector<Symbol>> ReadSymbols() const = 0;

  ObjectSource source_;
  std::endian order_ = std::endian::little;
  uint32_t pointer_size_ = 8;
  Processor processor_ = Processor::kOther;
  bool linked_ = true;
  Bytes build_id_;
  std::vector<Section> sections_;
  std::vector<Segment> segments_;

 private:
  format::ObjectFormat format_;
  mutable std::optional<std::vector<Symbol>> symbols_;
};

// An object file has one section of a kind for each function. This joins them as a linker would.
Result<std::string> JoinSections(const ObjectFile& file, const format::SectionNames& role);

using Objects = std::vector<std::unique_ptr<ObjectFile>>;

// Every object in `source`.
Result<Objects> OpenObjects(ObjectSource source);
// These fail unless the source holds exactly one object.
Result<std::unique_ptr<ObjectFile>> OpenObject(ObjectSource source);
Result<std::unique_ptr<ObjectFile>> OpenObject(const std::string& path);
// For searches: null if `path` is not an object file that can be read. Only a shortage of memory or
// descriptors is a failure, since it leaves that question open.
Result<std::unique_ptr<ObjectFile>> OpenIfObject(const std::string& path);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_OBJECT_FILE_H_

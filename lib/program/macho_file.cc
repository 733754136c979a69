#include "program/macho_file.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "program/object_reading.h"

namespace profvet::program {
namespace {

struct MachOCpu {
  static constexpr uint32_t kAnySubtype = UINT32_MAX;

  uint32_t type;
  uint32_t subtype;
  absl::string_view name;
  Processor processor = Processor::kOther;
};

// The first row that fits is taken.
constexpr MachOCpu kMachOCpus[] = {{7, MachOCpu::kAnySubtype, "i386"},
                                   {0x1000007, 8, "x86_64h", Processor::kX86_64},
                                   {0x1000007, MachOCpu::kAnySubtype, "x86_64", Processor::kX86_64},
                                   {12, 6, "armv6"},
                                   {12, 9, "armv7"},
                                   {12, 11, "armv7s"},
                                   {12, 12, "armv7k"},
                                   {12, MachOCpu::kAnySubtype, "arm"},
                                   {0x100000c, 2, "arm64e", Processor::kAarch64},
                                   {0x100000c, MachOCpu::kAnySubtype, "arm64", Processor::kAarch64},
                                   {0x200000c, MachOCpu::kAnySubtype, "arm64_32"},
                                   {18, MachOCpu::kAnySubtype, "ppc"},
                                   {0x1000012, MachOCpu::kAnySubtype, "ppc64"}};

class MachOFile : public ObjectFile {
 public:
  explicit MachOFile(ObjectSource source)
      : ObjectFile(std::move(source), format::ObjectFormat::kMachO) {}

  Status ReadHeaders();
  absl::string_view architecture() const override { return architecture_; }

 private:
  Result<std::vector<Symbol>> ReadSymbols() const override;

  void SetCpu(uint32_t type, uint32_t subtype);
  void ReadSegment(Cursor& command, uint32_t width);

  absl::string_view architecture_;
  std::string commands_;        // The sections' names lie in here.
  std::vector<bool> has_code_;  // For each section.
  Extent symbol_table_;
  Extent string_table_;
  mutable std::string strings_;
};

Status MachOFile::ReadHeaders() {
  constexpr uint64_t kHeaderSize = 28;  // 64-bit files add four reserved bytes.
  constexpr uint32_t kMagic64 = 0xfeedfacf;
  constexpr uint32_t kObjectType = 1;
  enum Command : uint32_t { kSegment = 1, kSymbolTable = 2, kSegment64 = 0x19 };

  ASSIGN_OR_RETURN(const std::string bytes, source_.Read({0, kHeaderSize}, "the Mach-O header"));
  order_ = bytes[0] == '\xfe' ? std::endian::big : std::endian::little;
  Cursor header(bytes, order_);
  pointer_size_ = header.U32() == kMagic64 ? 8 : 4;
  const uint32_t cpu_type = header.U32();
  SetCpu(cpu_type, header.U32() & 0xffffff);  // The high byte holds capabilities.
  linked_ = header.U32() != kObjectType;
  const uint32_t count = header.U32();
  const Extent extent{kHeaderSize + pointer_size_ - 4, header.U32()};

  ASSIGN_OR_RETURN(commands_, source_.Read(extent, "the load commands"));
  Cursor commands = CursorOver(commands_, extent.offset, "the load commands", order_);
  for (uint32_t i = 0; i < count; ++i) {
    const uint32_t kind = commands.U32();
    const uint64_t size = commands.U32();
    Cursor command = commands.Sub(size - 8);
    if (kind == kSegment || kind == kSegment64) ReadSegment(command, kind == kSegment ? 4 : 8);
    if (kind == kSymbolTable) {
      symbol_table_ = {command.U32(), uint64_t{command.U32()} * (8 + pointer_size_)};
      string_table_ = {command.U32(), command.U32()};
    }
    RETURN_IF_ERROR(StatusOf(command, path()));
  }
  return {};
}

void MachOFile::SetCpu(uint32_t type, uint32_t subtype) {
  const auto* cpu = std::ranges::find_if(kMachOCpus, [&](const MachOCpu& it) {
    return it.type == type && (it.subtype == subtype || it.subtype == MachOCpu::kAnySubtype);
  });
  if (cpu == std::end(kMachOCpus)) return;
  architecture_ = cpu->name;
  processor_ = cpu->processor;
}

void MachOFile::ReadSegment(Cursor& command, uint32_t width) {
  constexpr uint32_t kExecutable = 4;
  constexpr uint32_t kHasInstructions = 0x80000400;
  enum Type : uint8_t { kZeroFill = 1, kLargeZeroFill = 0xc, kThreadZeroFill = 0x12 };

  command.Skip(16);  // Its name. Each section repeats it.
  Segment segment{.address = command.Pointer(width)};
  const uint64_t memory_size = command.Pointer(width);
  segment.offset = command.Pointer(width);
  segment.file_size = command.Pointer(width);
  command.Skip(4);
  segment.executable = (command.U32() & kExecutable) != 0;
  if (linked_ && memory_size != 0) segments_.push_back(segment);
  const uint32_t count = command.U32();
  command.Skip(4);

  for (uint32_t i = 0; i < count && command.ok(); ++i) {
    Section section{.name = PaddedName(command.Take(16)), .index = sections_.size() + 1};
    const absl::string_view owner = PaddedName(command.Take(16));
    section.address = command.Pointer(width);
    section.size = command.Pointer(width);
    section.offset = command.U32();
    command.Skip(12);  // Alignment and relocations.
    const uint32_t flags = command.U32();
    command.Skip(width + 4);
    // In a .dSYM, the sections that were left in the program have the offset 0.
    const uint8_t type = flags;
    section.stored = section.offset != 0 && type != kZeroFill && type != kLargeZeroFill &&
                     type != kThreadZeroFill;
    section.loaded = owner != "__DWARF" && owner != format::kCoverageFilesSection.macho_segment;
    section.constants = owner == "__TEXT" && section.name == "__const";
    sections_.push_back(section);
    has_code_.push_back((flags & kHasInstructions) != 0);
  }
}

Result<std::vector<Symbol>> MachOFile::ReadSymbols() const {
  constexpr uint8_t kKindAndDebugBits = 0xee;
  constexpr uint8_t kDefinedInSection = 0x0e;

  ASSIGN_OR_RETURN(const std::string table, source_.Read(symbol_table_, "the symbols"));
  ASSIGN_OR_RETURN(strings_, source_.Read(string_table_, "the symbols' names"));
  std::vector<Symbol> symbols;
  for (Cursor entries(table, order_); !entries.AtEnd();) {
    absl::string_view name = StringAt(strings_, entries.U32());
    const uint8_t type = entries.U8();
    const size_t section = size_t{entries.U8()} - 1;
    entries.Skip(2);
    const uint64_t address = entries.Pointer(pointer_size_);
    absl::ConsumePrefix(&name, "_");
    if ((type & kKindAndDebugBits) != kDefinedInSection || name.empty()) continue;
    symbols.push_back({name, address, section < has_code_.size() && has_code_[section]});
  }
  return symbols;
}

}  // namespace

Result<Objects> OpenMachO(ObjectSource source) { return OpenOne<MachOFile>(std::move(source)); }

// NOLINTNEXTLINE(performance-unnecessary-value-param): all formats open through one signature.
Result<Objects> OpenUniversal(ObjectSource source) {
  // A Java class starts with the same magic number, and then a version that is above this.
  constexpr uint32_t kMostParts = 42;
  constexpr uint32_t kMagic64 = 0xcafebabf;

  ASSIGN_OR_RETURN(const std::string start, source.Read({0, 8}, "the universal header"));
  Cursor header(start, std::endian::big);
  const uint32_t width = header.U32() == kMagic64 ? 8 : 4;
  const uint32_t count = header.U32();
  if (count > kMostParts) return BadBinary(source.path(), "is a Java class, not a program");
  const uint64_t entry_size = width == 8 ? 32 : 20;
  ASSIGN_OR_RETURN(const std::string table,
                   source.Read({8, count * entry_size}, "the list of architectures"));

  Objects objects;
  uint64_t total_size = 0;
  for (Cursor entries(table, std::endian::big); !entries.AtEnd();) {
    Cursor entry = entries.Sub(entry_size);
    entry.Skip(8);  // Each part states its own processor.
    const Extent extent{entry.Pointer(width), entry.Pointer(width)};
    ASSIGN_OR_RETURN(ObjectSource part, source.Slice(extent, "the code for one architecture"));
    total_size += extent.size;
    if (total_size > source.size()) return BadBinary(source.path(), "its parts overlap");
    ASSIGN_OR_RETURN(const FileKind kind, KindOf(part));
    if (kind != FileKind::kObject && kind != FileKind::kArchive) {
      return BadBinary(source.path(), absl::StrCat("its part at byte ", extent.offset,
                                                   " is neither Mach-O nor an archive"));
    }
    ASSIGN_OR_RETURN(Objects more, OpenObjects(std::move(part)));
    std::ranges::move(more, std::back_inserter(objects));
  }
  return objects;
}

}  // namespace profvet::program

#include "program/coff_file.h"

#include <algorithm>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/lines.h"
#include "program/object_reading.h"

namespace profvet::program {
namespace {

struct CoffMachine {
  uint16_t number;
  absl::string_view name;
  uint32_t pointer_size;
  Processor processor = Processor::kOther;
};

constexpr CoffMachine kCoffMachines[] = {{0x14c, "i386", 4},
                                         {0x1c4, "armv7", 4},
                                         {0x8664, "x86_64", 8, Processor::kX86_64},
                                         {0xa641, "arm64ec", 8, Processor::kAarch64},
                                         {0xaa64, "arm64", 8, Processor::kAarch64}};

// A section name that is too long for its field is "/" and its decimal offset among the strings,
// or "//" and that offset in base 64.
std::optional<uint64_t> LongNameOffset(absl::string_view name) {
  constexpr absl::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (!absl::ConsumePrefix(&name, "/")) return std::nullopt;
  if (!absl::ConsumePrefix(&name, "/")) return ParseDecimal(name);
  uint64_t offset = 0;
  for (const char digit : name) offset = offset * 64 + kDigits.find(digit);
  return offset;
}

void DropEnds(Section& section, uint64_t first, uint64_t last) {
  first = std::min(first, section.size);
  section.address += first;
  section.offset += first;
  section.size -= std::min(first + last, section.size);
}

class CoffFile : public ObjectFile {
 public:
  explicit CoffFile(ObjectSource source)
      : ObjectFile(std::move(source), format::ObjectFormat::kCoff) {}

  Status ReadHeaders();
  absl::string_view architecture() const override { return architecture_; }

 private:
  Result<std::vector<Symbol>> ReadSymbols() const override;

  // These give where the table of sections lies.
  Result<Extent> ReadImageHeader();
  Result<Extent> ReadHeaderAt(uint64_t offset);
  Result<Extent> ReadBigObjectHeader();

  void SetMachine(uint16_t number);
  Status ReadStrings();
  Status ReadSections(Extent table);
  Status DropMarkers();
  Result<std::string> StartOf(const Section* section) const;

  static constexpr uint64_t kSectionEntrySize = 40;
  static constexpr uint64_t kHeaderSize = 20;

  absl::string_view architecture_;
  uint64_t image_base_ = 0;
  uint64_t symbol_size_ = 18;
  Extent symbol_table_;
  std::vector<uint64_t> section_starts_;  // As addresses, with the markers.
  // Names lie in these.
  std::string section_entries_;
  std::string strings_;
  mutable std::string symbol_entries_;
};

Status CoffFile::ReadHeaders() {
  ASSIGN_OR_RETURN(const std::string magic, source_.Read({0, 2}, "the COFF header"));
  linked_ = magic == "MZ";
  ASSIGN_OR_RETURN(const Extent table, linked_            ? ReadImageHeader()
                                       : magic[0] == '\0' ? ReadBigObjectHeader()
                                                          : ReadHeaderAt(0));
  RETURN_IF_ERROR(ReadStrings());
  RETURN_IF_ERROR(ReadSections(table));
  return linked_ ? DropMarkers() : Status();
}

Result<Extent> CoffFile::ReadImageHeader() {
  constexpr uint16_t kMagic64 = 0x20b;
  ASSIGN_OR_RETURN(const std::string pointer, source_.Read({0x3c, 4}, "the DOS header"));
  const uint64_t start = Cursor(pointer).U32();
  ASSIGN_OR_RETURN(const std::string bytes,
                   source_.Read({start, 4 + kHeaderSize + 32}, "the PE header"));
  Cursor header(bytes);
  if (header.Take(4) != Bytes("PE\0\0", 4)) {
    return BadBinary(path(), "starts like a Windows program, but has no PE header");
  }
  ASSIGN_OR_RETURN(const Extent table, ReadHeaderAt(start + 4));
  header.Skip(kHeaderSize);
  pointer_size_ = header.U16() == kMagic64 ? 8 : 4;
  header.Skip(header.remaining() - pointer_size_);
  image_base_ = header.Pointer(pointer_size_);
  return table;
}

Result<Extent> CoffFile::ReadHeaderAt(uint64_t offset) {
  ASSIGN_OR_RETURN(const std::string bytes, source_.Read({offset, kHeaderSize}, "the COFF header"));
  Cursor header(bytes);
  SetMachine(header.U16());
  const uint64_t sections = header.U16();
  header.Skip(4);  // The time.
  symbol_table_ = {header.U32(), header.U32() * symbol_size_};
  const uint64_t optional_header_size = header.U16();
  return Extent{offset + kHeaderSize + optional_header_size, sections * kSectionEntrySize};
}

// An object with more than 65,279 sections, as templates bring about, has 32-bit section numbers.
Result<Extent> CoffFile::ReadBigObjectHeader() {
  constexpr Bytes kBigObjectId = "\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8";
  ASSIGN_OR_RETURN(const std::string bytes, source_.Read({0, 56}, "the COFF header"));
  Cursor header(bytes);
  header.Skip(6);
  SetMachine(header.U16());
  header.Skip(4);
  if (header.Take(16) != kBigObjectId)
    return BadBinary(path(), "is an unknown kind of COFF object");
  header.Skip(16);
  const uint64_t sections = header.U32();
  symbol_size_ = 20;
  symbol_table_ = {header.U32(), header.U32() * symbol_size_};
  return Extent{header.offset(), sections * kSectionEntrySize};
}

void CoffFile::SetMachine(uint16_t number) {
  const auto* machine = std::ranges::find(kCoffMachines, number, &CoffMachine::number);
  if (machine == std::end(kCoffMachines)) return;
  architecture_ = machine->name;
  pointer_size_ = machine->pointer_size;
  processor_ = machine->processor;
}

// They follow the symbols, and start with their own size.
Status CoffFile::ReadStrings() {
  if (symbol_table_.offset == 0) {
    symbol_table_ = {};
    return {};
  }
  ASSIGN_OR_RETURN(const std::string size, source_.Read({symbol_table_.end(), 4}, "the symbols"));
  ASSIGN_OR_RETURN(strings_,
                   source_.Read({symbol_table_.end(), Cursor(size).U32()}, "the symbols' names"));
  return {};
}

Status CoffFile::ReadSections(Extent table) {
  constexpr uint32_t kDiscardable = 0x02000000;
  constexpr uint32_t kExecutable = 0x20000000;

  ASSIGN_OR_RETURN(section_entries_, source_.Read(table, "the section headers"));
  for (Cursor entries(section_entries_); !entries.AtEnd();) {
    absl::string_view name = PaddedName(entries.Take(8));
    if (const auto offset = LongNameOffset(name)) name = StringAt(strings_, *offset);
    Section section{.name = name.substr(0, name.find('$')), .index = sections_.size() + 1};
    const uint64_t memory_size = entries.U32();
    section.address = image_base_ + entries.U32();
    section.size = entries.U32();
    section.offset = entries.U32();
    entries.Skip(12);  // Relocations and line numbers.
    const uint32_t flags = entries.U32();
    section.stored = section.offset != 0;
    section.loaded = (flags & kDiscardable) == 0;
    section.constants = section.name == ".rdata";
    if (linked_) {
      // An image pads what it stores, and leaves out the zeros at the end of a section.
      section.size = section.stored ? std::min(section.size, memory_size) : memory_size;
      segments_.push_back({section.address, section.offset, section.stored ? section.size : 0,
                           (flags & kExecutable) != 0});
    }
    sections_.push_back(section);
    section_starts_.push_back(section.address);
  }
  return {};
}

// Enough to hold the largest marker, which is a function record.
Result<std::string> CoffFile::StartOf(const Section* section) const {
  if (section == nullptr || !section->stored) return std::string();
  return source_.Read({section->offset, std::min<uint64_t>(section->size, 256)}, section->name);
}

// The markers are zeros. A program that was linked without the usual runtime has none.
Status CoffFile::DropMarkers() {
  const auto find = [&](const format::SectionNames& role) {
    const Section* section = FindSection(role);
    return section != nullptr ? &sections_[section->index - 1] : nullptr;
  };
  const Bytes zero("\0", 1);

  Section* names = find(format::kNamesSection);
  ASSIGN_OR_RETURN(const std::string first_names, StartOf(names));
  if (absl::StartsWith(first_names, zero)) DropEnds(*names, 1, 1);

  // The size of a record depends on the release, but a real one starts with the hash of a name.
  Section* records = find(format::kRecordsSection);
  ASSIGN_OR_RETURN(const std::string first_records, StartOf(records));
  const uint64_t marker = std::min(first_records.find_first_not_of('\0'), first_records.size());
  if (marker >= 8) DropEnds(*records, marker / 8 * 8, marker / 8 * 8);

  // One-byte counters start as 0xff, and the others are aligned to 8.
  Section* counters = find(format::kCountersSection);
  ASSIGN_OR_RETURN(const std::string first_counters, StartOf(counters));
  const bool one_byte = absl::StrContains(first_counters, '\xff');
  if (!absl::StartsWith(first_counters, zero) || (!one_byte && counters->size % 8 == 0)) return {};
  DropEnds(*counters, one_byte ? 1 : 8, 1);
  if (Section* bitmaps = find(format::kBitmapsSection)) DropEnds(*bitmaps, 1, 1);
  return {};
}

Result<std::vector<Symbol>> CoffFile::ReadSymbols() const {
  constexpr uint16_t kFunctionType = 0x20;
  ASSIGN_OR_RETURN(symbol_entries_, source_.Read(symbol_table_, "the symbols"));
  Cursor entries = CursorOver(symbol_entries_, symbol_table_.offset, "the symbols");
  std::vector<Symbol> symbols;
  while (!entries.AtEnd()) {
    const Bytes field = entries.Take(8);
    Cursor as_numbers(field);
    absl::string_view name =
        as_numbers.U32() == 0 ? StringAt(strings_, as_numbers.U32()) : PaddedName(field);
    const uint64_t value = entries.U32();
    const size_t section = size_t{symbol_size_ == 20 ? entries.U32() : entries.U16()} - 1;
    const bool function = entries.U16() == kFunctionType;
    entries.Skip(1);                            // The storage class.
    entries.Skip(entries.U8() * symbol_size_);  // Auxiliary entries.
    if (architecture_ == "i386") absl::ConsumePrefix(&name, "_");
    if (section >= sections_.size() || name.empty()) continue;
    symbols.push_back({name, section_starts_[section] + value, function});
  }
  RETURN_IF_ERROR(StatusOf(entries, path()));
  return symbols;
}

}  // namespace

Result<Objects> OpenCoff(ObjectSource source) { return OpenOne<CoffFile>(std::move(source)); }

}  // namespace profvet::program

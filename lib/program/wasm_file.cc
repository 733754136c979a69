#include "program/wasm_file.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "program/object_reading.h"

namespace profvet::program {
namespace {

class WasmFile : public ObjectFile {
 public:
  explicit WasmFile(ObjectSource source)
      : ObjectFile(std::move(source), format::ObjectFormat::kWasm) {
    pointer_size_ = 4;
  }

  Status ReadHeaders();
  absl::string_view architecture() const override {
    return pointer_size_ == 8 ? "wasm64" : "wasm32";
  }

 private:
  // Functions have no addresses, and a linked module names no data.
  Result<std::vector<Symbol>> ReadSymbols() const override { return std::vector<Symbol>(); }

  Result<uint64_t> ReadSectionAt(uint64_t offset);
  Status AddCustomSection(Extent extent, Cursor& start);
  Status ReadDataSegments(Extent extent);
  uint64_t ReadAddress(Cursor& expression);
  Status NameDataSegments(const Section& table);

  std::vector<Section> data_segments_;
  std::deque<std::string> names_;
};

Status WasmFile::ReadHeaders() {
  ASSIGN_OR_RETURN(const std::string version, source_.Read({4, 4}, "the wasm header"));
  if (Cursor(version).U32() != 1) {
    Finding finding = BadBinary(path(), "is a wasm component or a later version, not a module");
    finding.remedy = "Name the core module, such as the one built for wasm32-wasip1.";
    return finding;
  }
  for (uint64_t offset = 8; offset < source_.size();) {
    ASSIGN_OR_RETURN(offset, ReadSectionAt(offset));
  }
  const Section* linking = FindSection("linking");
  linked_ = linking == nullptr;
  if (const Section* table = linked_ ? FindSection("name") : linking) {
    RETURN_IF_ERROR(NameDataSegments(*table));
  }
  sections_.insert(sections_.end(), data_segments_.begin(), data_segments_.end());
  for (size_t i = 0; i < sections_.size(); ++i) sections_[i].index = i;

  if (FindSection(format::kCoverageFunctionsSection) != nullptr &&
      std::ranges::all_of(data_segments_, [](const Section& it) { return it.name.empty(); })) {
    Finding finding = BadBinary(path(), "does not say which data holds the names of its functions");
    finding.cause = "It was stripped, which removes the `name` section.";
    finding.remedy = "Name the module as it was linked, without --strip-all.";
    return finding;
  }
  return {};
}

// Gives where the next one starts.
Result<uint64_t> WasmFile::ReadSectionAt(uint64_t offset) {
  enum Id : uint8_t { kCustom = 0, kData = 11 };
  constexpr uint64_t kLongestStart = 21;  // The ID, the size, and the size of a name.
  ASSIGN_OR_RETURN(
      const std::string bytes,
      source_.Read({offset, std::min(kLongestStart, source_.size() - offset)}, "a section"));
  Cursor start(bytes, order_, offset);
  const uint8_t id = start.In("a section's header").U8();
  const uint64_t size = start.Uleb();
  RETURN_IF_ERROR(StatusOf(start, path()));
  const Extent extent{start.offset(), size};
  if (size > source_.size() - extent.offset) {
    return BadBinary(path(), absl::StrCat("ends before the end of the section at byte ", offset));
  }
  if (id == kCustom) RETURN_IF_ERROR(AddCustomSection(extent, start));
  if (id == kData) RETURN_IF_ERROR(ReadDataSegments(extent));
  return extent.end();
}

Status WasmFile::AddCustomSection(Extent extent, Cursor& start) {
  const uint64_t name_size = start.Uleb();
  const Extent name{start.offset(), name_size};
  if (!AddressRange{extent.offset, extent.size}.Holds(name.offset, name.size)) {
    start.Fail(kMalformed, extent.offset, "a section's name is longer than the section");
  }
  RETURN_IF_ERROR(StatusOf(start, path()));
  ASSIGN_OR_RETURN(names_.emplace_back(), source_.Read(name, "a section's name"));
  sections_.push_back({.name = names_.back(),
                       .offset = name.end(),
                       .size = extent.end() - name.end(),
                       .stored = true});
  return {};
}

Status WasmFile::ReadDataSegments(Extent extent) {
  enum Mode : uint8_t { kActive = 0, kPassive = 1, kActiveInMemory = 2 };
  ASSIGN_OR_RETURN(const std::string bytes, source_.Read(extent, "the data section"));
  Cursor data = CursorOver(bytes, extent.offset, "the data section");
  for (uint64_t left = data.Uleb(); left > 0 && data.ok(); --left) {
    const uint64_t mode = data.Uleb();
    if (mode == kActiveInMemory) data.Uleb();
    // The program's own code copies a passive segment into memory, so its address is not known.
    Section segment{.stored = true, .loaded = mode != kPassive};
    if (segment.loaded) segment.address = ReadAddress(data);
    segment.size = data.Uleb();
    segment.offset = data.offset();
    data.Skip(segment.size);
    data_segments_.push_back(segment);
  }
  return StatusOf(data, path());
}

// A constant. In a shared library, a global that holds the load address is added to it.
uint64_t WasmFile::ReadAddress(Cursor& expression) {
  enum Opcode : uint8_t {
    kEnd = 0x0b,
    kGlobal = 0x23,
    kConstant32 = 0x41,
    kConstant64 = 0x42,
    kAdd32 = 0x6a,
    kAdd64 = 0x7c
  };
  uint64_t address = 0;
  while (expression.ok()) {
    const uint8_t opcode = expression.U8();
    if (opcode == kEnd) break;
    if (opcode == kConstant32) {
      address += static_cast<uint32_t>(expression.Uleb());
    } else if (opcode == kConstant64) {
      address += expression.Uleb();
      pointer_size_ = 8;
    } else if (opcode == kGlobal) {
      expression.Uleb();
    } else if (opcode != kAdd32 && opcode != kAdd64) {
      expression.Fail(kMalformed, expression.offset() - 1,
                      "the address of a data segment is not a sum of constants");
    }
  }
  return address;
}

// A module has the names in its `name` section, and an object in its `linking` section.
Status WasmFile::NameDataSegments(const Section& table) {
  const uint8_t wanted_part = linked_ ? 9 : 5;
  ASSIGN_OR_RETURN(const std::string bytes, Read(&table));
  Cursor parts = CursorOver(bytes, table.offset, "the names of the data segments");
  if (!linked_) parts.Uleb();  // A version.
  while (!parts.AtEnd()) {
    const uint8_t id = parts.U8();
    Cursor part = parts.Sub(parts.Uleb());
    if (id != wanted_part) continue;
    const uint64_t count = part.Uleb();
    for (uint64_t i = 0; i < count && part.ok(); ++i) {
      const uint64_t index = linked_ ? part.Uleb() : i;
      const Bytes name = part.Take(part.Uleb());
      if (!linked_) {
        part.Uleb();  // The alignment.
        part.Uleb();  // Flags.
      }
      if (index >= data_segments_.size()) continue;
      data_segments_[index].name = names_.emplace_back(name);
      data_segments_[index].constants = name == ".rodata";
    }
    parts.Fail(part.status());
  }
  return StatusOf(parts, path());
}

}  // namespace

Result<Objects> OpenWasm(ObjectSource source) { return OpenOne<WasmFile>(std::move(source)); }

}  // namespace profvet::program

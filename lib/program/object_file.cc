#include "program/object_file.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "format/raw.h"
#include "program/rules.h"

namespace profvet::program {

Result<ObjectSource> ObjectSource::Open(const std::string& path) {
  ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  return FromFile(std::move(file));
}

Result<ObjectSource> ObjectSource::FromDescriptor(Descriptor descriptor, const std::string& path) {
  ASSIGN_OR_RETURN(InputFile file, InputFile::Adopt(std::move(descriptor), path));
  return FromFile(std::move(file));
}

Result<ObjectSource> ObjectSource::FromFile(InputFile file) {
  ObjectSource source;
  source.path_ = file.path();
  if (file.descriptor() >= 0) {
    source.window_.size = file.size();
    source.file_ = std::make_shared<InputFile>(std::move(file));
  } else {
    ASSIGN_OR_RETURN(source.bytes_, file.ReadAll());
  }
  return source;
}

ObjectSource ObjectSource::FromBytes(std::string bytes, std::string path) {
  ObjectSource source;
  source.bytes_ = std::move(bytes);
  source.path_ = std::move(path);
  return source;
}

Result<std::string> ObjectSource::Read(Extent extent, absl::string_view part) const {
  if (!AddressRange{0, size()}.Holds(extent.offset, extent.size)) {
    return BadBinary(path_, absl::StrCat("ends before the end of ", part));
  }
  if (!file_) return bytes_.substr(extent.offset, extent.size);
  std::string bytes(extent.size, '\0');
  RETURN_IF_ERROR(file_->ReadAt(window_.offset + extent.offset, bytes.data(), bytes.size()));
  return bytes;
}

Result<ObjectSource> ObjectSource::Slice(Extent extent, absl::string_view part) const {
  if (!file_ || !AddressRange{0, size()}.Holds(extent.offset, extent.size)) {
    ASSIGN_OR_RETURN(std::string bytes, Read(extent, part));
    return FromBytes(std::move(bytes), path_);
  }
  ObjectSource slice = *this;
  slice.window_ = {window_.offset + extent.offset, extent.size};
  return slice;
}

std::string ObjectFile::RealFolder() const {
  std::error_code error;
  const std::string folder = std::filesystem::canonical(path(), error).parent_path();
  return error ? "." : folder;
}

const Section* ObjectFile::FindSection(const format::SectionNames& role) const {
  return FindSection(NameOf(role));
}

const Section* ObjectFile::FindSection(absl::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

Result<std::string> ObjectFile::Read(const Section* section) const {
  if (section == nullptr || !section->stored || section->size == 0) return std::string();
  return ReadSection(*section);
}

Result<std::string> ObjectFile::ReadSection(const Section& section) const {
  return source_.Read({section.offset, section.size}, section.name);
}

Result<std::string> ObjectFile::ReadAt(uint64_t address, uint64_t size) const {
  for (const Section& section : sections_) {
    const AddressRange range{section.address, section.size};
    if (!section.loaded || !section.stored || !range.Holds(address, size)) continue;
    return source_.Read({section.offset + (address - section.address), size}, section.name);
  }
  // A word of code may reach into the padding between two sections.
  for (const Segment& segment : segments_) {
    const AddressRange range{segment.address, segment.file_size};
    if (!segment.executable || !range.Holds(address, size)) continue;
    return source_.Read({segment.offset + (address - segment.address), size}, "its code");
  }
  return std::string();
}

Result<absl::Span<const Symbol>> ObjectFile::Symbols() const {
  if (!symbols_) {
    ASSIGN_OR_RETURN(symbols_, ReadSymbols());
  }
  return absl::MakeConstSpan(*symbols_);
}

Result<const Symbol*> ObjectFile::FindSymbol(absl::string_view name) const {
  ASSIGN_OR_RETURN(const absl::Span<const Symbol> symbols, Symbols());
  const auto* found = std::ranges::find(symbols, name, &Symbol::name);
  return found == symbols.end() ? nullptr : found;
}

Result<std::string> JoinSections(const ObjectFile& file, const format::SectionNames& role) {
  std::string joined;
  uint64_t end = 0;
  for (const Section& section : file.sections()) {
    if (section.name != file.NameOf(role) || section.offset < end) continue;
    ASSIGN_OR_RETURN(std::string bytes, file.Read(&section));
    end = section.offset + bytes.size();
    if (joined.empty()) {
      joined = std::move(bytes);
    } else {
      joined.append(format::PaddingTo8(joined.size()), '\0').append(bytes);
    }
  }
  return joined;
}

}  // namespace profvet::program

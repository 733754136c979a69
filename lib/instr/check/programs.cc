#include "instr/check/programs.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/cursor.h"
#include "format/raw.h"
#include "instr/io/raw_header.h"
#include "instr/io/sections.h"
#include "os/input_file.h"
#include "program/rules.h"

namespace profvet::check {
namespace {

using Path = std::filesystem::path;

std::optional<uint64_t> ReadVersionWord(const program::ElfFile& elf) {
  const Result<std::vector<program::Symbol>> symbols = elf.Symbols();
  if (!symbols.ok()) return std::nullopt;
  const auto symbol =
      std::ranges::find(*symbols, "__llvm_profile_raw_version", &program::Symbol::name);
  if (symbol == symbols->end()) return std::nullopt;
  for (const program::Section& section : elf.sections()) {
    if (!section.loaded || symbol->address - section.address >= section.size) continue;
    const Result<Bytes> bytes = elf.Read(section);
    Cursor cursor(bytes.ok() ? *bytes : Bytes(), elf.order());
    cursor.Skip(symbol->address - section.address);
    const uint64_t word = cursor.U64();
    if (cursor.ok() && format::IsKnownRawVersion(word)) return word;
  }
  return std::nullopt;
}

// Where the dynamic linker would look, and then beside the program. The system's own libraries are
// hardly ever instrumented.
std::vector<std::string> FindLibraries(const program::ElfFile& elf) {
  const Result<program::Linkage> linkage = elf.ReadLinkage();
  if (!linkage.ok()) return {};
  std::error_code error;
  const std::string origin = std::filesystem::canonical(elf.path(), error).parent_path();
  std::vector<std::string> folders =
      absl::StrSplit(absl::NullSafeStringView(getenv("LD_LIBRARY_PATH")), ':', absl::SkipEmpty());
  for (const std::string& folder : linkage->search_path) {
    folders.push_back(absl::StrReplaceAll(folder, {{"$ORIGIN", origin}, {"${ORIGIN}", origin}}));
  }
  folders.insert(folders.end(), {origin, ".", "/usr/local/lib"});
  std::vector<std::string> found;
  for (const std::string& name : linkage->needed) {
    const auto folder = std::ranges::find_if(folders, [&](const std::string& candidate) {
      return std::filesystem::is_regular_file(Path(candidate) / name, error);
    });
    if (folder != folders.end()) found.push_back((Path(*folder) / name).lexically_normal());
  }
  return found;
}

}  // namespace

Result<std::vector<Module>> LoadModules(const std::vector<std::string>& paths) {
  std::vector<Module> modules;
  std::set<Path> loaded;
  for (const std::string& named : paths) {
    bool instrumented = false;
    std::vector<std::string> pending = {named};
    std::set<Path> visited;
    for (size_t i = 0; i < pending.size(); ++i) {
      Result<program::ElfFile> elf = program::ElfFile::Open(pending[i]);
      if (!elf.ok() && i == 0) return elf.status();
      std::error_code error;
      const Path identity = std::filesystem::canonical(pending[i], error);
      if (!elf.ok() || !visited.insert(identity).second) continue;
      std::ranges::move(FindLibraries(*elf), std::back_inserter(pending));
      if (elf->FindSection("__llvm_prf_cnts") == nullptr) continue;
      instrumented = true;
      if (!loaded.insert(identity).second) continue;
      const std::optional<uint64_t> version_word = ReadVersionWord(*elf);
      modules.push_back({*std::move(elf), version_word});
    }
    if (instrumented) continue;
    Finding finding(program::kBadBinary, "has no profile counters, and neither have its libraries");
    finding.cause =
        "It was built without -fprofile-instr-generate, -fprofile-generate or "
        "-Cinstrument-coverage.";
    finding.remedy = "Name the instrumented build.";
    return Status(finding).In(named);
  }
  return modules;
}

Result<std::string> BlankProfileOf(const Module& module, uint64_t version_word) {
  const program::ElfFile& elf = module.elf;
  const uint32_t version = version_word;
  const auto section = [&](absl::string_view name) {
    const program::Section* found = elf.FindSection(name);
    return found != nullptr ? *found : program::Section();
  };
  const program::Section counters = section("__llvm_prf_cnts");
  const program::Section bitmaps =
      format::RawHasBitmaps(version) ? section("__llvm_prf_bits") : program::Section();
  ASSIGN_OR_RETURN(const Bytes records, elf.Read("__llvm_prf_data"));
  ASSIGN_OR_RETURN(const Bytes names, elf.Read("__llvm_prf_names"));
  ASSIGN_OR_RETURN(const Bytes vtables,
                   elf.Read(format::RawHasVtables(version) ? "__llvm_prf_vtab" : "none"));
  ASSIGN_OR_RETURN(const Bytes vtable_names,
                   elf.Read(format::RawHasVtables(version) ? "__llvm_prf_vns" : "none"));
  // No function has anywhere near this many counters for each byte of its record.
  const uint64_t most =
      std::min(kLargestInputFile / 4, (uint64_t{1} << 24) + 1024 * records.size());
  if (counters.size > most || bitmaps.size > most) {
    return Status(Finding(program::kBadBinary, "the counter section is impossibly large"))
        .In(elf.path());
  }

  std::vector<std::string> id_list;
  if (format::RawPadsBinaryIds(version) && !elf.BuildId().empty())
    id_list.emplace_back(elf.BuildId());
  const std::string ids = instr::EncodeBinaryIds(id_list, elf.order());
  const uint64_t base =
      format::RawHasRelativePointers(version) ? section("__llvm_prf_data").address : 0;
  const uint64_t mask = elf.pointer_size() == 8 ? UINT64_MAX : UINT32_MAX;
  const bool one_byte = (version_word & format::kOneByteCounters) != 0;
  const uint32_t stride = format::RecordFieldsOf(version, elf.pointer_size()).stride;
  const uint32_t vtable_stride = format::VtableStride(elf.pointer_size());
  const format::RawHeader header{
      .magic = elf.pointer_size() == 8 ? format::kRawMagic64 : format::kRawMagic32,
      .version = version_word,
      .binary_ids_size = ids.size(),
      .num_records = (records.size() + stride - 1) / stride,
      .num_counters = counters.size / (one_byte ? 1 : 8),
      .padding_after_counters = format::PaddingTo8(counters.size),
      .num_bitmap_bytes = bitmaps.size,
      .padding_after_bitmap = format::PaddingTo8(bitmaps.size),
      .names_size = names.size(),
      .counters_delta = (counters.address - base) & mask,
      .bitmap_delta = (bitmaps.address - base) & mask,
      .num_vtables = (vtables.size() + vtable_stride - 1) / vtable_stride,
      .vtable_names_size = vtable_names.size(),
      .last_value_kind = format::RawValueKinds(version) - 1};

  ByteWriter out(elf.order());
  instr::AppendRawHeader(header, out);
  const auto append = [&](Bytes bytes, uint64_t size) {
    out.Append(bytes);
    out.Zeros(size - bytes.size());
    out.PadTo8();
  };
  out.Append(ids);
  append(records, header.num_records * stride);
  append({}, counters.size);
  append({}, bitmaps.size);
  append(names, names.size());
  append(vtables, header.num_vtables * vtable_stride);
  append(vtable_names, vtable_names.size());
  return out.Take();
}

}  // namespace profvet::check

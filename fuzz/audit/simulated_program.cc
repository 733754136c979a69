#include "fuzz/audit/simulated_program.h"

#include "base/md5.h"
#include "format/raw_record.h"
#include "fuzz/harness/packed.h"
#include "fuzz/objects/elf_writer.h"
#include "fuzz/objects/plain_dwarf.h"

namespace profvet::fuzz {
namespace {

using namespace std::string_literals;

// As the table of names and that of files store their uncompressed text.
std::string WithSizes(const std::string& text) {
  ByteWriter out(std::endian::little);
  out.Uleb(text.size());
  return out.Take() + '\0' + text;
}

// One unit of DWARF 4, which has only a range of addresses and a line table.
void AddDebugInfo(uint64_t functions, ElfImage& image) {
  std::string rows;
  for (uint64_t line = 0; line < 2 * functions; ++line) rows += "\1\2\10\3\1";
  image.Add({".debug_abbrev", "\1\21\0\20\27\21\1\22\7\0\0\0"s});
  image.Add(
      {".debug_info", DwarfUnit(Packed(0, '\10', '\1', 0, SimulatedCall(0), 16 * functions))});
  image.Add({".debug_line", DwarfLineTable("/src/calls.c", SimulatedCall(0), rows)});
}

}  // namespace

uint64_t SimulatedCall(uint64_t function) { return kElfCodeAddress + 16 * (function + 1); }

std::string SimulatedProgram::Write() const {
  constexpr uint64_t kVersion = 10;
  const uint64_t counter_size = format::CounterSize(flags);
  const format::RawRecordCodec codec(kVersion, 8, std::endian::little);
  std::string files = "\4/src", names, mappings, records(functions.size() * codec.stride(), '\0');
  for (const Function& it : functions) files += static_cast<char>(it.file.size()) + it.file;
  files = static_cast<char>(functions.size() + 1) + WithSizes(files);
  std::vector<ElfSymbol> symbols = {
      {"__llvm_profile_raw_version", 1, kElfCodeAddress, 8, STT_OBJECT}};
  for (uint64_t i = 0; i < functions.size(); ++i) {
    const Function& function = functions[i];
    const uint64_t name = Md5Hash(function.name), hash = 100 + i;
    const uint32_t regions = 2 * i + 1 < counters ? 2 : 1;
    names += WithSizes(function.name);
    symbols.push_back(
        {function.symbol.empty() ? function.name : function.symbol, 1, SimulatedCall(i), 16});
    codec.Encode({.name_ref = name,
                  .hash = hash,
                  .counter_ptr = codec.PointerTo(i, 2 * i * counter_size, 0),
                  .num_counters = regions},
                 &records[i * codec.stride()]);
    // One file, no expression, and the regions: counter, line step, column, more lines, column.
    std::string mapping = {1, static_cast<char>(i + 1), 0, static_cast<char>(regions)};
    mapping += {1, static_cast<char>(2 * i + 1), 1, 0, 9};
    if (regions == 2) mapping += {5, 1, 1, 0, 9};
    mappings += Packed(name, static_cast<uint32_t>(mapping.size()), hash, Md5Hash(files)) + mapping;
    mappings.append(format::PaddingTo8(mappings.size()), '\0');
  }
  ElfImage image = ElfImage::Of(
      {{".text", Packed(kVersion | flags) + std::string(16 * functions.size() + 24, '\0')},
       {"__llvm_prf_cnts", std::string(counters * counter_size, '\0')},
       {"__llvm_prf_data", records},
       {"__llvm_prf_names", names}});
  image.sections[1].flags = SHF_ALLOC;
  image.AddSymbols(symbols);
  if (has_mapping) {
    const std::string header = Packed(0, static_cast<uint32_t>(files.size()), 0, 6);
    image.Add({"__llvm_covmap", header + files.append(format::PaddingTo8(files.size()), '\0')});
    image.Add({"__llvm_covfun", mappings});
  }
  if (!build_id.empty()) image.AddBuildId(build_id);
  if (has_debug_info) AddDebugInfo(functions.size(), image);
  return image.Write();
}

}  // namespace profvet::fuzz

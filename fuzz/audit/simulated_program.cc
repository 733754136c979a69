#include "fuzz/audit/simulated_program.h"

#include <elf.h>

#include "absl/strings/str_join.h"
#include "base/md5.h"
#include "format/raw_record.h"
#include "fuzz/harness/packed.h"
#include "fuzz/objects/elf_writer.h"

namespace profvet::fuzz {

uint64_t SimulatedCall(uint64_t function) { return kElfCodeAddress + 16 * (function + 1); }

std::string SimulatedProgram(bool one_byte_counters) {
  constexpr uint64_t kVersion = 10;
  const uint64_t version_word = kVersion | (one_byte_counters ? format::kOneByteCounters : 0);
  const uint64_t counter_size = format::CounterSize(version_word);
  const format::RawRecordCodec codec(kVersion, 8, std::endian::little);
  const std::string files(
      "\2\11\0\4/src\3"
      "a.c",
      12);
  std::string records(std::size(kSimulatedFunctions) * codec.stride(), '\0');
  std::string mappings, symbols = Packed(Elf64_Sym{}), strings(1, '\0');
  const auto add_symbol = [&](const char* name, uint8_t type, uint64_t address) {
    const auto info = static_cast<uint8_t>(ELF64_ST_INFO(STB_GLOBAL, type));
    symbols += Packed(Elf64_Sym{static_cast<uint32_t>(strings.size()), info, 0, 1, address, 16});
    strings.append(name).push_back('\0');
  };
  add_symbol("__llvm_profile_raw_version", STT_OBJECT, kElfCodeAddress);
  for (uint64_t i = 0; i < std::size(kSimulatedFunctions); ++i) {
    const uint64_t name = Md5Hash(kSimulatedFunctions[i]), hash = 100 + i;
    add_symbol(kSimulatedFunctions[i], STT_FUNC, SimulatedCall(i));
    codec.Encode({.name_ref = name,
                  .hash = hash,
                  .counter_ptr = codec.PointerTo(i, 2 * i * counter_size, 0),
                  .num_counters = 2},
                 &records[i * codec.stride()]);
    // One file, no expression, and two regions: counter, line step, column, more lines, column.
    const std::string mapping = {1, 1, 0, 2, 1, static_cast<char>(2 * i + 1), 1, 0, 9,
                                 5, 1, 1, 0, 9};
    mappings += Packed(name, static_cast<uint32_t>(mapping.size()), hash, Md5Hash(files)) + mapping;
    mappings.append(format::PaddingTo8(mappings.size()), '\0');
  }
  const std::string names = absl::StrJoin(kSimulatedFunctions, "\1");
  ElfImage image =
      ElfImage::Of({{".text", Packed(version_word) + std::string(72, '\0')},
                    {"__llvm_prf_cnts", std::string(kSimulatedCounters * counter_size, '\0')},
                    {"__llvm_prf_data", records},
                    {"__llvm_prf_names", std::string{static_cast<char>(names.size()), 0} + names},
                    {"__llvm_covmap", Packed(0, 12, 0, 6) + files + Packed(0)},
                    {"__llvm_covfun", mappings},
                    {".symtab", symbols},
                    {".strtab", strings}});
  image.sections[1].flags = SHF_ALLOC;
  return image.Write();
}

}  // namespace profvet::fuzz

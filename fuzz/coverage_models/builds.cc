#include "fuzz/coverage_models/builds.h"

#include <elf.h>

#include <algorithm>
#include <functional>

#include "base/md5.h"
#include "format/coverage.h"
#include "fuzz/harness/packed.h"
#include "fuzz/objects/elf_writer.h"
#include "instr/io/raw_header.h"
#include "instr/io/sections.h"

namespace profvet::fuzz {
namespace {

constexpr uint32_t kBuiltVersion = 10;
constexpr format::RawRecordCodec kBuiltCodec(kBuiltVersion, 8, std::endian::little);

// `lambda` lies within `f`, and `g` starts on the line on which `f` ends.
void AddBuiltFunction(Random& random, Build& build, std::map<std::string, BuiltFunction>& list) {
  const auto [name, first, last] = random.Pick<std::tuple<const char*, uint32_t, uint32_t>>(
      {{"main", 1, 5}, {"f", 7, 18}, {"lambda", 12, 16}, {"g", 18, 22}, {"h", 26, 30}});
  const bool sensitive = (build.flags & format::kContextSensitive) != 0;
  build.functions.erase(name), build.unused.erase(name);
  list[name] = {.hash = random.Pick({1, 1, 2}) | (sensitive ? format::kContextSensitiveHash : 0),
                .counters = random.OneIn(8) ? random.Pick({2U, 4U}) : 3,
                .first_line = first,
                .last_line = last,
                .column = random.OneIn(6) ? 4U : 3U,
                .source = random.OneIn(6) ? "/lib/a.c" : "/src/a.c"};
}

std::string BuiltNames(const Build& build) {
  std::vector<instr::Name> names;
  names.reserve(build.functions.size() + build.unused.size());
  for (const auto& [name, function] : build.functions) names.emplace_back(name);
  for (const auto& [name, function] : build.unused) {
    if (build.names_unused) names.emplace_back(name);
  }
  return *instr::EncodeNames(names, false);
}

// All sections are at address 0. Gives the number of counters too.
std::pair<std::string, uint64_t> BuiltRecords(const Build& build, bool relative) {
  ByteWriter out;
  uint64_t counters = 0;
  for (const auto& [name, it] : build.functions) {
    instr::AppendRawRecord(kBuiltCodec,
                           {.name_ref = Md5Hash(name),
                            .hash = it.hash,
                            .counter_ptr = 8 * counters - (relative ? out.size() : 0),
                            .num_counters = it.counters},
                           out);
    counters += it.counters;
  }
  return {out.Take(), counters};
}

void AddBuiltMapping(const Build& build, MadeSections& sections) {
  const Bytes list("\3\24\0\1/\10/src/a.c\10/lib/a.c", 23);
  ByteWriter covmap, covfun;
  for (const size_t field :
       {size_t{0}, list.size(), size_t{0}, size_t{format::kNewestMapping} - 1}) {
    covmap.U32(field);
  }
  covmap.Append(list);
  covmap.PadTo8();
  for (const auto* functions : {&build.unused, &build.functions}) {
    for (const auto& [name, it] : *functions) {
      const bool used = functions == &build.functions;
      ByteWriter data;
      const auto put = [&](std::initializer_list<uint32_t> numbers) {
        for (const uint32_t number : numbers) data.Uleb(number);
      };
      put({1, it.source == "/src/a.c" ? 1U : 2U});
      // The expressions, the number of regions, and the body's count.
      used ? put({5, 1, 5, 5, 9, 1, 9, 1, 5, 15, 9, 4, 1}) : put({0, 1, 0});
      put({it.first_line, it.column, it.last_line - it.first_line, 2});
      if (used) put({2, 1, 1, 0, 1U << 31 | 5, 4 << 3, 6, 10, 1, 1, 0, 5, 18, 1, 1, 1, 5});
      covfun.U64(Md5Hash(name));
      covfun.U32(data.size());
      covfun.U64(used ? it.hash : 0);
      covfun.U64(Md5Hash(list));
      covfun.Append(data.bytes());
      covfun.PadTo8();
    }
  }
  sections.push_back({"__llvm_covmap", covmap.Take()});
  sections.push_back({"__llvm_covfun", covfun.Take()});
}

}  // namespace

Build Build::Generate(Random& random, bool ir_level) {
  Build build{.kind = random.OneIn(3) ? random.Pick({kObject, kCorrelated, kWithoutRecords})
                                      : kProgram};
  if (build.kind != kObject && !random.OneIn(3)) build.id = Packed(Random(random.U64()).U64());
  if (ir_level) build.flags = format::kIrLevel | (random.OneIn(2) ? format::kContextSensitive : 0);
  build.stripped = !ir_level && random.OneIn(4);
  build.mapped = !ir_level && !random.OneIn(5);
  build.names_unused = !random.OneIn(4);
  while (build.mapped && random.OneIn(2)) AddBuiltFunction(random, build, build.unused);
  for (int left = random.Between(1, 4); left > 0; --left) {
    AddBuiltFunction(random, build, build.functions);
  }
  return build;
}

Build Build::Edited(Random& random) const {
  Build other = *this;
  if (!id.empty()) other.id = Packed(Random(Md5Hash(id) + random.U64()).U64());
  if (functions.size() > 1 && random.OneIn(3)) other.functions.erase(random.Pick(functions).first);
  for (int left = random.Below(3); left > 0; --left)
    AddBuiltFunction(random, other, other.functions);
  return other;
}

std::string Build::Elf() const {
  const auto [records, counters] = BuiltRecords(*this, kind != kCorrelated);
  MadeSections sections = {{".text", Packed(flags | kBuiltVersion)},
                           {".note", Packed(Elf64_Nhdr{4, 8, NT_GNU_BUILD_ID}) + "GNU" + '\0' + id},
                           {"__llvm_prf_cnts", std::string(8 * counters, '\0')}};
  if (kind != kWithoutRecords) {
    sections.push_back({kind == kCorrelated ? "__llvm_covdata" : "__llvm_prf_data", records});
  }
  sections.push_back(
      {kind == kCorrelated ? "__llvm_covnames" : "__llvm_prf_names", BuiltNames(*this)});
  if (mapped) AddBuiltMapping(*this, sections);
  if (!stripped) {
    const auto symbol = [](uint32_t name) {
      return Elf64_Sym{name, ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), 0, 1, kElfCodeAddress, 8};
    };
    sections.push_back({".symtab", Packed(Elf64_Sym{}, symbol(1), symbol(24))});
    sections.push_back({".strtab", {"\0__llvm_profile_runtime\0__llvm_profile_raw_version", 51}});
  }
  ElfImage image = ElfImage::Of(sections);
  if (!id.empty()) image.sections[1].type = SHT_NOTE;
  if (kind == kObject) image.type = ET_REL;
  return image.Write();
}

instr::Profile Build::Run(Random& random) const {
  instr::Profile run{.flags = flags};
  if (!id.empty()) run.binary_ids = {id};
  for (const auto& [name, it] : functions) {
    std::vector<uint64_t> counters(it.counters);
    if (!random.OneIn(4)) std::ranges::generate(counters, [&] { return random.Below(4); });
    if (!random.OneIn(3)) std::ranges::sort(counters, std::greater());
    run.records.push_back({instr::Name(name), it.hash, counters});
  }
  return run;
}

std::string Build::Raw(const instr::Profile& run, bool only_counters) const {
  const auto [records, counters] = BuiltRecords(*this, true);
  const std::string names = only_counters ? "" : BuiltNames(*this);
  ByteWriter out;
  instr::AppendRawHeader({.magic = format::kRawMagic64,
                          .version = flags | kBuiltVersion,
                          .binary_ids_size = 2 * id.size(),
                          .num_records = only_counters ? 0 : functions.size(),
                          .num_counters = counters,
                          .names_size = names.size(),
                          .last_value_kind = format::RawValueKinds(kBuiltVersion) - 1},
                         out);
  if (!id.empty()) out.Append(Packed(id.size()) + id);
  if (!only_counters) out.Append(records);
  for (const instr::Record& record : run.records) {
    for (const uint64_t counter : record.counters) out.U64(counter);
  }
  out.Append(names);
  out.PadTo8();
  return out.Take();
}

}  // namespace profvet::fuzz

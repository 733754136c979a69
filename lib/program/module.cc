#include "program/module.h"

#include <algorithm>
#include <map>

#include "base/cursor.h"

namespace profvet::program {
namespace {

AddressRange RangeOf(const Section* section) {
  return section != nullptr ? AddressRange{section->address, section->size} : AddressRange();
}

// Before linking, the sizes are all that tells whether records were decoded rightly. Each counter
// takes one byte or eight.
std::optional<std::vector<FunctionRecord>> IfTheyFill(AddressRange counters,
                                                      std::vector<FunctionRecord> functions) {
  uint64_t total = 0;
  for (const FunctionRecord& function : functions) {
    if (function.num_counters == 0) return std::nullopt;
    total += function.num_counters;
  }
  if (total > counters.size || total * 8 < counters.size) return std::nullopt;
  return functions;
}

std::optional<std::vector<FunctionRecord>> FunctionsUnder(const Module& module,
                                                          uint64_t version_word) {
  const auto version = static_cast<uint32_t>(version_word);
  if (!format::IsKnownRawVersion(version)) return std::nullopt;
  const format::RawRecordCodec codec(version, module.pointer_size, module.order);
  // The last record may lack its padding, but no more.
  const uint64_t size = module.record_bytes.size();
  if ((size + format::PaddingTo8(size)) % codec.stride() != 0) return std::nullopt;
  std::vector<FunctionRecord> functions = DecodeRecords(module, module.record_bytes, version);
  if (!module.linked) return IfTheyFill(module.counters, std::move(functions));
  for (size_t i = 0; i < functions.size(); ++i) {
    const auto resolve = [&](uint64_t& pointer, AddressRange section) {
      // On 64-bit Windows, the linker fills in only the low half of a relative pointer.
      if (format::RawHasRelativePointers(version) && pointer <= UINT32_MAX) {
        pointer = static_cast<int64_t>(static_cast<int32_t>(pointer));
      }
      const uint64_t delta = codec.DeltaOf(section.address, module.records.address);
      pointer = section.address + codec.SectionOffset(i, pointer, delta);
    };
    resolve(functions[i].counters_address, module.counters);
    resolve(functions[i].bitmap_address, module.bitmaps);
  }
  const uint64_t counter_size = format::CounterSize(version_word);
  const auto makes_sense = [&](const FunctionRecord& function) {
    const uint64_t used = function.num_counters * counter_size;
    return function.num_counters > format::TimestampCounters(version_word) &&
           module.counters.Holds(function.counters_address, used) &&
           (function.counters_address - module.counters.address) % counter_size == 0 &&
           (function.num_bitmap_bytes == 0 ||
            module.bitmaps.Holds(function.bitmap_address, function.num_bitmap_bytes));
  };
  if (!std::ranges::all_of(functions, makes_sense)) return std::nullopt;
  return functions;
}

// An IR-level build keeps its version word in a constant, which stripping leaves in place but
// without a name. This gives, for each version, the first constant that looks like such a word.
Result<std::map<uint32_t, uint64_t>> UnnamedVersionWords(const ObjectFile& file,
                                                         uint64_t known_flags) {
  std::map<uint32_t, uint64_t> words;
  const auto section = std::ranges::find(file.sections(), true, &Section::constants);
  // Only a front-end build has a coverage mapping.
  if (section == file.sections().end() || file.FindSection(format::kCoverageFilesSection)) {
    return words;
  }
  ASSIGN_OR_RETURN(const std::string constants, file.Read(&*section));
  constexpr uint64_t kUnknownBits =
      UINT32_MAX |
      (format::kKnownFlags & ~(format::kIrLevel | format::kMemProf | format::kOneByteCounters));
  Cursor cursor(constants, file.order());
  for (cursor.Skip(format::PaddingTo8(section->address)); cursor.ok() && cursor.remaining() >= 8;) {
    const uint64_t word = cursor.U64();
    if ((word & ~kUnknownBits) == (format::kIrLevel | known_flags)) words.emplace(word, word);
  }
  return words;
}

// Of the versions under which the records make sense, this picks the one with the most other
// evidence, and then the likeliest.
Result<uint64_t> WorkOutVersionWord(const ObjectFile& file, const Module& module) {
  // One-byte counters start as 0xff, and the others as 0.
  ASSIGN_OR_RETURN(const std::string last_byte,
                   file.ReadAt(module.counters.address + module.counters.size - 1, 1));
  const uint64_t known_flags = last_byte == "\xff" ? format::kOneByteCounters : 0;
  ASSIGN_OR_RETURN(const auto unnamed, UnnamedVersionWords(file, known_flags));
  uint64_t best = 0;
  int best_evidence = -1;
  for (const uint32_t version : format::kRawVersionsLikeliestFirst) {
    const auto constant = unnamed.find(version);
    const uint64_t word = constant != unnamed.end() ? constant->second : known_flags | version;
    const auto functions = FunctionsUnder(module, word);
    if (!functions) continue;
    // Some versions differ only in where a record keeps the size of its bitmap.
    const bool bitmaps_agree = std::ranges::any_of(*functions, &FunctionRecord::num_bitmap_bytes) ==
                               (module.bitmaps.size != 0);
    const int evidence = (bitmaps_agree ? 2 : 0) + (constant != unnamed.end() ? 1 : 0);
    if (evidence <= best_evidence) continue;
    best = word;
    best_evidence = evidence;
    if (bitmaps_agree && unnamed.size() == unnamed.count(version)) break;
  }
  return best;
}

// 0 if the file does not say.
Result<uint64_t> StatedVersionWord(const ObjectFile& file) {
  ASSIGN_OR_RETURN(const Symbol* symbol, file.FindSymbol(format::kRawVersionSymbol));
  if (symbol == nullptr) return 0;
  ASSIGN_OR_RETURN(const std::string word, file.ReadAt(symbol->address, 8));
  return Cursor(word, file.order()).U64();
}

Result<std::optional<Module>> ReadUnlinked(const ObjectFile& file) {
  Module module{.path = file.path(),
                .container = file.path(),
                .linked = false,
                .order = file.order(),
                .pointer_size = file.pointer_size()};
  for (const Section& section : file.sections()) {
    if (section.name == file.NameOf(format::kCountersSection)) module.counters.size += section.size;
  }
  ASSIGN_OR_RETURN(module.record_bytes, JoinSections(file, format::kRecordsSection));
  ASSIGN_OR_RETURN(module.name_bytes, JoinSections(file, format::kNamesSection));
  for (const uint32_t version : format::kRawVersionsLikeliestFirst) {
    if (module.version_word == 0 && FunctionsUnder(module, version)) module.version_word = version;
  }
  return module;
}

}  // namespace

Result<std::optional<Module>> Module::Read(const ObjectFile& file) {
  const Section* counters = file.FindSection(format::kCountersSection);
  if (counters == nullptr) return std::optional<Module>();
  if (!file.linked()) return ReadUnlinked(file);
  const Section* records = file.FindSection(format::kRecordsSection);
  const Section* names = file.FindSection(format::kNamesSection);
  Module module{.path = file.path(),
                .container = file.path(),
                .build_id = std::string(file.build_id()),
                .order = file.order(),
                .pointer_size = file.pointer_size(),
                .counters = RangeOf(counters),
                .bitmaps = RangeOf(file.FindSection(format::kBitmapsSection)),
                .records = RangeOf(records),
                .names = RangeOf(names),
                .value_nodes = RangeOf(file.FindSection(format::kValueNodesSection))};
  ASSIGN_OR_RETURN(module.record_bytes, file.Read(records));
  ASSIGN_OR_RETURN(module.name_bytes, file.Read(names));
  ASSIGN_OR_RETURN(module.vtable_bytes, file.Read(file.FindSection(format::kVtablesSection)));
  ASSIGN_OR_RETURN(module.vtable_name_bytes,
                   file.Read(file.FindSection(format::kVtableNamesSection)));
  ASSIGN_OR_RETURN(module.version_word, StatedVersionWord(file));
  module.version_is_stated = module.version_word != 0;
  if (!module.version_is_stated) {
    ASSIGN_OR_RETURN(module.version_word, WorkOutVersionWord(file, module));
  }
  // In the old versions a record holds addresses, which the loader may have to fill in.
  if (!format::RawHasRelativePointers(module.raw_version())) {
    ASSIGN_OR_RETURN(module.record_bytes, file.ReadRelocated(records));
  }
  if (module.version_word == 0) {
    ASSIGN_OR_RETURN(module.version_word, WorkOutVersionWord(file, module));
  }
  return module;
}

std::optional<std::vector<FunctionRecord>> Module::Functions() const {
  return FunctionsUnder(*this, version_word);
}

std::vector<FunctionRecord> DecodeRecords(const Module& module, Bytes section,
                                          uint32_t raw_version) {
  const format::RawRecordCodec codec(raw_version, module.pointer_size, module.order);
  std::vector<FunctionRecord> functions(codec.CountIn(section.size()));
  for (size_t i = 0; i < functions.size(); ++i) {
    const format::RawRecord record = codec.Decode(section, i);
    functions[i] = {record.name_ref,   record.hash,         record.counter_ptr,
                    record.bitmap_ptr, record.num_counters, record.num_bitmap_bytes,
                    record.num_sites};
  }
  return functions;
}

}  // namespace profvet::program

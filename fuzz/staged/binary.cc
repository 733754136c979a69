#include "fuzz/staged/binary.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/md5.h"
#include "format/event_log.h"
#include "format/sections.h"
#include "fuzz/staged/script.h"

namespace profvet::fuzz::staged {
namespace {

constexpr uint64_t kVersionWord = 0x3a00, kPattern = 0x3b00;

// In the order of Entry.
constexpr const char* kEntryNames[] = {
    "__llvm_profile_write_file",      "__llvm_profile_dump",        "__llvm_profile_set_dumped",
    "__llvm_profile_reset_counters",  "lprofSetProfileDumped",      "__llvm_profile_set_filename",
    "__llvm_profile_set_file_object", "__llvm_profile_write_buffer"};

constexpr char kFunctionLine[] = "%s, hash %d: %d counters at %d, %d bytes at %d, %d sites\n";

Binary NewBinary(Random& random) {
  using enum Binary::Kind;
  Binary binary{.prefix = "f"};
  binary.kind = random.OneIn(8) ? random.Pick({kBadlyCorrelated, kOwnRuntime, kOtherProcessor})
                                : random.Pick({kPlain, kPlain, kPlain, kStripped, kCorrelated});
  if (!binary.correlated()) binary.version = random.Between(7, 11);
  if (binary.version >= 9 && random.OneIn(4)) binary.flags |= format::kOneByteCounters;
  if (binary.version >= 9 && binary.kind != kStripped && random.OneIn(5)) {
    binary.flags |= format::kTemporal;
  }
  if (random.OneIn(2)) binary.flags |= format::kIrLevel;
  if (random.OneIn(2)) binary.build_id = random.String(8);
  if (random.OneIn(2)) binary.pattern = PickPattern(random);
  binary.functions.resize(random.Between(1, 4));
  for (Binary::Function& function : binary.functions) {
    function.counters = random.Between(1, 2);
    if (binary.version >= 9 && random.OneIn(4)) function.bitmap_bytes = random.Between(1, 2);
  }
  binary.functions.back().sites = random.OneIn(5);
  binary.code_address = random.Pick({kElfCodeAddress, kFirstOffset, 0x1000 + kFirstOffset});
  binary.value_nodes = random.Below(4);
  binary.flaw = random.Pick({Binary::kNoCounter, Binary::kCounterTooMany, Binary::kByteTooMany});
  return binary;
}

}  // namespace

std::string PickPattern(Random& random) {
  return random.Pick<std::string>({"x.profraw", "y.raw", "%2m.raw", "%py.raw%c", "a/%9m%p",
                                   "[y].raw", "../a/y.raw", "y.r%", "*"});
}

std::vector<Binary> Binary::Family(Random& random) {
  std::vector<Binary> family = {NewBinary(random)};
  while (family.size() < 3) {
    Binary next = random.OneIn(3) ? NewBinary(random) : family.back();
    if (random.OneIn(2)) next.prefix = random.Pick<std::string>({"g", "longer"});
    if (!next.build_id.empty()) next.build_id = random.String(8);
    family.push_back(next);
  }
  return family;
}

uint64_t Binary::AddressOf(Entry entry) const {
  // Every other one is entered at its last instruction, which is not aligned.
  return code_address + entry * kFunctionSize + (entry % 2 != 0 ? 2 : 0);
}

uint64_t Binary::NumCounters() const {
  uint64_t count = 0;
  for (const Function& it : functions) count += format::TimestampCounters(flags) + it.counters;
  return count;
}

uint64_t Binary::NumBitmapBytes() const {
  uint64_t count = 0;
  for (const Function& function : functions) count += function.bitmap_bytes;
  return count;
}

std::string Binary::NameOf(size_t function) const { return absl::StrCat(prefix, function); }

std::string Binary::AllRecords(uint64_t bias) const {
  const format::RawRecordCodec codec(version, 8, std::endian::little);
  std::string bytes(functions.size() * codec.stride(), '\0');
  uint64_t counters = kCounters, bitmap = kBitmaps;
  for (size_t i = 0; i < functions.size(); ++i) {
    const uint64_t origin = correlated()       ? 0
                            : codec.relative() ? kRecords + i * codec.stride()
                                               : -bias;
    format::RawRecord record{
        .name_ref = Md5Hash(NameOf(i)),
        .hash = i + 1,
        .counter_ptr = counters - origin,
        .bitmap_ptr = bitmap - origin,
        .num_counters = format::TimestampCounters(flags) + functions[i].counters,
        .num_bitmap_bytes = functions[i].bitmap_bytes,
        .num_sites = {functions[i].sites}};
    counters += record.num_counters * format::CounterSize(flags);
    bitmap += record.num_bitmap_bytes;
    if (kind == kBadlyCorrelated && i + 1 == functions.size()) {
      if (flaw == kNoCounter) record.num_counters = format::TimestampCounters(flags);
      if (flaw == kCounterTooMany) ++record.num_counters;
      if (flaw == kByteTooMany) ++record.num_bitmap_bytes;
    }
    codec.Encode(record, &bytes[i * codec.stride()]);
  }
  return bytes;
}

std::string Binary::AllNames() const {
  std::string names;
  for (size_t i = 0; i < functions.size(); ++i) names += (i != 0 ? "\x01" : "") + NameOf(i);
  return std::string{static_cast<char>(names.size()), '\0'} + names;
}

std::string Binary::Records(uint64_t bias) const { return correlated() ? "" : AllRecords(bias); }
std::string Binary::Names() const { return correlated() ? "" : AllNames(); }

std::string Binary::CounterBytes(const Values& values) const {
  std::string bytes;
  for (const uint64_t value : values) {
    bytes += one_byte() ? std::string(1, value != 0 ? '\0' : '\xff') : Words({value});
  }
  return bytes;
}

std::string Binary::Elf() const {
  ElfImage image;
  if (kind == kOtherProcessor) image.machine = EM_AARCH64;
  image.Add({".text", EmptyFunctions(std::size(kEntryNames)), code_address, SHF_EXECINSTR});
  const auto add = [&](const format::SectionNames& name, const std::string& bytes, uint64_t at) {
    if (!bytes.empty()) image.Add({name.common, bytes, at});
  };
  add(format::kCountersSection, CounterBytes(Values(NumCounters())), kCounters);
  add(format::kBitmapsSection, std::string(NumBitmapBytes(), '\0'), kBitmaps);
  add(format::kValueNodesSection, std::string(24 * value_nodes, '\0'), kValueNodes);
  add(format::kRecordsSection, Records(0), kRecords);
  add(format::kNamesSection, Names(), kNames);
  if (correlated()) add(format::kCorrelatedRecordsSection, AllRecords(0), 0);
  if (correlated()) add(format::kCorrelatedNamesSection, AllNames(), 0);
  if (kind == kOwnRuntime) image.Add({format::kOwnRuntimeSection, "1"});
  const uint16_t data = image.Add({".data", Words({flags | version}), kVersionWord});
  std::vector<ElfSymbol> symbols = {{format::kRawVersionSymbol, data, kVersionWord, 8, STT_OBJECT}};
  if (!pattern.empty())
    symbols.push_back({"__llvm_profile_filename", data, kPattern, 1, STT_OBJECT});
  for (size_t i = 0; i < std::size(kEntryNames) && kind != kStripped; ++i) {
    symbols.push_back({kEntryNames[i], 1, AddressOf(static_cast<Entry>(i))});
  }
  image.AddSymbols(symbols);
  if (!build_id.empty()) image.AddBuildId(build_id);
  return WithFixedLayout(image);
}

std::string Binary::Loaded(uint64_t bias) const {
  std::string page = CounterBytes(Values(NumCounters()));
  page.resize(kRecords - kCounters);
  page += Records(bias);
  page.resize(kPattern - kCounters);
  return page + pattern;
}

RawProfile Binary::Profile(const Values& values, uint64_t bias, bool with_sites) const {
  const std::string counters = CounterBytes(values);
  format::RawHeader header{.magic = format::kRawMagic64,
                           .version = flags | version,
                           .binary_ids_size = build_id.empty() ? 0U : 16U,
                           .num_counters = values.size(),
                           .padding_after_counters = format::PaddingTo8(counters.size()),
                           .num_bitmap_bytes = NumBitmapBytes(),
                           .padding_after_bitmap = format::PaddingTo8(NumBitmapBytes()),
                           .names_size = Names().size(),
                           .last_value_kind = format::RawValueKinds(version) - 1};
  if (!correlated()) {
    const uint64_t origin = format::RawHasRelativePointers(version) ? kRecords : -bias;
    header.num_records = functions.size();
    header.counters_delta = kCounters - origin;
    header.bitmap_delta = kBitmaps - origin;
    header.names_delta = bias + kNames;
  }
  ByteWriter out;
  for (const format::RawHeaderField& field : format::kRawHeaderFields) {
    if (field.IsIn(version)) out.U64(header.*field.member);
  }
  if (!build_id.empty()) out.Append(Words({8}) + build_id);
  out.Append(Records(bias));
  RawProfile profile{.counters_offset = out.size()};
  out.Append(counters);
  out.Zeros(header.padding_after_counters + NumBitmapBytes() + header.padding_after_bitmap);
  out.Append(Names());
  profile.names_end = out.size();
  out.PadTo8();
  // The block's size and number of kinds; the kind and its number of sites; no values.
  if (has_sites() && with_sites) PutWords(out, 4, {24, 1, format::kCallTarget, 1, 0, 0});
  profile.bytes = out.Take();
  return profile;
}

audit::Counts Binary::Shown(const Values& values) const {
  audit::Counts counts;
  // Without the records, nobody can tell where the timestamps are.
  const uint64_t hidden = kind == kBadlyCorrelated ? 0 : format::TimestampCounters(flags);
  uint64_t index = 0;
  for (const Function& function : functions) {
    for (uint64_t i = 0; i < format::TimestampCounters(flags) + function.counters; ++i, ++index) {
      if (i >= hidden && values[index] != 0) counts.push_back({index, values[index]});
    }
  }
  return counts;
}

std::string Binary::Description() const {
  std::string text;
  uint64_t first = 0, bitmap = 0;
  for (size_t i = 0; i < functions.size() && kind != kBadlyCorrelated; ++i) {
    const Function& it = functions[i];
    first += format::TimestampCounters(flags);
    absl::StrAppendFormat(&text, kFunctionLine, NameOf(i), i + 1, it.counters, first,
                          it.bitmap_bytes, it.bitmap_bytes != 0 ? bitmap : 0,
                          correlated() ? 0 : it.sites);
    first += it.counters;
    bitmap += it.bitmap_bytes;
  }
  return text;
}

std::string DescribeFunctions(const audit::CounterMap* map) {
  if (map == nullptr) return "unknown\n";
  std::string text;
  for (const audit::Function& it : map->functions) {
    absl::StrAppendFormat(&text, kFunctionLine, map->NameOf(it).text(), it.hash, it.counters,
                          it.first, it.bitmap_bytes, it.bitmap_bytes != 0 ? it.bitmap_offset : 0,
                          it.sites[format::kCallTarget]);
  }
  return text;
}

}  // namespace profvet::fuzz::staged

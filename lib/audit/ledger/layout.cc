#include "audit/ledger/layout.h"

#include <algorithm>
#include <optional>

#include "absl/strings/escaping.h"
#include "base/cursor.h"
#include "instr/check/raw_names.h"
#include "instr/io/sections.h"

namespace profvet::audit {
namespace {

struct LinkedSections {
  program::Section counters;
  program::Section records;
  program::Section bitmaps;
  Bytes record_bytes;
};

// Nothing unless every record makes sense under this version and these flags.
std::optional<std::vector<Function>> ReadFunctions(const LinkedSections& linked, uint32_t version,
                                                   uint64_t flags) {
  const format::RawRecordFields fields = format::RecordFieldsOf(version, 8);
  const uint64_t unit = (flags & format::kOneByteCounters) != 0 ? 1 : 8;
  const uint64_t timestamp = (flags & format::kTemporal) != 0 ? 8 / unit : 0;
  if (linked.record_bytes.size() % fields.stride != 0) return std::nullopt;
  std::vector<Function> functions;
  functions.reserve(linked.record_bytes.size() / fields.stride);
  uint64_t bitmap_bytes = 0;
  for (Cursor cursor(linked.record_bytes); !cursor.AtEnd();) {
    const uint64_t base =
        format::RawHasRelativePointers(version) ? linked.records.address + cursor.offset() : 0;
    const char* record = cursor.Take(fields.stride).data();
    Function function{.name_ref = Load<uint64_t>(record), .hash = Load<uint64_t>(record + 8)};
    const uint64_t at =
        base + Load<uint64_t>(record + fields.counter_ptr) - linked.counters.address;
    const uint64_t count = Load<uint32_t>(record + fields.num_counters);
    if (count <= timestamp || at > linked.counters.size || at % unit != 0 ||
        count * unit > linked.counters.size - at) {
      return std::nullopt;
    }
    function.first = at / unit + timestamp;
    function.counters = count - timestamp;
    for (uint32_t kind = 0; kind < format::RawValueKinds(version); ++kind) {
      function.sites[kind] = Load<uint16_t>(record + fields.num_value_sites + 2 * kind);
    }
    if (fields.num_bitmap_bytes != 0) {
      function.bitmap_bytes = Load<uint32_t>(record + fields.num_bitmap_bytes);
    }
    if (function.bitmap_bytes != 0) {
      function.bitmap_offset =
          base + Load<uint64_t>(record + fields.bitmap_ptr) - linked.bitmaps.address;
      if (function.bitmap_offset > linked.bitmaps.size ||
          function.bitmap_bytes > linked.bitmaps.size - function.bitmap_offset) {
        return std::nullopt;
      }
      bitmap_bytes += function.bitmap_bytes;
    }
    functions.push_back(function);
  }
  // Versions 9 and 10 differ only in where a record keeps this size.
  if ((bitmap_bytes == 0) != (linked.bitmaps.size == 0) && version == 10) return std::nullopt;
  if (!std::ranges::is_sorted(functions, {}, &Function::first)) {
    std::ranges::stable_sort(functions, {}, &Function::first);
  }
  return functions;
}

// The compiler stores the flags in a constant, which stripping leaves in place but nameless.
Result<uint64_t> FindUnnamedFlags(const program::ElfFile& file, uint32_t version) {
  ASSIGN_OR_RETURN(const Bytes counters, file.Read("__llvm_prf_cnts"));
  const bool one_byte = !counters.empty() && counters.back() == '\xff';
  const uint64_t evident = one_byte ? format::kOneByteCounters : 0;
  if (file.FindSection("__llvm_covmap") != nullptr) return evident;
  ASSIGN_OR_RETURN(const Bytes constants, file.Read(".rodata"));
  const program::Section* section = file.FindSection(".rodata");
  Cursor cursor(constants);
  if (section != nullptr) cursor.Skip(format::PaddingTo8(section->address));
  constexpr uint64_t kVarying =
      format::kKnownFlags & ~format::kIrLevel & ~format::kMemProf & ~format::kOneByteCounters;
  while (cursor.remaining() >= 8) {
    const uint64_t word = cursor.U64();
    if ((word & ~kVarying) == (format::kIrLevel | evident | version)) return word - version;
  }
  return evident;
}

}  // namespace

Result<std::shared_ptr<Layout>> Layout::Read(const program::ElfFile& file, uint64_t version_word) {
  const auto section = [&](absl::string_view name) {
    const program::Section* found = file.FindSection(name);
    return found != nullptr ? *found : program::Section();
  };
  LinkedSections linked{section("__llvm_prf_cnts"), section("__llvm_prf_data"),
                        section("__llvm_prf_bits")};
  if (linked.counters.size == 0 || !linked.counters.loaded) return std::shared_ptr<Layout>();
  ASSIGN_OR_RETURN(linked.record_bytes, file.Read("__llvm_prf_data"));
  ASSIGN_OR_RETURN(const Bytes names, file.Read("__llvm_prf_names"));

  auto layout = std::make_shared<Layout>();
  layout->build_id = absl::BytesToHexString(file.BuildId());
  layout->encoded_names_ = std::string(names);
  for (const check::NameChunk& chunk : check::SplitNameChunks(names)) {
    layout->unread_name_chunks_.push_back(chunk.extent);
  }
  std::ranges::reverse(layout->unread_name_chunks_);
  layout->flags = version_word & format::kKnownFlags;
  const auto stated = static_cast<uint32_t>(version_word);
  // Without a stated version, the first under which the records make sense wins.
  for (const uint32_t version : format::kRawVersionsLikeliestFirst) {
    if (stated != 0 && version != stated) continue;
    if (stated == 0) {
      ASSIGN_OR_RETURN(layout->flags, FindUnnamedFlags(file, version));
    }
    if (auto functions = ReadFunctions(linked, version, layout->flags)) {
      layout->raw_version = version;
      layout->functions = *std::move(functions);
      break;
    }
  }
  layout->has_value_sites = std::ranges::any_of(
      layout->functions, [](const Function& it) { return it.sites != instr::SiteCounts{}; });
  layout->counters = linked.counters.size / layout->counter_size();
  return layout;
}

Counts Layout::CountsOf(Bytes section) const {
  return WithoutTimestamps(counter_size() == 1 ? CountsOfCoverageBytes(section)
                                               : CountsOfWords(section));
}

Counts Layout::WithoutTimestamps(Counts counts) const {
  if ((flags & format::kTemporal) != 0 && !functions.empty()) {
    std::erase_if(counts, [&](const Count& count) { return FunctionAt(count.index) == nullptr; });
  }
  return counts;
}

const Function* Layout::FunctionAt(uint64_t index) const {
  const auto next = std::ranges::upper_bound(functions, index, {}, &Function::first);
  if (next == functions.begin()) return nullptr;
  const Function& function = *(next - 1);
  return index - function.first < function.counters ? &function : nullptr;
}

bool Layout::CountsCalls(const Function& function) const {
  return (flags & format::kIrLevel) == 0 || (flags & format::kEntryFirst) != 0 ||
         function.counters == 1;
}

instr::Name Layout::NameOf(const Function& function) const {
  // Hashing every name of a large program can take longer than its run, and a finding needs one.
  while (!names_.contains(function.name_ref) && !unread_name_chunks_.empty()) {
    const Extent chunk = unread_name_chunks_.back();
    unread_name_chunks_.pop_back();
    Cursor cursor(Bytes(encoded_names_).substr(chunk.offset, chunk.size));
    for (instr::Name& name : instr::ReadNames(cursor)) names_.emplace(name.ref(), std::move(name));
  }
  return names_[function.name_ref];
}

std::vector<const Function*> Layout::Find(const std::vector<FunctionQuery>& queries) const {
  std::vector<const Function*> found;
  for (const Function& function : functions) {
    const auto matches = [&](const FunctionQuery& query) {
      return query.MatchesHash(function.hash) || query.MatchesName(NameOf(function).text());
    };
    if (std::ranges::any_of(queries, matches)) found.push_back(&function);
  }
  return found;
}

}  // namespace profvet::audit

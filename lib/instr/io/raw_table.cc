#include "instr/io/raw_table.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/prefetch.h"
#include "base/rules.h"
#include "instr/io/rules.h"
#include "instr/io/sections.h"

namespace profvet::instr {
namespace {

// Records may share counters, as the copies of a weak function do. Without a bound, a small file
// whose records all claim the whole section would decode to its size squared.
constexpr uint64_t kMostSharing = 16;
constexpr uint64_t kSharingAlwaysAllowed = 1 << 20;

// The names of a large program outgrow the cache, so lookups are announced this far ahead.
constexpr size_t kLookAhead = 12;

Status ReadSideSections(const RawSegment& segment, RawTable& table) {
  Cursor ids = segment.CursorOver(segment.sections().binary_ids);
  table.binary_ids = ReadRawBinaryIds(ids, segment.version());
  RETURN_IF_ERROR(ids.status());
  Cursor vtable_names = segment.CursorOver(segment.sections().vtable_names);
  table.vtable_names = ReadNames(vtable_names);
  return vtable_names.status();
}

}  // namespace

Result<RawFunction> LocateFunction(const RawSegment& segment, const RawRecord& record) {
  ASSIGN_OR_RETURN(const Extent counters, segment.CountersOf(record));
  ASSIGN_OR_RETURN(const Extent bitmap, segment.BitmapOf(record));
  ASSIGN_OR_RETURN(const Extent uniform, segment.UniformCountersOf(record));
  const RawSections& sections = segment.sections();
  return RawFunction{.hash = record.hash,
                     .counters_offset = counters.offset - sections.counters.offset +
                                        segment.timestamp_counters() * segment.counter_size(),
                     .bitmap_offset = bitmap.offset - sections.bitmaps.offset,
                     .uniform_offset = uniform.offset - sections.uniform_counters.offset,
                     .num_counters = record.num_counters - segment.timestamp_counters(),
                     .num_bitmap_bytes = record.num_bitmap_bytes,
                     .num_sites = record.num_sites,
                     .has_uniform_counters = uniform.size != 0};
}

uint32_t FindCounterSkew(const RawSegment& segment, absl::Span<const RawFunction> functions) {
  std::array<size_t, 8> votes{};
  for (const RawFunction& function : functions) {
    if (function.num_counters > 0) ++votes[function.counters_offset % segment.counter_size()];
  }
  return std::ranges::max_element(votes) - votes.begin();
}

Result<RawTable> ResolveRawTable(const RawSegment& segment, unsigned threads) {
  RETURN_IF_ERROR(segment.CheckComplete());
  const RawSections& sections = segment.sections();
  if (segment.IsCorrelated()) {
    return Finding(
        kNeedsCorrelation,
        absl::StrCat(segment.header().num_counters, " counters, but no function records"),
        sections.header.offset);
  }
  RawTable table;
  RETURN_IF_ERROR(ReadSideSections(segment, table));
  Cursor names_section = segment.CursorOver(sections.names);
  const std::vector<Name> names = ReadNames(names_section, threads);
  RETURN_IF_ERROR(names_section.status());
  absl::flat_hash_map<uint64_t, const Name*> name_of(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    if (i + kLookAhead < names.size()) Prefetch(name_of, names[i + kLookAhead].ref());
    name_of.emplace(names[i].ref(), &names[i]);
  }

  const uint64_t most_claimed =
      kSharingAlwaysAllowed + kMostSharing * (sections.names.offset - sections.records.offset);
  uint64_t claimed = 0;
  table.functions.reserve(segment.header().num_records);
  for (uint64_t i = 0; i < segment.header().num_records; ++i) {
    const RawRecord record = segment.RecordAt(i);
    const uint64_t ahead =
        segment.RecordOffset(record.index) + kLookAhead * segment.record_fields().stride;
    if (ahead < sections.records.end()) {
      Prefetch(name_of, Load<uint64_t>(&segment.file()[ahead], segment.order()));
    }
    const auto name = name_of.find(record.name_ref);
    Result<RawFunction> function = LocateFunction(segment, record);
    if (!function.ok()) {
      Finding finding = function.finding();
      if (name != name_of.end()) finding.function = std::string(name->second->text());
      return finding;
    }
    claimed += uint64_t{record.num_counters} * segment.counter_size() + record.num_bitmap_bytes;
    if (claimed > most_claimed) {
      return Finding(kLimitExceeded,
                     absl::StrCat("the records claim the same counters more than ", kMostSharing,
                                  " times over"),
                     segment.RecordOffset(record.index));
    }
    if (name != name_of.end()) {
      function->name = *name->second;
    } else {
      ++table.unnamed;
    }
    if (record.HasValueBlock()) table.with_values.push_back(i);
    table.functions.push_back(*std::move(function));
  }
  table.counter_skew = FindCounterSkew(segment, table.functions);
  return table;
}

}  // namespace profvet::instr

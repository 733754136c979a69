#include "instr/io/raw_table.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/prefetch.h"
#include "base/rules.h"
#include "instr/io/flat_records.h"
#include "instr/io/rules.h"
#include "instr/io/sections.h"
#include "os/parallel.h"

namespace profvet::instr {
namespace {

// Records may share counters, as the copies of a weak function do. Without a bound, a small file
// whose records all claim the whole section would decode to its size squared.
constexpr uint64_t kMostSharing = 16;
constexpr uint64_t kSharingAlwaysAllowed = 1 << 20;

// Records mostly come in the order of their names, so the next name is tried before an index.
class NameFinder {
 public:
  explicit NameFinder(const NameList& names) : names_(names) {}

  // Empty if there is none.
  Name Find(uint64_t ref) {
    if (next_ < names_.refs.size() && names_.refs[next_] == ref) return names_.At(next_++);
    if (index_.empty()) BuildIndex();
    const auto found = index_.find(ref);
    if (found == index_.end()) return {};
    next_ = found->second;
    return names_.At(next_++);
  }

 private:
  void BuildIndex() {
    // The names of a large program outgrow the cache, so their places are announced ahead.
    constexpr size_t kLookAhead = 12;
    const std::vector<uint64_t>& refs = names_.refs;
    index_.reserve(refs.size());
    for (size_t i = 0; i < refs.size(); ++i) {
      if (i + kLookAhead < refs.size()) Prefetch(index_, refs[i + kLookAhead]);
      index_.emplace(refs[i], i);
    }
  }

  const NameList& names_;
  size_t next_ = 0;
  absl::flat_hash_map<uint64_t, size_t> index_;
};

// Stops before the first bad record. Each function's name has its ref, but no text yet.
Status LocateFunctions(const RawSegment& segment, RawTable& table) {
  const RawSections& sections = segment.sections();
  const uint64_t most_claimed =
      kSharingAlwaysAllowed + kMostSharing * (sections.names.offset - sections.records.offset);
  uint64_t claimed = 0;
  table.functions.reserve(segment.header().num_records);
  for (uint64_t i = 0; i < segment.header().num_records; ++i) {
    const RawRecord record = segment.RecordAt(i);
    ASSIGN_OR_RETURN(RawFunction function, LocateFunction(segment, record));
    claimed += uint64_t{record.num_counters} * segment.counter_size() + record.num_bitmap_bytes;
    if (claimed > most_claimed) {
      return Finding(kLimitExceeded,
                     absl::StrCat("the records claim the same counters more than ", kMostSharing,
                                  " times over"),
                     segment.RecordOffset(record.index));
    }
    if (record.HasValueBlock()) table.with_values.push_back(i);
    function.name = Name::Borrow({}, record.name_ref);
    table.functions.push_back(std::move(function));
  }
  table.counter_skew = FindCounterSkew(segment, table.functions);
  return {};
}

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
  NameList names;
  Status located;
  ParallelFor(2, ThreadsFor(segment.header().num_records, threads), [&](size_t job, unsigned) {
    if (job == 0) {
      names = ReadNameList(names_section, segment.header().num_records, threads);
    } else {
      located = LocateFunctions(segment, table);
    }
  });
  RETURN_IF_ERROR(names_section.status());
  NameFinder finder(names);
  if (!located.ok()) {
    Finding finding = located.finding();
    if (finding.rule == &kLimitExceeded) return finding;
    const uint64_t ref = segment.RecordAt(table.functions.size()).name_ref;
    finding.function = std::string(finder.Find(ref).text());
    return finding;
  }
  for (RawFunction& function : table.functions) {
    function.name = finder.Find(function.name.ref());
    table.unnamed += function.name.text().empty();
  }
  return table;
}

}  // namespace profvet::instr

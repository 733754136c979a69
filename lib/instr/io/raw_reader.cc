#include "instr/io/raw_reader.h"

#include <algorithm>

namespace profvet::instr {

std::vector<uint64_t> DecodeCounters(const RawSegment& segment, Bytes stored) {
  std::vector<uint64_t> counts(stored.size() / segment.counter_size());
  for (size_t i = 0; i < counts.size(); ++i) {
    // A one-byte counter starts at 0xff and is cleared when it is reached.
    counts[i] = segment.counter_size() == 8 ? Load<uint64_t>(&stored[8 * i], segment.order())
                                            : stored[i] == 0;
  }
  return counts;
}

uint64_t TimestampOf(const RawSegment& segment, const RawFunction& function) {
  if (segment.timestamp_counters() == 0) return 0;
  const uint64_t counters = segment.sections().counters.offset + function.counters_offset;
  const uint64_t timestamp = segment.CursorOver({counters - 8, 8}).U64();
  return timestamp == UINT64_MAX ? 0 : timestamp;
}

Record DecodeRecord(const RawSegment& segment, const RawFunction& function) {
  const RawSections& sections = segment.sections();
  const Extent counters{sections.counters.offset + function.counters_offset,
                        uint64_t{function.num_counters} * segment.counter_size()};
  Record record{.name = function.name,
                .hash = function.hash,
                .counters = DecodeCounters(segment, segment.BytesOf(counters))};
  const Bytes bitmap = segment.BytesOf(
      {sections.bitmaps.offset + function.bitmap_offset, function.num_bitmap_bytes});
  record.bitmap.assign(bitmap.begin(), bitmap.end());
  if (function.has_uniform_counters) {
    Cursor uniform = segment.CursorOver(sections.uniform_counters);
    uniform.Skip(function.uniform_offset);
    record.uniform_counters.resize(function.num_counters);
    for (uint64_t& counter : record.uniform_counters) counter = uniform.U64();
  }
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    record.sites[kind].resize(function.num_sites[kind]);
  }
  return record;
}

void AppendSegment(const RawSegment& segment, const RawTable& table, const RawValues& values,
                   Profile& profile) {
  const size_t first = profile.records.size();
  if (first == 0) profile.records.reserve(table.functions.size());
  auto resized = values.resized.begin();
  for (size_t i = 0; i < table.functions.size(); ++i) {
    RawFunction function = table.functions[i];
    // Where the record and its block disagree, LLVM believes the block.
    if (resized != values.resized.end() && resized->first == i) {
      function.num_sites = resized++->second;
    }
    profile.records.push_back(DecodeRecord(segment, function));
  }
  for (const RawValue& value : values.values) {
    profile.records[first + value.function].sites[value.kind][value.site].push_back(value.entry);
  }
  std::ranges::copy(table.binary_ids, std::back_inserter(profile.binary_ids));
  std::ranges::copy(table.vtable_names, std::back_inserter(profile.vtable_names));
}

void CollectFirstCalls(const RawSegment& segment, const RawTable& table, FirstCalls& calls) {
  if (segment.timestamp_counters() == 0) return;
  for (size_t i = 0; i < table.functions.size(); ++i) {
    if (const uint64_t timestamp = TimestampOf(segment, table.functions[i])) {
      calls.emplace_back(timestamp, segment.RecordAt(i).name_ref);
    }
  }
}

void AppendTrace(FirstCalls calls, Profile& profile) {
  if (calls.empty() || (profile.flags & format::kTemporal) == 0) return;
  std::ranges::sort(calls);
  Trace& trace = profile.traces.emplace_back();
  for (const auto& [timestamp, name_ref] : calls) trace.name_refs.push_back(name_ref);
  ++profile.trace_stream_size;
}

Profile EmptyProfileLike(const RawSegment& segment) {
  return {.flags = segment.flags() & ~(format::kDebugInfoCorrelated | format::kMemProf),
          .origin = {Encoding::kRaw, segment.version()}};
}

Result<Profile> ReadRaw(Bytes file) {
  ASSIGN_OR_RETURN(std::optional<RawSegment> segment, RawSegment::Open(file));
  Profile profile = EmptyProfileLike(*segment);
  FirstCalls calls;
  while (segment) {
    ASSIGN_OR_RETURN(const RawTable table, ResolveRawTable(*segment));
    RawValues values;
    RETURN_IF_ERROR(ReadRawValues(*segment, table, values));
    AppendSegment(*segment, table, values, profile);
    CollectFirstCalls(*segment, table, calls);
    ASSIGN_OR_RETURN(segment, segment->Next(values.end));
  }
  AppendTrace(std::move(calls), profile);
  return profile;
}

}  // namespace profvet::instr

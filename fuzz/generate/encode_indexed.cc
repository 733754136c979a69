#include <map>

#include "format/indexed.h"
#include "fuzz/generate/encode.h"

namespace profvet::fuzz {
namespace {

// Readers take the summary on trust, so only its shape matters here.
void EncodeSummary(Random& choices, ByteWriter& out) {
  const uint64_t fields = choices.OneIn(4) ? 8 : 6;
  const uint64_t cutoffs = choices.Below(3);
  out.U64(fields);
  out.U64(cutoffs);
  for (uint64_t i = 0; i < fields + 3 * cutoffs; ++i) out.U64(i + 1);
}

void EncodeByteList(const std::vector<uint8_t>& bytes, bool packed, ByteWriter& out) {
  out.U64(bytes.size());
  for (const uint8_t byte : bytes) packed ? out.U8(byte) : out.U64(byte);
  if (packed) out.Zeros(-bytes.size() % 8);
}

using Item = std::vector<const instr::Record*>;

void EncodeItem(const Item& item, uint32_t version, Random& choices, ByteWriter& out) {
  ByteWriter data;
  for (const instr::Record* record : item) {
    data.U64(record->hash);
    if (version >= format::kIndexedCounterCount) data.U64(record->counters.size());
    for (const uint64_t count : record->counters) data.U64(count);
    if (version >= format::kIndexedBitmaps) {
      EncodeByteList(record->bitmap, version >= format::kIndexedPackedBitmaps, data);
    }
    if (version >= format::kIndexedUniformity) EncodeByteList(record->uniformity, true, data);
    if (version >= format::kIndexedValueData) EncodeValueBlock(*record, choices, data);
  }
  out.U64(item[0]->name.ref());
  out.U64(item[0]->name.text().size());
  out.U64(data.size());
  out.Append(item[0]->name.text());
  out.Append(data.bytes());
}

// Any power of two will do for the number of buckets, and they may lie in any order.
uint64_t EncodeTable(const instr::Profile& profile, uint32_t version, Random& choices,
                     ByteWriter& out) {
  std::map<instr::Name, Item> items;
  for (const instr::Record& record : profile.records) items[record.name].push_back(&record);
  std::vector<uint64_t> offsets(size_t{1} << choices.Below(5));
  std::vector<std::vector<Item>> buckets(offsets.size());
  for (const auto& [name, item] : items) buckets[name.ref() % offsets.size()].push_back(item);
  choices.Shuffle(buckets);
  for (std::vector<Item>& bucket : buckets) {
    if (bucket.empty()) continue;
    offsets[bucket[0][0]->name.ref() % offsets.size()] = out.size();
    out.U16(bucket.size());
    choices.Shuffle(bucket);
    for (const Item& item : bucket) EncodeItem(item, version, choices, out);
  }
  out.PadTo8();
  out.Zeros(choices.OneIn(6) ? 8 : 0);
  const uint64_t directory = out.size();
  out.U64(offsets.size());
  out.U64(items.size());
  for (const uint64_t offset : offsets) out.U64(offset);
  return directory;
}

std::string WithSize(Bytes section) {
  ByteWriter out;
  out.U64(section.size());
  out.Append(section);
  out.PadTo8();
  return out.Take();
}

std::string EncodeTraces(const instr::Profile& profile) {
  ByteWriter out;
  out.U64(profile.traces.size());
  out.U64(profile.trace_stream_size);
  for (const instr::Trace& trace : profile.traces) {
    out.U64(trace.weight);
    out.U64(trace.name_refs.size());
    for (const uint64_t ref : trace.name_refs) out.U64(ref);
  }
  return out.Take();
}

}  // namespace

std::string EncodeIndexed(const instr::Profile& profile, uint32_t version, Random& choices) {
  format::IndexedHeader header{.magic = format::kIndexedMagic, .version = version | profile.flags};
  ByteWriter out;
  for (const auto& field : format::kIndexedHeaderFields) {
    if (field.since <= version) out.U64(0);
  }
  if (version >= format::kIndexedSummary) {
    EncodeSummary(choices, out);
    if ((profile.flags & format::kContextSensitive) != 0) EncodeSummary(choices, out);
  }
  header.directory_offset = EncodeTable(profile, version, choices, out);

  std::vector<std::pair<uint64_t*, std::string>> sections;
  if (version >= format::kIndexedBinaryIds) {
    ByteWriter ids;
    EncodeIds(profile.binary_ids, ids);
    sections.emplace_back(&header.binary_ids_offset, WithSize(ids.bytes()));
  }
  if (version >= format::kIndexedVtables) {
    sections.emplace_back(&header.vtable_names_offset,
                          WithSize(EncodeNameChunks(profile.vtable_names, choices)));
  }
  if ((profile.flags & format::kTemporal) != 0) {
    sections.emplace_back(&header.traces_offset, EncodeTraces(profile));
  }
  choices.Shuffle(sections);
  for (const auto& [offset, bytes] : sections) {
    *offset = out.size();
    out.Append(bytes);
  }
  for (size_t at = 0; const auto& field : format::kIndexedHeaderFields) {
    if (field.since <= version) out.Patch(8 * at++, header.*field.member);
  }
  return out.Take();
}

}  // namespace profvet::fuzz

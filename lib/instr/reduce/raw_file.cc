#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "instr/io/raw_header.h"
#include "instr/io/raw_segment.h"
#include "instr/io/sections.h"
#include "instr/reduce/instr_profile.h"

namespace profvet::reduce {
namespace {

using format::RawHeader;
using format::RawRecordFields;
using instr::RawRecord;
using instr::RawSegment;

// The three sections that records point into.
struct Pointee {
  uint32_t RawRecordFields::* field;
  uint64_t RawRecord::* pointer;
  uint64_t RawHeader::* delta;
  Result<Extent> (RawSegment::*locate)(const RawRecord&) const;
};

constexpr Pointee kPointees[] = {
    {&RawRecordFields::counter_ptr, &RawRecord::counter_ptr, &RawHeader::counters_delta,
     &RawSegment::CountersOf},
    {&RawRecordFields::bitmap_ptr, &RawRecord::bitmap_ptr, &RawHeader::bitmap_delta,
     &RawSegment::BitmapOf},
    {&RawRecordFields::uniform_ptr, &RawRecord::uniform_ptr, &RawHeader::uniform_delta,
     &RawSegment::UniformCountersOf},
};

struct FunctionParts {
  RawRecord record;
  instr::Name name;
  Bytes values;
};

struct SegmentParts {
  RawSegment segment;
  std::vector<FunctionParts> functions;
  // Set if the names cannot be decoded; they then stay as they are.
  std::optional<Bytes> damaged_names;
  uint64_t end = 0;
};

SegmentParts TakeApart(const RawSegment& segment) {
  const instr::RawSections& sections = segment.sections();
  SegmentParts parts{segment};
  Cursor names_section = segment.CursorOver(sections.names);
  absl::flat_hash_map<uint64_t, instr::Name> names;
  for (const instr::Name& name : instr::ReadNames(names_section)) names.emplace(name.ref(), name);
  if (!names_section.ok()) parts.damaged_names = segment.BytesOf(sections.names);

  // A damaged block takes the rest of the file with it.
  Cursor values(segment.file(), segment.order());
  values.Seek(parts.end = sections.values_offset);
  for (uint64_t i = 0; i < segment.header().num_records; ++i) {
    const RawRecord record = segment.RecordAt(i);
    const uint64_t start = parts.end;
    if (record.HasValueBlock()) {
      instr::ReadValueBlock(values);
      parts.end = values.ok() ? values.offset() : segment.file().size();
    }
    parts.functions.push_back(
        {record, names[record.name_ref], segment.BytesOf({start, parts.end - start})});
  }
  return parts;
}

// A pointer that leads nowhere keeps its distance from the start of its section.
void AppendMovedRecord(const RawSegment& segment, const RawRecord& record, ByteWriter& records,
                       std::string (&sections)[3]) {
  const size_t at = records.size();
  const RawRecordFields& fields = segment.record_fields();
  records.Append(segment.BytesOf({segment.RecordOffset(record.index), fields.stride}));
  for (size_t i = 0; i < std::size(kPointees); ++i) {
    const Pointee& pointee = kPointees[i];
    const Result<Extent> extent = (segment.*pointee.locate)(record);
    if (fields.*pointee.field == 0 || (extent.ok() && extent->size == 0)) continue;
    const uint64_t delta = segment.header().*pointee.delta;
    uint64_t offset = segment.SectionOffset(record, record.*pointee.pointer, delta);
    if (extent.ok() && sections[i].size() < segment.file().size()) {
      offset = sections[i].size();
      sections[i] += std::string(segment.BytesOf(*extent));
    }
    const uint64_t pointer = segment.codec().PointerTo(at / fields.stride, offset, delta);
    instr::PatchPointer(records, at + fields.*pointee.field, segment.pointer_size(), pointer);
  }
}

std::string PutTogether(const SegmentParts& parts) {
  const RawSegment& segment = parts.segment;
  ByteWriter records(segment.order());
  std::string pointed[3];
  // The failure may depend on where the counters start, as it can with those of Windows.
  if (const auto first = segment.CountersOf(segment.RecordAt(0)); first.ok()) {
    pointed[0].resize((first->offset - segment.sections().counters.offset) %
                      segment.counter_size());
  }
  std::vector<instr::Name> kept_names;
  ByteWriter values;
  for (const FunctionParts& function : parts.functions) {
    AppendMovedRecord(segment, function.record, records, pointed);
    kept_names.push_back(function.name);
    values.Append(function.values);
  }
  // Decoded names cannot hold the separator, so this cannot fail.
  const std::string names = parts.damaged_names ? std::string(*parts.damaged_names)
                                                : *instr::EncodeNames(kept_names, false);
  if (segment.counter_size() == 8) pointed[0].append(format::PaddingTo8(pointed[0].size()), '\0');
  RawHeader header = segment.header();
  header.num_records = parts.functions.size();
  header.num_counters = pointed[0].size() / segment.counter_size();
  header.num_bitmap_bytes = pointed[1].size();
  header.num_uniform_counters = pointed[2].size() / 8;
  header.padding_before_counters = header.padding_after_uniform = 0;
  header.padding_after_counters = format::PaddingTo8(pointed[0].size());
  header.padding_after_bitmap = format::PaddingTo8(pointed[1].size());
  header.names_size = names.size();

  ByteWriter out(segment.order());
  instr::AppendRawHeader(header, out);
  const instr::RawSections& old = segment.sections();
  out.Append(segment.BytesOf(old.binary_ids));
  for (const Bytes section : std::initializer_list<Bytes>{
           records.bytes(), pointed[0], pointed[1], pointed[2], names, segment.BytesOf(old.vtables),
           segment.BytesOf(old.vtable_names)}) {
    out.Append(section);
    out.Zeros(format::PaddingTo8(section.size()));
  }
  out.Append(values.bytes());
  return out.Take();
}

// The file's whole profiles, and then whatever is left.
std::vector<std::string> SplitIntoProfiles(Bytes file) {
  std::vector<std::string> pieces;
  uint64_t end = 0;
  while (end < file.size()) {
    const Result<RawSegment> segment = RawSegment::Open(file, end);
    if (!segment.ok() || !segment->CheckComplete().ok()) break;
    const uint64_t next =
        std::min(file.find_first_not_of('\0', TakeApart(*segment).end), file.size());
    pieces.emplace_back(file.substr(end, next - end));
    end = next;
  }
  if (end < file.size()) pieces.emplace_back(file.substr(end));
  return pieces;
}

}  // namespace

std::string ShrinkRawFile(std::string file, StillFails still_fails, GiveUp give_up) {
  std::vector<std::string> pieces = SplitIntoProfiles(file);
  Shrinker shrinker(
      std::move(file), [&] { return absl::StrJoin(pieces, ""); }, still_fails, give_up);
  shrinker.Drop(pieces);
  for (std::string& piece : pieces) {
    const std::string original = piece;
    const Result<RawSegment> segment = RawSegment::Open(original);
    if (!segment.ok() || !segment->CheckComplete().ok()) continue;
    SegmentParts parts = TakeApart(*segment);
    const auto try_parts = [&] {
      std::string before = std::exchange(piece, PutTogether(parts));
      if (shrinker.Try()) return true;
      piece = std::move(before);
      return false;
    };
    if (try_parts()) DropItems(parts.functions, try_parts, give_up);
  }
  return shrinker.file();
}

}  // namespace profvet::reduce

#include "instr/correlate/restore.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "instr/correlate/rules.h"
#include "instr/io/raw_header.h"
#include "instr/io/raw_table.h"
#include "instr/io/raw_values.h"
#include "instr/io/sections.h"
#include "os/input_file.h"

namespace profvet::correlate {
namespace {

// The header that goes with these records has 0 for each section's delta.
void AppendRecords(const instr::RawSegment& segment, const program::Module& module,
                   const std::vector<program::FunctionRecord>& functions, ByteWriter& out) {
  const format::RawRecordCodec& codec = segment.codec();
  std::string encoded(codec.stride(), '\0');
  for (size_t i = 0; i < functions.size(); ++i) {
    const program::FunctionRecord& function = functions[i];
    format::RawRecord record{
        .name_ref = function.name_ref,
        .hash = function.hash,
        .counter_ptr = codec.PointerTo(i, function.counters_address - module.counters.address, 0),
        .num_counters = function.num_counters};
    if (function.num_bitmap_bytes != 0 && segment.header().num_bitmap_bytes != 0) {
      record.bitmap_ptr = codec.PointerTo(i, function.bitmap_address - module.bitmaps.address, 0);
      record.num_bitmap_bytes = function.num_bitmap_bytes;
    }
    codec.Encode(record, encoded.data());
    out.Append(encoded);
  }
}

Status AppendRestored(const instr::RawSegment& segment, const Program& program, ByteWriter& out) {
  const auto functions = program.Functions(segment.version());
  if (functions.empty()) {
    return Finding(kOtherProgram,
                   absl::StrCat("no record in ", program.module.path, " points at a counter"));
  }
  const instr::RawSections& sections = segment.sections();
  const format::RawHeader header{
      .magic = segment.header().magic,
      .version = segment.header().version,
      .binary_ids_size = sections.binary_ids.size,
      .num_records = functions.size(),
      .num_counters = segment.header().num_counters,
      .padding_after_counters = format::PaddingTo8(sections.counters.size),
      .num_bitmap_bytes = sections.bitmaps.size,
      .padding_after_bitmap = format::PaddingTo8(sections.bitmaps.size),
      .names_size = program.names.size(),
      .last_value_kind = segment.header().last_value_kind};
  instr::AppendRawHeader(header, out);
  out.Append(segment.BytesOf(sections.binary_ids));
  AppendRecords(segment, program.module, functions, out);
  for (const Extent section : {sections.counters, sections.bitmaps}) {
    const Bytes held = segment.BytesOf(section);
    out.Append(held);
    out.Zeros(section.size - held.size() + format::PaddingTo8(section.size));
  }
  out.Append(program.names);
  out.Zeros(format::PaddingTo8(program.names.size()));
  return {};
}

// Returns where the segment ends.
Result<uint64_t> AppendProfile(
    const instr::RawSegment& segment,
    absl::FunctionRef<Result<const Program*>(const instr::RawSegment&)> writer_of,
    ByteWriter& out) {
  RETURN_IF_ERROR(segment.CheckComplete());
  if (segment.IsCorrelated()) {
    ASSIGN_OR_RETURN(const Program* program, writer_of(segment));
    RETURN_IF_ERROR(AppendRestored(segment, *program, out));
    return segment.sections().values_offset;
  }
  ASSIGN_OR_RETURN(const instr::RawTable table, instr::ResolveRawTable(segment));
  instr::RawValues values;
  RETURN_IF_ERROR(instr::ReadRawValues(segment, table, values));
  const uint64_t start = segment.sections().header.offset;
  out.Append(segment.BytesOf({start, values.end - start}));
  return values.end;
}

}  // namespace

Result<const Program*> WriterAmong(absl::Span<const Program> programs,
                                   const instr::RawSegment& segment) {
  Cursor section = segment.CursorOver(segment.sections().binary_ids);
  const std::vector<std::string> ids = instr::ReadRawBinaryIds(section, segment.version());
  RETURN_IF_ERROR(section.status());
  const uint64_t start = segment.sections().header.offset;
  const uint64_t size = segment.sections().counters.size;
  const Program* found = nullptr;
  for (const Program& program : programs) {
    if (program.module.counters.size != size ||
        program.module.pointer_size != segment.pointer_size() ||
        program.module.order != segment.order()) {
      continue;
    }
    if (std::ranges::count(ids, program.module.build_id) > 0) return &program;
    if (!ids.empty() && !program.module.build_id.empty()) continue;
    if (found != nullptr && found->module.path != program.module.path) {
      Finding finding(kOtherProgram,
                      absl::StrCat("fits both ", found->module.path, " and ", program.module.path),
                      start);
      finding.cause = "They have as many counters, and no build ID tells them apart.";
      finding.remedy = "Link with --build-id, or merge each program's profiles by themselves.";
      return finding;
    }
    found = &program;
  }
  if (found != nullptr) return found;
  return Finding(kOtherProgram,
                 absl::StrCat("was written by a program with ", size, " bytes of counters",
                              ids.empty() ? "" : " and build ID " + absl::BytesToHexString(ids[0]),
                              programs.empty()       ? ", which was not found"
                              : programs.size() == 1 ? ", not by " + programs[0].module.path
                                                     : ", not by any of those named"),
                 start);
}

Result<std::string> Restore(Bytes file, absl::Span<const Program> programs) {
  return RestoreFile(
      file, [&](const instr::RawSegment& segment) { return WriterAmong(programs, segment); });
}

Result<std::string> RestoreFile(
    Bytes file, absl::FunctionRef<Result<const Program*>(const instr::RawSegment&)> writer_of) {
  if (!instr::HasRawMagic(file)) return std::string(file);
  ASSIGN_OR_RETURN(std::optional<instr::RawSegment> segment, instr::RawSegment::Open(file));
  ByteWriter out(segment->order());
  while (segment) {
    ASSIGN_OR_RETURN(const uint64_t end, AppendProfile(*segment, writer_of, out));
    ASSIGN_OR_RETURN(segment, segment->Next(end));
  }
  return out.Take();
}

Result<std::string> RestoreSegment(const instr::RawSegment& segment, const Program& program) {
  // The sizes of a cut profile are only claims, and this much is about to be allocated.
  const instr::RawSections& sections = segment.sections();
  if (sections.bitmaps.size > program.module.bitmaps.size ||
      sections.counters.size > kLargestInputFile / 4 ||
      sections.bitmaps.size > kLargestInputFile / 4) {
    return Finding(kOtherProgram, "its sections cannot be those of " + program.module.path);
  }
  ByteWriter out(segment.order());
  RETURN_IF_ERROR(AppendRestored(segment, program, out));
  return out.Take();
}

}  // namespace profvet::correlate

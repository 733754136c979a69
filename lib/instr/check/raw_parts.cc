#include "instr/check/raw_parts.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/names.h"
#include "base/rules.h"
#include "instr/check/rules.h"
#include "instr/io/read.h"
#include "instr/io/rules.h"
#include "instr/io/sections.h"

namespace profvet::check {
namespace {

// Longer than any run of zeros in healthy records or names.
constexpr uint64_t kShortestZeroedRange = 64;

// The end of the file if there is none.
uint64_t NextMagic(Bytes file, uint64_t from) {
  // Every magic number starts or ends with this byte, depending on its byte order.
  for (size_t at = file.find('\x81', from); at != Bytes::npos; at = file.find('\x81', at + 1)) {
    if (at >= from + 7 && instr::HasRawMagic(file.substr(at - 7))) return at - 7;
    if (instr::HasRawMagic(file.substr(at))) return at;
  }
  return file.size();
}

// Whether the program counted something in `gap`, which lies within the counter section.
bool HoldsCounts(const RawPart& part, Extent gap) {
  const instr::RawSegment& segment = *part.segment;
  const Bytes bytes = segment.BytesOf({segment.sections().counters.offset + gap.offset, gap.size});
  if (segment.counter_size() == 8) return bytes.find_first_not_of('\0') != Bytes::npos;
  // One-byte counters start as 0xff, but the padding that aligns a timestamp is zero.
  const bool padded = segment.timestamp_counters() > 0 && !part.layout->table.functions.empty();
  const uint64_t aligned = padded ? part.layout->table.functions[0].counters_offset : 0;
  for (size_t at = bytes.find_first_not_of('\xff'); at != Bytes::npos;
       at = bytes.find_first_not_of('\xff', at)) {
    const size_t padding = (aligned - gap.offset - at) % 8;
    if (!padded || padding == 0 || bytes.substr(at, padding).find_first_not_of('\0') != Bytes::npos)
      return true;
    at += padding;
  }
  return false;
}

void CheckGaps(RawPart& part) {
  const instr::RawSegment& segment = *part.segment;
  for (const auto& [within, before] : part.layout->gaps) {
    const Extent gap{segment.sections().counters.offset + within.offset, within.size};
    const bool used = HoldsCounts(part, within);
    // Each dropped copy of a weak function leaves its counters behind. An idle gap at the start is
    // the linker's too: it follows no record that could have lost these counters.
    if (!used && (part.layout->has_repeats || (!before && !part.layout->sound.empty()))) continue;
    Finding finding(kCounterGap,
                    absl::StrCat("no record claims ",
                                 gap.size < segment.counter_size()
                                     ? Plural(gap.size, "byte")
                                     : Plural(gap.size / segment.counter_size(), "counter"),
                                 before ? absl::StrCat(" after those of record ", *before) : "",
                                 used ? "" : " (all zero)"),
                    gap.offset);
    if (before) finding = About(part.layout->NameOf(*before), finding);
    if (!used) finding.severity = Severity::kWarning;
    if (used && before) part.doubted.push_back(*before);
    part.findings.Add(std::move(finding));
  }
}

// Readers accept a block with unused bytes at its end. If the blocks then go wrong, that is why.
std::optional<std::pair<size_t, Finding>> FindSlackBlock(const RawPart& part) {
  Cursor cursor(part.segment->file(), part.segment->order());
  cursor.Seek(part.segment->sections().values_offset);
  for (size_t i = 0; i < part.values.blocks; ++i) {
    const uint64_t start = cursor.offset();
    const uint64_t used = instr::ReadValueBlock(cursor).StoredSize();
    if (start + used == cursor.offset()) continue;
    return std::pair(part.layout->table.with_values[i],
                     Finding(kMalformed,
                             absl::StrCat("a value block claims ", cursor.offset() - start,
                                          " bytes, but its content takes ", used),
                             start));
  }
  return std::nullopt;
}

void CheckValues(RawPart& part) {
  const ExaminedLayout& layout = *part.layout;
  part.values_status = instr::ReadRawValues(*part.segment, layout.table, part.values);
  if (part.values_status.ok() && part.values.resized.empty()) return;
  // Damaged records can make sound blocks look wrong, and the first wrong block all after it.
  if (!layout.AllSound()) return;
  if (const auto slack = FindSlackBlock(part)) {
    part.findings.Add(About(layout.NameOf(slack->first), slack->second));
  } else if (!part.values.resized.empty()) {
    const auto& [record, sites] = part.values.resized.front();
    part.findings.Add(About(
        layout.NameOf(record),
        {kValueBlockMismatch,
         absl::StrCat("record ", record, " has ",
                      absl::StrJoin(layout.table.functions[record].num_sites, "+"),
                      " value sites, but its value data has ", absl::StrJoin(sites, "+")),
         part.segment->RecordOffset(record) + part.segment->record_fields().num_value_sites}));
  } else if (!part.values_status.ok()) {
    const size_t block = std::min(part.values.blocks, layout.table.with_values.size() - 1);
    part.findings.Add(
        About(layout.NameOf(layout.table.with_values[block]), part.values_status.finding()));
  }
}

// Adds the long runs of zeros that overlap `extent`.
void FindZeroRuns(Bytes bytes, Extent extent, std::vector<Extent>& runs) {
  // Each such run holds a whole block within this distance of the extent, wherever blocks start.
  constexpr char kBlock[kShortestZeroedRange / 2] = {};
  const uint64_t end = std::min<uint64_t>(extent.end(), bytes.size());
  const uint64_t last = std::min<uint64_t>(end + kShortestZeroedRange, bytes.size());
  for (uint64_t at = extent.offset - std::min(extent.offset, kShortestZeroedRange);
       at < last && last - at >= sizeof kBlock;) {
    if (std::memcmp(&bytes[at], kBlock, sizeof kBlock) != 0) {
      at += sizeof kBlock;
      continue;
    }
    const Extent run = ZeroRunAt(bytes, at);
    if (run.size >= kShortestZeroedRange && run.offset < end && run.end() > extent.offset) {
      runs.push_back(run);
    }
    at = run.end();
  }
}

// Zeros among the counters look like counts. They are known to be damage only where their run goes
// on into the records or the names.
void FindZeroed(Bytes file, RawPart& part) {
  const Bytes bytes = file.substr(part.extent.offset, part.extent.size);
  const auto within_part = [&](uint64_t offset) { return offset - part.extent.offset; };
  std::vector<Extent> runs;
  if (!part.segment) {
    FindZeroRuns(bytes, {0, 1}, runs);
  } else {
    const instr::RawSections& sections = part.segment->sections();
    // What follows the last record's number of counters is often zero, and so are first counters.
    const format::RawRecordFields& fields = part.segment->record_fields();
    const uint64_t low_byte =
        fields.num_counters + (part.segment->order() == std::endian::big ? 3 : 0);
    if (sections.records.size > 0) {
      FindZeroRuns(bytes,
                   {within_part(sections.records.offset),
                    sections.records.size - fields.stride + low_byte + 1},
                   runs);
    }
    if (sections.names.size > 0) {
      FindZeroRuns(
          bytes,
          {within_part(sections.names.offset), std::max<uint64_t>(sections.names.size, 5) - 4},
          runs);
    }
    if (!part.values_status.ok()) FindZeroRuns(bytes, {within_part(part.values.end), 1}, runs);
  }
  for (Extent run : runs) {
    run.offset += part.extent.offset;
    if (part.zeroed.empty() || part.zeroed.back().end() < run.end()) part.zeroed.push_back(run);
  }
}

// Replaces the symptoms of zeroed ranges with their cause.
void ReportZeroed(RawPart& part) {
  const Findings symptoms = std::exchange(part.findings, Findings(kFindingsPerFileAndRule));
  for (const Extent& run : part.zeroed) {
    std::string where = "the header";
    if (part.segment) {
      where = std::string(SectionAt(*part.segment, run.offset));
      const absl::string_view last = SectionAt(*part.segment, run.end() - 1);
      if (last != where) absl::StrAppend(&where, " and on into ", last);
    }
    part.findings.Add(
        {kZeroedRange,
         absl::StrCat(run.size, " bytes are zero, up to byte ", run.end(), ", in ", where),
         run.offset});
  }
  const bool in_names =
      part.segment && ZeroedWithin(part, part.segment->sections().names) != nullptr;
  const uint64_t stride = part.segment ? part.segment->record_fields().stride : 1;
  for (const Finding& finding : symptoms.list()) {
    const bool explained =
        !finding.offset || ZeroedWithin(part, {*finding.offset, stride}) != nullptr ||
        (in_names && (finding.rule == &kNameHashMismatch || finding.rule == &kMalformed));
    if (!explained || finding.rule == &kTruncated) part.findings.Add(finding);
  }
}

// Leaves out what follows the profile.
RawPart ExamineProfile(Bytes file, Extent extent, LayoutCache& cache) {
  RawPart part{.extent = extent};
  const Bytes reach = file.substr(0, extent.end());
  const Result<instr::RawSegment> segment = instr::RawSegment::Open(reach, extent.offset);
  if (!segment.ok()) {
    const Result<instr::Encoding> encoding = instr::DetectEncoding(reach);
    part.findings.Add(extent.offset == 0 && !encoding.ok() ? encoding.finding()
                                                           : segment.finding());
    return part;
  }
  part.segment = *segment;
  part.layout = cache.LayoutOf(*segment);
  const Status complete = segment->CheckComplete();
  if (!complete.ok()) part.findings.Add(complete.finding());
  for (const Finding& finding : part.layout->findings.list()) part.findings.Add(finding);
  CheckGaps(part);
  if (complete.ok()) CheckValues(part);
  return part;
}

// Where the next thing starts after a profile that could be read to its end.
std::optional<uint64_t> EndWithPadding(const RawPart& part) {
  if (!part.segment || part.IsCut() || !part.values_status.ok()) return std::nullopt;
  const Bytes reach = part.segment->file();
  return std::min(reach.find_first_not_of('\0', part.values.end), reach.size());
}

void ReportTornWrite(RawPart& part) {
  const uint64_t end = part.extent.end();
  const Findings symptoms = std::exchange(part.findings, Findings(kFindingsPerFileAndRule));
  for (const Finding& finding : symptoms.list()) {
    if (finding.rule != &kTruncated) {
      part.findings.Add(finding);
      continue;
    }
    part.findings.Add({kTornProfile,
                       absl::StrCat("another profile starts here, inside ",
                                    part.segment ? SectionAt(*part.segment, end) : "the header",
                                    " of the one at byte ", part.extent.offset),
                       end});
  }
}

// Adds what follows the profile, and names the damage behind its findings where that can be told.
RawPart WithCauses(Bytes file, RawPart part) {
  const Extent extent = part.extent;
  if (const auto end = EndWithPadding(part); end && *end < extent.end()) {
    part.junk = {*end, extent.end() - *end};
    if (!HasError(part.findings)) {
      part.findings.Add({instr::kTrailingData,
                         absl::StrCat("the profile is followed by ", Plural(part.junk.size, "byte"),
                                      " of something else"),
                         end});
    }
  }
  if (!part.IsWhole()) FindZeroed(file, part);
  if (!part.zeroed.empty()) ReportZeroed(part);
  if (extent.end() < file.size()) ReportTornWrite(part);
  return part;
}

}  // namespace

uint32_t RawPart::CounterSkew() const {
  if (!segment->IsCorrelated()) return layout->table.counter_skew;
  // With no records to tell, the bytes must. Read from the start of the section, Windows counters
  // have their lowest byte where the highest should be.
  const Bytes counters = segment->BytesOf(segment->sections().counters);
  if (segment->counter_size() != 8 || segment->order() != std::endian::little ||
      counters.find_first_not_of('\0') < format::kWindowsCounterSkew) {
    return 0;
  }
  size_t high_bytes = 0;
  size_t low_bytes = 0;
  for (size_t at = 0; at + 8 <= counters.size(); at += 8) {
    low_bytes += counters[at] != 0 ? 1 : 0;
    high_bytes += counters[at + 7] != 0 ? 1 : 0;
  }
  return high_bytes > 0 && high_bytes >= low_bytes ? format::kWindowsCounterSkew : 0;
}

bool RawPart::IsWhole() const {
  return findings.Count(Severity::kError) == findings.Count(instr::kTrailingData);
}

absl::string_view SectionAt(const instr::RawSegment& segment, uint64_t offset) {
  for (const auto& [name, member] : instr::kRawSectionNames) {
    const Extent extent = segment.sections().*member;
    if (offset - extent.offset < extent.size) return name;
  }
  return offset >= segment.sections().values_offset ? "the value data" : "the padding";
}

const Extent* ZeroedWithin(const RawPart& part, Extent extent) {
  const auto run = std::ranges::upper_bound(part.zeroed, extent.offset, {}, &Extent::end);
  const bool overlaps = run != part.zeroed.end() && run->offset < extent.end() && extent.size > 0;
  return overlaps ? &*run : nullptr;
}

RawPart ExaminePart(Bytes file, Extent extent, LayoutCache& cache) {
  return WithCauses(file, ExamineProfile(file, extent, cache));
}

std::vector<RawPart> SplitRaw(Bytes file, LayoutCache& cache) {
  std::vector<RawPart> parts;
  uint64_t start = 0;
  std::optional<RawPart> faulty;
  // While all is well, each profile says where the next one starts.
  while (start < file.size()) {
    RawPart part = ExamineProfile(file, {start, file.size() - start}, cache);
    const std::optional<uint64_t> end = EndWithPadding(part);
    if (!end || HasError(part.findings) ||
        (*end < file.size() && !instr::HasRawMagic(file.substr(*end)))) {
      faulty = std::move(part);
      break;
    }
    part.extent.size = *end - start;
    parts.push_back(std::move(part));
    start = *end;
  }
  bool torn = false;
  while (start < file.size() || parts.empty()) {
    const uint64_t end = NextMagic(file, start + 1);
    const bool examined = faulty && faulty->extent.offset == start && end == file.size();
    RawPart& part = parts.emplace_back(examined ? WithCauses(file, *std::exchange(faulty, {}))
                                                : ExaminePart(file, {start, end - start}, cache));
    part.after_torn_write = torn;
    torn |= part.findings.Count(kTornProfile) > 0;
    start = end;
  }
  return parts;
}

}  // namespace profvet::check

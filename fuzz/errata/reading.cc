#include "fuzz/errata/reading.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/compression.h"
#include "fuzz/errata/merging.h"
#include "instr/io/indexed_reader.h"
#include "instr/io/raw_reader.h"
#include "instr/io/read.h"

namespace profvet::fuzz {
namespace {

using instr::Encoding;
using instr::Profile;
using instr::RawSegment;

// Every file here has been accepted, so no step can fail.
std::vector<RawSegment> SegmentsOf(Bytes file) {
  std::vector<RawSegment> segments;
  for (std::optional<RawSegment> next = *RawSegment::Open(file); next;) {
    const RawSegment& segment = segments.emplace_back(*next);
    instr::RawValues values;
    (void)instr::ReadRawValues(segment, *instr::ResolveRawTable(segment), values);
    next = *segment.Next(values.end);
  }
  return segments;
}

template <bool (*holds)(const RawSegment&)>
bool InAnySegment(Bytes file, const Profile&) {
  return std::ranges::any_of(SegmentsOf(file), holds);
}

bool ListsEmptyName(Cursor section) {
  for (; !section.AtEnd(); section.SkipZeros()) {
    const uint64_t plain_size = section.Uleb();
    const uint64_t packed_size = section.Uleb();
    const std::string names = packed_size == 0 ? std::string(section.Take(plain_size))
                                               : *Inflate(section.Take(packed_size), plain_size, 0);
    if (absl::StrContains("\1" + names + "\1", "\1\1")) return true;
  }
  return false;
}

bool RawListsEmptyName(const RawSegment& segment) {
  return ListsEmptyName(segment.CursorOver(segment.sections().names)) ||
         ListsEmptyName(segment.CursorOver(segment.sections().vtable_names));
}

bool IsUnaligned(const RawSegment& segment) { return segment.sections().header.offset % 8 != 0; }

bool VtablesOverlap(const RawSegment& segment) {
  for (uint64_t i = 0; i < segment.header().num_vtables; ++i) {
    const instr::RawVtable a = segment.VtableAt(i);
    const uint64_t last_address = UINT64_MAX >> (64 - 8 * segment.pointer_size());
    if (a.address != 0 && (a.size == 0 || a.size > last_address - a.address)) return true;
    for (uint64_t j = 0; j < i; ++j) {
      const instr::RawVtable b = segment.VtableAt(j);
      if (a.address - b.address < b.size || b.address - a.address < a.size) return true;
    }
  }
  return false;
}

bool PointerWraps(const RawSegment& segment) {
  for (uint64_t i = 0; i < segment.header().num_records; ++i) {
    const instr::RawRecord record = segment.RecordAt(i);
    const auto wraps = [&](uint64_t pointer, uint64_t delta) {
      // From version 8, a pointer counts from its own record, which the middle term adds.
      return pointer - delta + segment.SectionOffset(record, 0, 0) !=
             segment.SectionOffset(record, pointer, delta);
    };
    if (wraps(record.counter_ptr, segment.header().counters_delta) ||
        (record.num_bitmap_bytes != 0 && wraps(record.bitmap_ptr, segment.header().bitmap_delta))) {
      return true;
    }
  }
  return false;
}

bool NamedOnlyAsVtable(const RawSegment& segment) {
  const instr::RawTable table = *instr::ResolveRawTable(segment);
  for (size_t i = 0; i < table.functions.size(); ++i) {
    if (table.functions[i].name.text().empty() &&
        std::ranges::count(table.vtable_names, segment.RecordAt(i).name_ref, &instr::Name::ref) >
            0) {
      return true;
    }
  }
  return false;
}

bool IndexedHasEmptyName(Bytes file, const Profile& ours) {
  if (std::ranges::count(ours.records, instr::Name(), &instr::Record::name) > 0) return true;
  if (ours.origin.version < format::kIndexedVtables) return false;
  Cursor cursor(file);
  cursor.Seek(instr::IndexedFile::Open(file)->header().vtable_names_offset);
  return ListsEmptyName(cursor.Sub(cursor.U64()));
}

bool HasEarlyTemporalFlag(Bytes file, const Profile& ours) {
  return ours.origin.version < format::kIndexedTraces &&
         (instr::IndexedFile::Open(file)->header().version & format::kTemporal) != 0;
}

bool HasDollarName(Bytes, const Profile& ours) {
  return ours.records.size() > 1 &&
         std::any_of(ours.records.begin() + 1, ours.records.end(),
                     [](const instr::Record& record) { return record.name.text()[0] == '$'; });
}

void KeepLastVtableNames(Bytes file, Profile& ours) {
  ours.vtable_names = instr::ResolveRawTable(SegmentsOf(file).back())->vtable_names;
}

bool HasEarlierVtableNames(Bytes file, const Profile& ours) {
  return instr::ResolveRawTable(SegmentsOf(file).back())->vtable_names.size() <
         ours.vtable_names.size();
}

bool HasBlanksOrMark(Bytes file, const Profile&) {
  if (absl::StartsWith(file, "\xef\xbb\xbf")) return true;
  for (absl::string_view line : absl::StrSplit(file, '\n')) {
    const bool ends_line = line.end() != file.end();
    if (ends_line) absl::ConsumeSuffix(&line, "\r");
    if (absl::StartsWith(line, "#")) continue;
    if (absl::StripAsciiWhitespace(line) != line) return true;
    const size_t colon = line.rfind(':');
    if (colon != Bytes::npos && colon > 0 && colon + 1 < line.size() &&
        (absl::ascii_isspace(line[colon - 1]) || absl::ascii_isspace(line[colon + 1]))) {
      return true;
    }
  }
  return false;
}

bool StartsWithNonAscii(Bytes file, const Profile&) {
  return !std::ranges::all_of(
      file.substr(0, 8), [](char c) { return absl::ascii_isprint(c) || absl::ascii_isspace(c); });
}

constexpr ReadingErratum kReadingErrata[] = {
    {"other-raw-version", Encoding::kRaw,
     [](Bytes, const Profile& ours) { return ours.origin.version != 10; }},
    {"newer-indexed-version", Encoding::kIndexed,
     [](Bytes, const Profile& ours) { return ours.origin.version > 13; }},
    {"blanks-in-text", Encoding::kText, HasBlanksOrMark},
    {"text-starts-with-non-ascii", Encoding::kText, StartsWithNonAscii},
    {"empty-name-in-list", Encoding::kRaw, InAnySegment<RawListsEmptyName>},
    {"empty-name-in-index", Encoding::kIndexed, IndexedHasEmptyName},
    {"temporal-flag-before-traces", Encoding::kIndexed, HasEarlyTemporalFlag,
     [](Bytes, Profile& ours) { ours.flags |= format::kTemporal; }},
    {"name-starts-with-dollar", Encoding::kText, HasDollarName},
    {"pointer-wraps-at-32-bits", Encoding::kRaw, InAnySegment<PointerWraps>},
    {"named-only-as-vtable", Encoding::kRaw, InAnySegment<NamedOnlyAsVtable>},
    {"unaligned-profile", Encoding::kRaw, InAnySegment<IsUnaligned>},
    {"overlapping-vtables", Encoding::kRaw, InAnySegment<VtablesOverlap>},
    {"vtable-names-of-earlier-profiles", Encoding::kRaw, HasEarlierVtableNames,
     KeepLastVtableNames},
};

}  // namespace

absl::Span<const ReadingErratum> ReadingErrata() { return kReadingErrata; }

std::optional<Profile> ExpectedOfLlvm(Bytes file, Profile ours) {
  for (const ReadingErratum& erratum : kReadingErrata) {
    if (erratum.encoding != ours.origin.encoding || !erratum.applies(file, ours)) continue;
    if (erratum.predict == nullptr) return std::nullopt;
    erratum.predict(file, ours);
  }
  return ours;
}

bool BitmapCanLeak(const Profile& ours) {
  const auto leaks = [](const instr::Record& record, const instr::Record& next) {
    return !record.bitmap.empty() && next.bitmap.empty();
  };
  return ours.origin.encoding == Encoding::kText &&
         std::ranges::adjacent_find(ours.records, leaks) != ours.records.end();
}

bool LlvmMergesAsRead(Bytes file) {
  const Result<Profile> ours = instr::ReadProfile(file);
  if (!ours.ok() || HasReservedHash(*ours) || BitmapCanLeak(*ours)) return false;
  const std::optional<Profile> expected = ExpectedOfLlvm(file, *ours);
  return expected && instr::SameContent(*expected, *ours);
}

}  // namespace profvet::fuzz

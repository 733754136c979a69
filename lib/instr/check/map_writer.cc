#include "instr/check/map_writer.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/names.h"
#include "instr/check/vocabulary.h"

namespace profvet::check {

void MapWriter::Begin(const Findings& findings, uint64_t limit, std::endian order) {
  limit_ = limit;
  order_ = order;
  damage_.clear();
  for (const Finding& finding : findings.list()) {
    if (finding.offset && finding.severity != Severity::kNote) damage_.push_back(*finding.offset);
  }
  std::ranges::sort(damage_);
}

bool MapWriter::Add(MapEntry entry) {
  Extent& extent = entry.extent;
  if (extent.size == 0 || extent.offset >= limit_) return false;
  if (extent.size > limit_ - extent.offset) {
    absl::StrAppend(&entry.note, entry.note.empty() ? "" : "; ",
                    "cut off: ", Plural(extent.size - (limit_ - extent.offset), "byte"),
                    " missing");
    extent.size = limit_ - extent.offset;
    entry.damaged = true;
  }
  if (entry.depth == 0 && !function()) {
    if (extent.offset < covered_) return false;
    FillTo(extent.offset);
    covered_ = extent.end();
  }
  const auto next = std::ranges::lower_bound(damage_, extent.offset);
  entry.damaged |= next != damage_.end() && *next < extent.end();
  if (entry.depth <= options_.depth || entry.damaged) sink_(entry);
  return entry.depth < options_.depth || entry.damaged;
}

uint64_t MapWriter::NumberAt(Extent extent) const {
  Cursor cursor(file_, order_);
  cursor.Seek(extent.offset);
  return extent.size == 1   ? cursor.U8()
         : extent.size == 2 ? cursor.U16()
                            : cursor.Pointer(extent.size);
}

void MapWriter::AddNumber(Extent extent, int depth, std::string field, bool hex, std::string note) {
  const uint64_t number = NumberAt(extent);
  const std::string value = hex ? absl::StrFormat("0x%x", number) : absl::StrCat(number);
  const bool whole = extent.end() <= limit_;
  Add({extent, depth, std::move(field), whole ? value : "", whole ? std::move(note) : ""});
}

void MapWriter::FillTo(uint64_t offset, const char* otherwise) {
  offset = std::min(offset, limit_);
  if (function() || offset <= covered_) return;
  const Extent gap{covered_, offset - covered_};
  const auto next = std::ranges::lower_bound(damage_, gap.offset);
  const bool blamed = next != damage_.end() && *next < offset;
  const bool zero = file_.substr(gap.offset, gap.size).find_first_not_of('\0') == Bytes::npos;
  const bool padding = !blamed && (zero || gap.size < 8);
  covered_ = offset;
  sink_({gap, 0, padding ? "padding" : zero ? "zeros" : otherwise, "", "", !padding});
}

void MapWriter::AddCounters(Extent extent, uint32_t counter_size, int depth) {
  for (uint64_t at = extent.offset; at < std::min(extent.end(), limit_); at += counter_size) {
    const char* note = counter_size == 8 ? "" : NumberAt({at, 1}) == 0 ? "reached" : "not reached";
    AddNumber({at, counter_size}, depth,
              absl::StrCat("counter ", (at - extent.offset) / counter_size), counter_size == 1,
              note);
  }
}

void MapWriter::AddValues(const instr::ValueBlock& block, Bytes block_file, int depth,
                          absl::FunctionRef<std::string(uint32_t, uint64_t)> target_name) {
  std::array<uint64_t, format::kValueKinds> seen{};
  std::vector<MapEntry> entries;
  block.ForEachValue([&](uint32_t kind, uint32_t site, instr::ValueCount entry) {
    const uint64_t offset = block.kinds[kind].values.data() - block_file.data() + 16 * seen[kind]++;
    const bool size = kind == format::kMemopSize;
    entries.push_back(
        {{offset, 16},
         depth,
         absl::StrCat(kValueKindNames[kind], " site ", site),
         absl::StrCat(size ? absl::StrCat(entry.value) : absl::StrFormat("0x%x", entry.value), ", ",
                      Plural(entry.count, "time")),
         size ? "" : target_name(kind, entry.value)});
  });
  std::ranges::sort(entries, {}, [](const MapEntry& entry) { return entry.extent.offset; });
  for (MapEntry& entry : entries) Add(std::move(entry));
}

void MapWriter::AddBinaryIds(Extent section, const std::vector<std::string>& ids) {
  uint64_t unpadded_size = 0;
  for (const std::string& id : ids) unpadded_size += 8 + id.size();
  uint64_t at = section.offset;
  for (const std::string& id : ids) {
    const uint64_t size =
        8 + id.size() + (unpadded_size == section.size ? 0 : format::PaddingTo8(id.size()));
    Add({{at, std::min(size, section.end() - at)}, 1, "build ID", absl::BytesToHexString(id)});
    at = std::min(at + size, section.end());
  }
}

std::string ShownName(absl::string_view name) {
  constexpr size_t kLongest = 300;
  const std::string shown =
      name.size() > 16 * kLongest ? std::string(name.substr(0, kLongest + 1)) : Demangle(name);
  return shown.size() > kLongest ? shown.substr(0, kLongest) + "..." : shown;
}

}  // namespace profvet::check

#include "sample/check/byte_map.h"

#include <algorithm>

#include "sample/io/reader.h"
#include "sample/io/selection.h"

namespace profvet::sample {
namespace {

// Cuts the sections to the file and to each other, and names what they leave.
std::vector<MapEntry> CoverFile(std::vector<MapEntry> sections, uint64_t file_size) {
  std::ranges::stable_sort(sections, {}, [](const MapEntry& e) { return e.extent.offset; });
  std::vector<MapEntry> cover;
  uint64_t covered = 0;
  const auto cover_up_to = [&](uint64_t end, MapEntry entry) {
    if (end <= covered) return;
    entry.extent = {covered, end - covered};
    cover.push_back(std::move(entry));
    covered = end;
  };
  const MapEntry gap{.field = "unread bytes", .damaged = true};
  for (MapEntry& section : sections) {
    const uint64_t start = std::min(section.extent.offset, file_size);
    const uint64_t size = std::min(section.extent.size, file_size - start);
    section.damaged = size < section.extent.size || start < covered;
    cover_up_to(start, gap);
    cover_up_to(start + size, std::move(section));
  }
  cover_up_to(file_size, gap);
  return cover;
}

}  // namespace

void MapBytes(Bytes file, const std::optional<FunctionQuery>& function, int depth,
              const Names& known, MapSink sink, Findings& findings) {
  std::vector<MapEntry> sections;
  std::vector<MapEntry> entries;
  std::vector<std::pair<Extent, Context>> records;
  ReadOptions options;
  options.on_entry = [&](MapEntry entry) {
    if (entry.depth <= depth) (entry.depth == 0 ? sections : entries).push_back(std::move(entry));
  };
  options.on_record = [&](Extent extent, const Context& context) {
    // The reader reports a record after its fields, so those move one level down now.
    for (size_t i = entries.size(); i-- > 0;) {
      if (entries[i].depth != 2 || entries[i].extent.offset - extent.offset >= extent.size) break;
      entries[i].depth = 3;
    }
    if (depth >= 2 && extent.size > 0) records.emplace_back(extent, context);
  };
  std::vector<MapEntry> damage;
  options.on_damage = [&](Finding finding) {
    if (finding.offset && *finding.offset < file.size()) {
      damage.push_back({{*finding.offset, 1}, 1, "damage", "", finding.message, true});
    }
    findings.Add(std::move(finding));
  };
  Result<ParsedFile> parsed = Parse(file, options);
  if (!parsed.ok()) options.on_damage(parsed.finding());
  Names names = known;
  if (parsed.ok()) names.Add(parsed->profile.names);

  const auto in_file_order = [](const MapEntry& a, const MapEntry& b) {
    return std::tie(a.extent.offset, a.depth) < std::tie(b.extent.offset, b.depth);
  };
  for (const auto& [extent, context] : records) {
    if (function && !Matches(*function, context.back().function, names)) continue;
    entries.push_back({extent, 2, "profile", Spell(context, names)});
  }
  if (!function) {
    std::ranges::move(CoverFile(std::move(sections), file.size()), std::back_inserter(entries));
    std::ranges::move(damage, std::back_inserter(entries));
  }
  std::ranges::stable_sort(entries, in_file_order);
  uint64_t profile_end = 0;
  for (const MapEntry& entry : entries) {
    if (entry.field == "profile") profile_end = entry.extent.end();
    if (entry.depth <= depth && (!function || entry.extent.offset < profile_end)) sink(entry);
  }
}

}  // namespace profvet::sample

#include "fuzz/scenes/map_laws.h"

#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "fuzz/harness/byte_map.h"
#include "fuzz/harness/target.h"
#include "instr/salvage/explain.h"

namespace profvet::fuzz {
namespace {

using Map = std::vector<MapEntry>;
constexpr int kDeepest = 9;

Map MapOf(Bytes file, const salvage::ExplainOptions& options) {
  Map map;
  salvage::Explain(file, options, [&](const MapEntry& entry) { map.push_back(entry); });
  return map;
}

bool IsOneOf(absl::string_view word, std::initializer_list<absl::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

// Whether the entry's value is the name of the function that the next entries belong to.
bool NamesFunction(const MapEntry& entry) {
  return IsOneOf(entry.field, {"function", "value block"}) ||
         absl::StartsWith(entry.field, "record ") ||
         (entry.field == "counters" && !absl::StrContains(entry.value, " byte"));
}

void RequireValueFromFile(Bytes file, const MapEntry& entry, std::endian order) {
  const Bytes bytes = file.substr(entry.extent.offset, entry.extent.size);
  if (entry.depth == 0 || NamesFunction(entry) || IsOneOf(entry.field, {"counters", "bitmap"})) {
    return;
  }
  if (entry.field == "name") return RequireSame(entry.value, bytes, "a name is the file's");
  if (entry.field == "build ID") {
    return Require(absl::StartsWith(absl::BytesToHexString(bytes.substr(8)), entry.value),
                   "a build ID is the file's");
  }
  if (bytes.size() > 8) return;
  uint64_t stored = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    stored = stored << 8 |
             static_cast<uint8_t>(bytes[order == std::endian::big ? i : bytes.size() - 1 - i]);
  }
  if (ParseAnyRadix(entry.value).value_or(stored) != stored) {
    Violated("a number in the map is the one in the file", entry.field);
  }
}

}  // namespace

void RequireHonestMap(Bytes file) {
  Map deep;
  Findings findings;
  RequireSoundMap(file.size(), {}, [&](MapSink sink) {
    findings = salvage::Explain(file, {.depth = kDeepest}, [&](const MapEntry& entry) {
      deep.push_back(entry);
      sink(entry);
    });
  });
  // A finding marks only the profile that it is about, and may lie where the next one starts.
  std::set<uint64_t> places;
  for (const Finding& finding : findings.list()) {
    if (finding.offset && finding.severity != Severity::kNote) places.insert(*finding.offset);
  }
  if (std::ranges::count(deep, "header", &MapEntry::field) > 1) places.clear();
  const auto holds_finding = [&](const MapEntry& entry) {
    return places.lower_bound(entry.extent.offset) != places.lower_bound(entry.extent.end());
  };
  std::vector<const MapEntry*> parents;
  std::endian order = std::endian::little;
  for (const MapEntry& entry : deep) {
    Require(entry.extent.size > 0, "an entry has bytes");
    while (!parents.empty() && parents.back()->depth >= entry.depth) parents.pop_back();
    if (entry.depth > 0 && (entry.extent.offset < parents.back()->extent.offset ||
                            entry.extent.end() > parents.back()->extent.end())) {
      Violated("an entry lies in its parent", entry.field + " in " + parents.back()->field);
    }
    // Depth 1 is for the few fields that are shown by default. They have no parts.
    if (entry.depth != 1) parents.push_back(&entry);
    if (entry.field == "Magic") {
      order = absl::StrContains(entry.note, "big-endian") ? std::endian::big : std::endian::little;
    }
    // In a damaged list of IDs, nothing tells whether they are padded.
    if (entry.field != "build ID" || findings.empty()) RequireValueFromFile(file, entry, order);
    Require(entry.damaged || !holds_finding(entry), "an entry that holds a finding is marked");
  }
  const int depth = file.size() % 3;
  const auto lines = [&](const Map& map) {
    std::string text;
    for (const MapEntry& entry : map) {
      if (entry.depth <= depth) absl::StrAppend(&text, entry.extent.offset, entry.field, "\n");
    }
    return text;
  };
  const Map shallow = MapOf(file, {.depth = depth});
  RequireSame(lines(shallow), lines(deep), "a shallow map is the top of the deep one");
  for (const MapEntry& entry : shallow) {
    Require(entry.depth <= depth || entry.damaged, "only damage is shown below the depth");
  }
  Require(
      std::ranges::count_if(shallow, holds_finding) == std::ranges::count_if(deep, holds_finding),
      "damage is shown at any depth");
}

}  // namespace profvet::fuzz

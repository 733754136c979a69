#include "fuzz/scenes/map_laws.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/lines.h"
#include "base/names.h"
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

// Sorted lines of "function: field = value", for the fields that `Spelled` knows too.
std::string Transcript(const Map& map, bool raw) {
  std::vector<std::string> lines;
  std::string owner;
  for (const MapEntry& entry : map) {
    if (entry.depth == 0) owner = "";
    if (NamesFunction(entry)) owner = entry.value;
    const auto add = [&](absl::string_view function, absl::string_view value) {
      lines.push_back(absl::StrCat(function, ": ", entry.field, " = ", value));
    };
    const bool by_address = raw && !absl::StartsWith(entry.field, "memop");
    if (entry.field == "function" && !entry.note.empty()) {
      add(owner, entry.note.substr(entry.note.find("hash")));
    } else if (entry.field == "bitmap") {
      add(raw ? entry.note : owner, entry.value);
    } else if (absl::StrContains(entry.field, " site ")) {
      add(owner, entry.value.substr(by_address ? entry.value.find(',') : 0) + " " + entry.note);
    } else if (absl::StartsWith(entry.field, "counter ")) {
      add(owner, entry.extent.size == 1 ? entry.note : entry.value);
    } else if (IsOneOf(entry.field, {"NameRef", "FuncHash", "build ID", "NumData", "NumEntries"}) ||
               (absl::StartsWith(entry.field, "NumValueSites") && entry.value != "0")) {
      add(owner, entry.value);
    }
  }
  std::ranges::sort(lines);
  return absl::StrJoin(lines, "\n");
}

std::string Spelled(const instr::Profile& profile, const instr::Record* only) {
  const bool raw = profile.origin.encoding == instr::Encoding::kRaw;
  const bool text = profile.origin.encoding == instr::Encoding::kText;
  std::map<uint64_t, std::string> shown;
  for (const instr::Record& record : profile.records) {
    shown[record.name.ref()] = Demangle(record.name.text());
  }
  std::vector<std::string> lines;
  for (const instr::Record& record : profile.records) {
    if (only != nullptr && &record != only) continue;
    const auto add = [&](const auto&... parts) {
      lines.push_back(absl::StrCat(shown[record.name.ref()], ": ", parts...));
    };
    if (text) {
      add("function = hash 0x", absl::Hex(record.hash), ", counters ",
          absl::StrJoin(record.counters, " "));
      continue;
    }
    add("NameRef = 0x", absl::Hex(record.name.ref()));
    add("FuncHash = 0x", absl::Hex(record.hash));
    for (size_t i = 0; const uint64_t count : record.counters) {
      const bool flag = raw && (profile.flags & format::kOneByteCounters) != 0;
      add("counter ", i++, " = ", !flag ? absl::StrCat(count) : count ? "reached" : "not reached");
    }
    const std::string bitmap(record.bitmap.begin(), record.bitmap.end());
    if (!bitmap.empty()) add("bitmap = ", absl::BytesToHexString(bitmap));
    for (uint32_t kind = 0; const char* name : {"call target", "memop size", "vtable"}) {
      const std::vector<instr::ValueSite>& sites = record.sites[kind];
      if (raw && !sites.empty()) add("NumValueSites[", kind, "] = ", sites.size());
      for (size_t site = 0; site < sites.size(); ++site) {
        for (const auto [value, count] : sites[site]) {
          const std::string number = kind == format::kMemopSize ? absl::StrCat(value)
                                     : raw                      ? ""
                                                                : absl::StrFormat("0x%x", value);
          add(name, " site ", site, " = ", number, ", ", Plural(count, "time"), " ",
              kind == format::kCallTarget ? shown[value] : "");
        }
      }
      ++kind;
    }
  }
  if (only == nullptr && !text) {
    lines.push_back(absl::StrCat(raw ? ": NumData = " : ": NumEntries = ", profile.records.size()));
    for (const std::string& id : profile.binary_ids) {
      lines.push_back(": build ID = " + absl::BytesToHexString(id));
    }
  }
  std::ranges::sort(lines);
  return absl::StrJoin(lines, "\n");
}

// The parts whose every byte has a name, unless it is padding.
void RequireFieldsFill(Bytes file, const Map& map) {
  std::string unnamed(file);
  for (size_t i = 0; i < map.size(); ++i) {
    const bool is_leaf =
        map[i].depth == 1 || i + 1 == map.size() || map[i + 1].depth <= map[i].depth;
    const bool opaque = IsOneOf(
        map[i].field, {"value block", "bitmap and value data", "MC/DC bitmaps", "uniform counters",
                       "binary IDs", "vtable names", "temporal traces"});
    if (opaque || (is_leaf && map[i].depth > 0 && !NamesFunction(map[i]))) {
      unnamed.replace(map[i].extent.offset, map[i].extent.size, map[i].extent.size, '\0');
    }
  }
  const size_t left = unnamed.find_first_not_of('\0');
  if (left != std::string::npos) Violated("each byte belongs to a field", absl::StrCat(left));
}

// A record's pointer is worked out to the byte at which the map shows the function's data.
void RequirePointersLead(const Map& map) {
  std::map<std::string, uint64_t> targets;
  std::string owner;
  for (const MapEntry& entry : map) {
    if (NamesFunction(entry)) owner = entry.value;
    if (IsOneOf(entry.field, {"CounterPtr", "BitmapPtr"}) && !entry.note.empty()) {
      targets[entry.field + owner] = *ParseDecimal(entry.note.substr(entry.note.rfind(' ') + 1));
    }
    const std::string key =
        entry.field == "bitmap" ? "BitmapPtr" + entry.note : "CounterPtr" + owner;
    if (entry.depth > 0 && IsOneOf(entry.field, {"counters", "bitmap"})) {
      Require(targets[key] == entry.extent.offset, "a pointer's arithmetic leads to its data");
    }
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

void RequireMapOf(Bytes file, const instr::Profile& content, Random& random) {
  const bool raw = content.origin.encoding == instr::Encoding::kRaw;
  const Map map = MapOf(file, {.depth = kDeepest});
  Require(std::ranges::none_of(map, &MapEntry::damaged), "a healthy file has no marks");
  RequireSame(Transcript(map, raw), Spelled(content, nullptr), "the map spells out the content");
  if (content.origin.encoding != instr::Encoding::kText) RequireFieldsFill(file, map);
  if (raw) RequirePointersLead(map);
  const instr::Record& one = random.Pick(content.records);
  const std::string query =
      random.OneIn(2) ? std::string(one.name.text()) : absl::StrCat(one.name.ref());
  RequireSame(Transcript(MapOf(file, {FunctionQuery(query), kDeepest}), raw),
              Spelled(content, &one), "the map of a function spells out that function");
}

}  // namespace profvet::fuzz

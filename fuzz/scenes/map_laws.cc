#include "fuzz/scenes/map_laws.h"

#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/lines.h"
#include "base/names.h"
#include "fuzz/harness/byte_map.h"
#include "fuzz/harness/target.h"
#include "fuzz/scenes/map_model.h"
#include "instr/check/map_writer.h"
#include "instr/salvage/explain.h"

namespace profvet::fuzz {
namespace {

using instr::Record;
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

std::string Line(const MapEntry& entry) {
  return absl::StrCat(entry.extent.offset, "+", entry.extent.size, " at depth ", entry.depth, ": ",
                      entry.field, " = ", entry.value, " (", entry.note,
                      entry.damaged ? ") !!\n" : ")\n");
}

std::string Explained(Bytes file, const salvage::ExplainOptions& options) {
  std::string lines;
  salvage::Explain(file, options, [&](const MapEntry& entry) {
    if (options.depth > 0 || entry.depth == 0) lines += Line(entry);
  });
  return lines;
}

// The sections of a cut file are those of the whole one, up to the cut.
void RequireMapOfCut(Bytes file, const OwnedEntries& model, Random& random) {
  const instr::RawSections at = instr::RawSegment::Open(file)->sections();
  const uint64_t cut = random.Between(8, random.Pick({at.header.size, at.names.offset}));
  std::string lines;
  for (auto [entry, owner] : model) {
    if (entry.depth > 0 || entry.extent.offset >= cut) continue;
    if (entry.extent.end() > cut && entry.field != "padding") {
      entry.note = "cut off: " + Plural(entry.extent.end() - cut, "byte") + " missing";
      entry.damaged = true;
    }
    entry.extent.size = std::min(entry.extent.end(), cut) - entry.extent.offset;
    lines += Line(entry);
  }
  if (cut >= at.header.size) {
    return RequireSame(Explained(file.substr(0, cut), {.depth = 0}), lines,
                       "a cut shortens the map");
  }
  lines = Line({{0, cut}, 0, "header", "unreadable", "", true});
  for (uint64_t i = 0; i < cut / 8; ++i) {
    lines += Line({{8 * i, 8},
                   1,
                   i == 0   ? "Magic"
                   : i == 1 ? "Version"
                            : absl::StrCat("word ", i),
                   Hex(Load<uint64_t>(&file[8 * i]))});
  }
  RequireSame(Explained(file.substr(0, cut), {}), lines, "a cut header is shown as words");
}

// Of several modules, the one that wrote the file gives the addresses.
void RequireMapWithProgram(Bytes file, const Program& program) {
  check::LayoutCache cache;
  const check::RawPart part = check::SplitRaw(file, cache)[0];
  const program::Module writer{.build_id = absl::StrJoin(program.profile.binary_ids, ""),
                               .records = {0x9000, 1},
                               .names = {0x2000, part.segment->sections().names.size}};
  std::vector<program::Module> modules(4, writer);
  modules[0].records = {};
  modules[1].names = {0, writer.names.size + 1};
  modules[2].build_id = "another";
  if (!writer.build_id.empty()) modules[2].records.address = 0;
  if (writer.build_id.empty()) modules.pop_back();
  std::string ours, expected;
  const check::MapOptions options{.depth = 9, .modules = modules};
  const auto sink = [&](const MapEntry& entry) { ours += Line(entry); };
  check::MapWriter map(file, options, sink);
  check::ExplainRawPart(part, part.layout->Names(), map);
  const OwnedEntries model = ModelMap(file, program, part.segment->header().names_delta + 0x7000);
  for (const auto& [entry, owner] : model) expected += Line(entry);
  RequireSame(ours, expected, "with the program, the map has the addresses of the process");
}

void RequireMapOfText(Bytes file, const instr::Profile& content,
                      const salvage::ExplainOptions& options,
                      absl::FunctionRef<bool(const Record*)> is_wanted) {
  std::multiset<std::string> ours, expected;
  salvage::Explain(file, options, [&](const MapEntry& entry) {
    const std::string kind =
        entry.extent.offset == 0 && content.flags != 0 ? KindOf(content.flags) : "";
    Require(!entry.damaged && entry.note.starts_with(kind), "the first lines give the kind");
    if (entry.field == "function")
      ours.insert(entry.value + entry.note.substr(kind.empty() ? 0 : kind.size() + 2));
  });
  for (const Record& record : content.records) {
    if (!is_wanted(&record)) continue;
    expected.insert(absl::StrCat(Shown(record), "hash ", Hex(record.hash), ", counters ",
                                 absl::StrJoin(record.counters, " ")));
  }
  RequireSame(absl::StrJoin(ours, "\n"), absl::StrJoin(expected, "\n"),
              "the map spells out the text");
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

void RequireMapOf(const Program& program, Random& random) {
  const std::string file = program.File();
  const Record& one = random.Pick(program.profile.records);
  const bool by_hash = random.OneIn(3);
  salvage::ExplainOptions options{.depth = random.Pick({1, 2, 3, 9, 9, 9})};
  if (random.OneIn(3)) {
    options.function.emplace(by_hash           ? Hex(one.hash)
                             : random.OneIn(2) ? Hex(one.name.ref())
                                               : std::string(one.name.text()));
  }
  const auto is_wanted = [&](const Record* owner) {
    return !options.function ||
           (owner != nullptr && (by_hash ? owner->hash == one.hash : owner->name == one.name));
  };
  if (program.dialect.encoding == instr::Encoding::kText) {
    return RequireMapOfText(file, program.profile, options, is_wanted);
  }
  const OwnedEntries model = ModelMap(file, program);
  std::string lines;
  for (auto [entry, owner] : model) {
    if (options.function) entry.depth -= 2;
    if (is_wanted(owner) && entry.depth <= options.depth) lines += Line(entry);
  }
  RequireSame(Explained(file, options), lines, "the map equals a plain model");
  if (program.dialect.encoding != instr::Encoding::kRaw) return;
  random.OneIn(3) ? RequireMapWithProgram(file, program) : RequireMapOfCut(file, model, random);
}

}  // namespace profvet::fuzz

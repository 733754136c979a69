// Property: any bytes, taken as an event log, give events or a finding. Each line is read as a
// table of fields says, each event survives being written and read again, and the ledger comes
// through any order of events.

#include "absl/strings/str_split.h"
#include "audit/ledger/ledger.h"
#include "audit/report/event_log.h"
#include "base/json_parse.h"
#include "base/rules.h"
#include "fuzz/audit/simulation.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::audit_log {
namespace {

using audit::Event;

// The fields of each kind, in the order of the kinds, as docs/event-log.md lists them.
constexpr const char* kFields[] = {
    "parent path counters flags build_id pattern stripped",
    "parent path counters flags build_id pattern stripped memory bitmap",
    "path memory bitmap",
    ("path outcome effect before after appended offset index size errno signal damaged build_id "
     "expected reason"),
    "function hash index address value path offset value_before value_after",
    "after removed",
    "memory bitmap",
    "memory bitmap",
    "memory bitmap",
    "memory bitmap",
    "path",
    "reason index function",
    "reason",
    "command label stack",
    "parent stack",
    "signal",
    "",
    "status signal parent_death exit_unseen stack",
    "path",
    "path to",
    "path size after removed",
    "path"};
static_assert(std::size(kFields) == std::size(format::kEventNames));

std::vector<std::string> FieldsOf(size_t kind) {
  return absl::StrSplit("pid module " + std::string(kFields[kind]), ' ', absl::SkipEmpty());
}

// What a missing field means. Missing counts are unknown, which is not the same as `[]`.
Json DefaultOf(const std::string& key) {
  const auto is = [&](const std::string& keys) { return keys.find(" " + key + " ") != keys.npos; };
  if (is(" memory bitmap before after ")) return nullptr;
  if (is(" stripped appended damaged removed parent_death exit_unseen ")) return false;
  if (is(" path to build_id pattern expected reason function command label ")) return "";
  if (is(" outcome effect ")) return key == "effect" ? "kept" : "written";
  return key == "stack" ? Json::array() : Json(0U);
}

// As the value is written again. Nothing if the field cannot take it.
std::optional<Json> Normalized(const std::string& key, const Json& value) {
  const Json absent = DefaultOf(key);
  if (value.type() != (absent.is_null() ? Json::value_t::array : absent.type()))
    return std::nullopt;
  const auto is_value = [&](const char* name) { return value == name; };
  if ((key == "outcome" && std::ranges::none_of(format::kWriteOutcomeNames, is_value)) ||
      (key == "effect" && std::ranges::none_of(format::kWriteEffectNames, is_value))) {
    return std::nullopt;
  }
  Json pairs = Json::array();
  if (!value.is_array()) return std::make_optional(value);
  for (const Json& pair : value) {
    if (!pair.is_array() || pair.size() != 2 || !pair[0].is_number_unsigned() ||
        !pair[1].is_number_unsigned() ||
        (key != "stack" && !pairs.empty() && pairs.back()[0] >= pair[0])) {
      return std::nullopt;
    }
    if (key == "stack" || pair[1] != 0U) pairs.push_back(pair);
  }
  return std::make_optional(pairs);
}

void CheckLine(absl::string_view text) {
  const Json line = ParseShallowJson(text).value;
  const Result<std::optional<Event>> event = audit::DecodeEvent(text);
  const auto refused = [&](const Rule& rule) {
    Require(!event.ok() && event.finding().rule == &rule && !event.finding().remedy.empty(),
            "a bad line is refused, with a remedy");
  };
  if (!line.contains("event") || !line.value("version", Json()).is_number_unsigned()) {
    return refused(kBadText);
  }
  if (line["version"] > 1U) return refused(kUnsupported);
  const size_t kind =
      std::ranges::find_if(format::kEventNames,
                           [&](const char* name) { return line["event"] == name; }) -
      format::kEventNames;
  if (kind == std::size(kFields)) return Require(event.ok() && !*event, "a new kind is ignored");
  Json expected = {{"version", 1}, {"event", line["event"]}};
  for (const std::string& key : FieldsOf(kind)) {
    const auto value =
        line.contains(key) ? Normalized(key, line[key]) : std::make_optional(DefaultOf(key));
    if (!value) return refused(kBadText);
    const bool is_always_there =
        key == "pid" || key == "outcome" || key == "effect" ||
        (line["event"] == "counter" && (key == "index" || key.starts_with("value")));
    if (is_always_there || *value != DefaultOf(key)) expected[key] = *value;
  }
  Require(event.ok() && *event, "a good line is read");
  using Fields = std::map<std::string, Json>;
  Require(Json::parse(audit::EncodeEvent(**event)).get<Fields>() == expected.get<Fields>(),
          "an event is written with the fields that it was read with");
}

// A line is cut if it starts like an event and is not JSON. Other odd lines are left to the tests.
void CheckLines(Bytes input, const std::vector<Event>& found, const Status& status) {
  std::vector<Event> expected;
  uint64_t number = 0;
  for (const absl::string_view line : absl::StrSplit(input, '\n')) {
    ++number;
    if (line.empty()) continue;
    CheckLine(line);
    const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
    if (line.front() == ' ' || line.back() == ' ' || !std::ranges::all_of(line, is_plain)) return;
    Result<std::optional<Event>> event = audit::DecodeEvent(line);
    constexpr Bytes kOpening = "{\"version\"";
    if (!event.ok() && kOpening.substr(0, line.size()) == line.substr(0, kOpening.size()) &&
        !Json::accept(line.begin(), line.end())) {
      expected.push_back({audit::events::Unobserved{"line " + std::to_string(number) +
                                                    " of the log was cut short"}});
      const size_t next = line.rfind(kOpening);
      if (next != line.npos) event = audit::DecodeEvent(line.substr(next));
      if (!event.ok()) continue;
    }
    if (!event.ok()) {
      return Require(!status.ok() && status.finding().line == number && found == expected,
                     "reading stops at the first bad line");
    }
    if (*event) expected.push_back(**event);
  }
  Require(status.ok() && found == expected, "a log gives the events of its lines");
}

void Check(Bytes input) {
  std::vector<Event> found;
  audit::Ledger ledger(
      {.find_counter_map = [](const auto&) { return nullptr; },
       .report = [](const Finding& it) { Require(!it.message.empty(), "a finding has a message"); },
       .process_ended = [](const audit::ProcessAccount&) {}});
  const Status status = audit::ReadEventLog(MemoryFile(input).path(), [&](const Event& event) {
    Require(RequireOk(audit::DecodeEvent(audit::EncodeEvent(event)), "a written event is read") ==
                event,
            "an event comes back unchanged");
    found.push_back(event);
    ledger.Add(event);
  });
  Require(status.ok() || status.finding().line.has_value(), "a refusal names the line");
  ledger.Finish();
  CheckLines(input, found, status);
}

// An event of any kind with some of its fields, which may be of the wrong type or cut short.
std::string SomeLine(Random& random) {
  const size_t kind = random.Below(std::size(kFields));
  Json line = {{"version", random.OneIn(32) ? 2 : 1},
               {"event", random.OneIn(32) ? "novel" : format::kEventNames[kind]}};
  for (const std::string& key : FieldsOf(kind)) {
    Json value = DefaultOf(random.OneIn(40) ? random.Pick({"pid", "to", "stack", "removed"}) : key);
    if (value.is_null() || value.is_array()) {
      value = Json::array();
      for (uint64_t left = random.Below(4), index = 0; left > 0; --left) {
        value.push_back(Json::array({index += random.Below(8), random.Interesting()}));
        if (random.OneIn(32)) value.back().push_back(1);
      }
    }
    if (value.is_number()) value = random.Interesting();
    if (value.is_boolean()) value = random.OneIn(2);
    if (value.is_string() && random.OneIn(value.get<std::string>().empty() ? 2 : 16)) value = "x";
    if (!random.OneIn(3)) line[key] = value;
  }
  const std::string text = JsonLine(line);
  return random.OneIn(8) ? text.substr(0, random.Below(text.size())) + random.Pick({"", "\n"})
                         : text;
}

// What no real run does: any kind of event, with any of the fields that steer the ledger.
std::string Deranged(const std::string& text, Random& random) {
  Json line = Json::parse(text);
  if (random.OneIn(2))
    line["event"] = format::kEventNames[random.Below(std::size(format::kEventNames))];
  line["outcome"] = format::kWriteOutcomeNames[random.Below(std::size(format::kWriteOutcomeNames))];
  line["effect"] = format::kWriteEffectNames[random.Below(std::size(format::kWriteEffectNames))];
  if (!line.contains("path")) line["path"] = "/program";
  line["to"] = random.Pick({"", "/pool-0", "/pool-1"});
  line["reason"] = random.Pick({"", "records", "value-nodes", "chdir"});
  line["expected"] = random.Pick({"", "", "/elsewhere"});
  line["build_id"] = random.Pick({"", "", "ab", "cd"});
  line["pattern"] = random.Pick({"", "%c"});
  line["flags"] = random.OneIn(4) ? format::kOneByteCounters >> 32 : 0;
  for (const char* flag : {"stripped", "damaged", "removed", "exit_unseen"})
    line[flag] = random.OneIn(4);
  for (const char* counts : {"memory", "before", "after"}) {
    if (!random.OneIn(4)) continue;
    line[counts] = Json::array({Json::array({random.Below(5), random.Interesting() | 1})});
  }
  return JsonLine(line);
}

std::string Generate(Random& random) {
  std::string log;
  if (!random.OneIn(4)) {
    for (uint64_t left = random.Between(1, 12); left > 0; --left) log += SomeLine(random);
    return log;
  }
  for (const Event& event : SimulateRun(random).events) {
    std::string line = audit::EncodeEvent(event);
    if (random.OneIn(4)) line = Deranged(line, random);
    if (!random.OneIn(16)) log += line;
  }
  return log;
}

const Registration kTarget({
    .name = "audit_log",
    .covers = "lib/audit/(report/event_log|ledger/(ledger|held_counts|file_books|module_book))",
    .run = Check,
    .generate = Generate,
    .dictionary = {R"("event":"sample")", R"("effect":"mapped")", R"("stripped":true)",
                   R"("module":0)", R"("flags":268435456)", "18446744073709551615"},
    .largest_input = 16384,
});

}  // namespace
}  // namespace profvet::fuzz::audit_log

#include "audit/report/event_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/json_parse.h"
#include "base/lines.h"
#include "base/rules.h"
#include "os/output_file.h"
#include "os/write_all.h"

namespace profvet::audit {
namespace {

// The fields that a payload has, in the order of the log. "outcome" and "effect" are not among
// them.
void VisitFields(auto& it, auto visit) {
  if constexpr (requires { it.load; }) VisitFields(it.load, visit);
  if constexpr (requires { it.parent; }) visit("parent", it.parent);
  if constexpr (requires { it.command; }) visit("command", it.command);
  if constexpr (requires { it.label; }) visit("label", it.label);
  if constexpr (requires { it.function; }) visit("function", it.function);
  if constexpr (requires { it.hash; }) visit("hash", it.hash);
  if constexpr (requires { it.index; }) visit("index", it.index);
  if constexpr (requires { it.address; }) visit("address", it.address);
  if constexpr (requires { it.value; }) visit("value", it.value);
  if constexpr (requires { it.path; }) visit("path", it.path);
  if constexpr (requires { it.to; }) visit("to", it.to);
  if constexpr (requires { it.counters; }) visit("counters", it.counters);
  if constexpr (requires { it.flags; }) visit("flags", it.flags);
  if constexpr (requires { it.build_id; }) visit("build_id", it.build_id);
  if constexpr (requires { it.pattern; }) visit("pattern", it.pattern);
  if constexpr (requires { it.stripped; }) visit("stripped", it.stripped);
  if constexpr (requires { it.appended; }) visit("appended", it.appended);
  if constexpr (requires { it.damaged; }) visit("damaged", it.damaged);
  if constexpr (requires { it.removed; }) visit("removed", it.removed);
  if constexpr (requires { it.offset; }) visit("offset", it.offset);
  if constexpr (requires { it.size; }) visit("size", it.size);
  if constexpr (requires { it.error; }) visit("errno", it.error);
  if constexpr (requires { it.expected; }) visit("expected", it.expected);
  if constexpr (requires { it.reason; }) visit("reason", it.reason);
  if constexpr (requires { it.value_before; }) visit("value_before", it.value_before);
  if constexpr (requires { it.value_after; }) visit("value_after", it.value_after);
  if constexpr (requires { it.status; }) visit("status", it.status);
  if constexpr (requires { it.signal; }) visit("signal", it.signal);
  if constexpr (requires { it.parent_death; }) visit("parent_death", it.parent_death);
  if constexpr (requires { it.exit_unseen; }) visit("exit_unseen", it.exit_unseen);
  if constexpr (requires { it.stack; }) visit("stack", it.stack);
  if constexpr (requires { it.look.memory; }) visit("memory", it.look.memory);
  if constexpr (requires { it.look.bitmap; }) visit("bitmap", it.look.bitmap);
  if constexpr (requires { it.before; }) visit("before", it.before);
  if constexpr (requires { it.after; }) visit("after", it.after);
}

void VisitEvent(auto& event, auto visit) {
  visit("pid", event.pid);
  visit("module", event.module);
  std::visit([&](auto& payload) { VisitFields(payload, visit); }, event.payload);
}

template <size_t... kKinds>
events::Payload EmptyPayloadOf(size_t kind, std::index_sequence<kKinds...>) {
  static const events::Payload kEmpty[] = {events::Payload(std::in_place_index<kKinds>)...};
  return kEmpty[kind];
}

template <typename T>
Json FieldToJson(const T& value) {
  return value;
}

Json FieldToJson(const std::optional<Counts>& counts) {
  Json pairs = Json::array();
  for (const Count& count : *counts) pairs.push_back(Json::array({count.index, count.value}));
  return pairs;
}

Json FieldToJson(const Stack& stack) {
  Json pairs = Json::array();
  for (const Frame& frame : stack) pairs.push_back(Json::array({frame.module, frame.address}));
  return pairs;
}

bool FieldFromJson(const Json& json, uint64_t& number) {
  if (json.is_number_unsigned()) number = json.get<uint64_t>();
  return json.is_number_unsigned();
}

bool FieldFromJson(const Json& json, bool& flag) {
  if (json.is_boolean()) flag = json.get<bool>();
  return json.is_boolean();
}

bool FieldFromJson(const Json& json, std::string& text) {
  if (json.is_string()) text = json.get<std::string>();
  return json.is_string();
}

bool FieldFromJson(const Json& json, std::optional<Counts>& counts) {
  if (!json.is_array()) return false;
  counts.emplace();
  for (const Json& pair : json) {
    Count count{};
    if (!pair.is_array() || pair.size() != 2 || !FieldFromJson(pair[0], count.index) ||
        !FieldFromJson(pair[1], count.value) ||
        (!counts->empty() && counts->back().index >= count.index)) {
      return false;
    }
    if (count.value != 0) counts->push_back(count);
  }
  return true;
}

bool FieldFromJson(const Json& json, Stack& stack) {
  return json.is_array() && std::all_of(json.begin(), json.end(), [&](const Json& pair) {
           Frame& frame = stack.emplace_back();
           return pair.is_array() && pair.size() == 2 && FieldFromJson(pair[0], frame.module) &&
                  FieldFromJson(pair[1], frame.address);
         });
}

template <typename Enum, size_t kSize>
bool NameFromJson(const Json& line, const char* key, const char* const (&names)[kSize],
                  Enum& value) {
  const auto field = line.find(key);
  if (field == line.end()) return true;
  const auto* name = std::ranges::find_if(names, [&](const char* it) { return *field == it; });
  if (name != std::end(names)) value = static_cast<Enum>(name - names);
  return name != std::end(names);
}

Finding BadLogLine(std::string message) {
  Finding finding(kBadText, std::move(message));
  finding.remedy = "Name a log that `profvet audit --log` or PROFVET_LOG wrote.";
  return finding;
}

// Splits a stream into lines, and feeds their events to a sink.
class LogLines {
 public:
  explicit LogLines(const EventSink& sink) : sink_(sink) {}

  Status Append(Bytes piece) {
    for (size_t end = piece.find('\n'); end != Bytes::npos; end = piece.find('\n')) {
      absl::StrAppend(&line_, piece.substr(0, end));
      piece.remove_prefix(end + 1);
      RETURN_IF_ERROR(EndLine());
    }
    absl::StrAppend(&line_, piece);
    if (line_.size() <= kLongestLogLine) return {};
    return AtThisLine(Finding(kLimitExceeded, "the line is longer than 1 GiB"));
  }

  Status EndLine() {
    const Status status = Feed();
    if (!status.ok()) return AtThisLine(status.finding());
    line_.clear();
    ++number_;
    return {};
  }

 private:
  Finding AtThisLine(Finding finding) const {
    finding.line = number_;
    return finding;
  }

  Status Feed() {
    ASSIGN_OR_RETURN(Bytes text, TextContent(line_));
    text = absl::StripAsciiWhitespace(text);
    if (text.empty()) return {};
    Result<std::optional<Event>> event = DecodeEvent(text);
    // Another process may have appended a whole line straight after a cut one.
    constexpr Bytes kOpening = "{\"version\"";
    const bool opens = absl::StartsWith(text, kOpening) || absl::StartsWith(kOpening, text);
    if (!event.ok() && opens && !Json::accept(text.begin(), text.end())) {
      sink_({events::Unobserved{absl::StrCat("line ", number_, " of the log was cut short")}});
      event = DecodeEvent(text.substr(std::min(text.rfind(kOpening), text.size())));
      if (!event.ok()) return {};
    }
    if (!event.ok()) return event.status();
    if (*event) sink_(**event);
    return {};
  }

  const EventSink& sink_;
  std::string line_;
  uint64_t number_ = 1;
};

}  // namespace

std::string EncodeEvent(const Event& event) {
  Json line = {{"version", format::kEventLogVersion},
               {"event", format::NameOf(event.kind())},
               {"pid", event.pid}};
  if (auto* write = std::get_if<events::Write>(&event.payload)) {
    line["outcome"] = format::NameOf(write->outcome);
    line["effect"] = format::NameOf(write->effect);
  }
  VisitEvent(event, [&]<typename T>(const char* key, const T& value) {
    // People read the zeros of a counter, too.
    const bool shown = event.kind() == EventKind::kCounter &&
                       (absl::StartsWith(key, "value") || absl::string_view(key) == "index");
    if (shown || value != T{}) line[key] = FieldToJson(value);
  });
  return JsonLine(line);
}

Result<std::optional<Event>> DecodeEvent(absl::string_view text) {
  const Json line = ParseShallowJson(text).value;
  uint64_t version = 0;
  if (!line.is_object() || !line.contains("event") || !line.contains("version") ||
      !FieldFromJson(line["version"], version)) {
    return BadLogLine("expected a JSON object with \"version\" and \"event\", not " + Quoted(text));
  }
  if (version > format::kEventLogVersion) {
    Finding finding(kUnsupported, absl::StrCat("the log has version ", version));
    finding.remedy = "Use the profvet release that wrote it.";
    return finding;
  }
  size_t kind = 0;
  if (!NameFromJson(line, "event", format::kEventNames, kind)) return std::optional<Event>();
  Event event{EmptyPayloadOf(kind, std::make_index_sequence<std::size(format::kEventNames)>())};
  const char* bad = nullptr;
  if (auto* write = std::get_if<events::Write>(&event.payload)) {
    if (!NameFromJson(line, "outcome", format::kWriteOutcomeNames, write->outcome)) bad = "outcome";
    if (!NameFromJson(line, "effect", format::kWriteEffectNames, write->effect)) bad = "effect";
  }
  VisitEvent(event, [&](const char* key, auto& value) {
    const auto field = line.find(key);
    if (field != line.end() && !FieldFromJson(*field, value)) bad = key;
  });
  if (bad == nullptr) return event;
  return BadLogLine(absl::StrCat("\"", bad, "\" has a value that it cannot take"));
}

Status ReadEventLog(const std::string& path, const EventSink& sink) {
  const Descriptor fd(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd.valid()) return ErrnoFinding(path, "open");
  LogLines lines(sink);
  std::string piece(size_t{1} << 16, '\0');
  for (;;) {
    const ssize_t size = read(fd.get(), piece.data(), piece.size());
    if (size < 0) return ErrnoFinding(path, "read");
    if (size == 0) return lines.EndLine().In(path);
    RETURN_IF_ERROR(lines.Append(Bytes(piece).substr(0, size)).In(path));
  }
}

Result<EventLogWriter> EventLogWriter::Create(const std::string& path) {
  EventLogWriter writer;
  writer.path_ = path;
  ASSIGN_OR_RETURN(writer.fd_, OpenStreamingOutput(path));
  return writer;
}

void EventLogWriter::Write(const Event& event) {
  if (!status_.ok()) return;
  const std::string line = EncodeEvent(event);
  if (!WriteAll(fd_.get(), line)) status_ = ErrnoFinding(path_, "write");
}

}  // namespace profvet::audit

#include "audit/ledger/event_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "base/lines.h"
#include "base/rules.h"
#include "os/output_file.h"
#include "os/write_all.h"

namespace profvet::audit {
namespace {

// Every field but "version", "event", "outcome" and "effect".
template <typename AnEvent, typename Visitor>
void VisitFields(AnEvent& event, Visitor visit) {
  visit("pid", event.pid);
  visit("module", event.module);
  visit("parent", event.parent);
  visit("command", event.command);
  visit("function", event.function);
  visit("hash", event.hash);
  visit("index", event.index);
  visit("address", event.address);
  visit("value", event.value);
  visit("path", event.path);
  visit("to", event.to);
  visit("counters", event.counters);
  visit("flags", event.flags);
  visit("build_id", event.build_id);
  visit("pattern", event.pattern);
  visit("stripped", event.stripped);
  visit("appended", event.appended);
  visit("damaged", event.damaged);
  visit("removed", event.removed);
  visit("offset", event.offset);
  visit("size", event.size);
  visit("errno", event.error);
  visit("expected", event.expected);
  visit("reason", event.reason);
  visit("value_before", event.value_before);
  visit("value_after", event.value_after);
  visit("status", event.status);
  visit("signal", event.signal);
  visit("parent_death", event.parent_death);
  visit("exit_unseen", event.exit_unseen);
  visit("memory", event.memory);
  visit("bitmap", event.bitmap);
  visit("before", event.before);
  visit("after", event.after);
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
      sink_({.kind = EventKind::kUnobserved,
             .reason = absl::StrCat("line ", number_, " of the log was cut short")});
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
               {"event", format::NameOf(event.kind)},
               {"pid", event.pid}};
  if (event.kind == EventKind::kWrite) {
    line["outcome"] = format::NameOf(event.outcome);
    line["effect"] = format::NameOf(event.effect);
  }
  VisitFields(event, [&]<typename T>(const char* key, const T& value) {
    // People read the zeros of a counter, too.
    const bool shown = event.kind == EventKind::kCounter &&
                       (absl::StartsWith(key, "value") || absl::string_view(key) == "index");
    if (shown || value != T{}) line[key] = FieldToJson(value);
  });
  return JsonLine(line);
}

Result<std::optional<Event>> DecodeEvent(absl::string_view text) {
  // Nothing of ours is nested deeper than a pair in a list. Dropping the rest bounds the recursion.
  const auto shallow = [](int depth, Json::parse_event_t, Json&) { return depth <= 3; };
  const Json line = Json::parse(text.begin(), text.end(), shallow, /*allow_exceptions=*/false);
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
  Event event;
  if (!NameFromJson(line, "event", format::kEventNames, event.kind)) return std::nullopt;
  const char* bad = nullptr;
  if (event.kind == EventKind::kWrite) {
    if (!NameFromJson(line, "outcome", format::kWriteOutcomeNames, event.outcome)) bad = "outcome";
    if (!NameFromJson(line, "effect", format::kWriteEffectNames, event.effect)) bad = "effect";
  }
  VisitFields(event, [&](const char* key, auto& value) {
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

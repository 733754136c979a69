#include "xray/report/convert.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "base/json.h"
#include "base/names.h"
#include "xray/report/calls.h"

namespace profvet::xray {
namespace {

// A JSON string is also a YAML one.
std::string QuotedText(absl::string_view text) {
  std::string quoted = JsonLine(std::string(text));
  quoted.pop_back();
  return quoted;
}

uint64_t EarliestTsc(const Log& log) {
  uint64_t earliest = UINT64_MAX;
  Findings reported_later(0);
  for (const Thread& thread : log.threads) {
    ThreadReader reader(log, thread, reported_later);
    for (auto batch = reader.Next(); !batch.empty(); batch = reader.Next()) {
      const auto* first = std::ranges::find_if(batch, IsEvent, &Record::kind);
      if (first == batch.end()) continue;
      earliest = std::min(earliest, first->tsc);
      break;
    }
  }
  return earliest;
}

// An event is left open until the next one starts, because its arguments come after it.
class ChromeTraceWriter final : public CallVisitor {
 public:
  ChromeTraceWriter(const Log& log, FunctionNames& names, TextSink& out)
      : log_(log), names_(names, QuotedText), out_(out), origin_(EarliestTsc(log)) {
    out_.Append(R"({"version":1,"displayTimeUnit":"ns","traceEvents":[)");
  }

  void StartThread(const Thread& thread) override {
    thread_fields_ = absl::StrCat(R"(,"pid":)", thread.process, R"(,"tid":)", thread.id);
  }

  void Enter(const Record& entry) override { Begin("B", names_[entry.id], entry.tsc); }

  void Leave(const Call& call) override {
    Begin("E", names_[call.function], call.end_tsc);
    if (call.unfinished) AddArgument("unfinished", "true");
  }

  void Other(const Record& record, const BufferReader& reader) override {
    if (record.kind == Kind::kArgument) {
      // As a string: JSON readers round numbers above 2^53.
      AddArgument(absl::StrCat("arg", arguments_), absl::StrCat("\"", record.value, "\""));
    } else if (HasPayload(record.kind)) {
      const bool typed = record.kind == Kind::kTypedEvent;
      Begin("i", typed ? R"("typed event")" : R"("custom event")", record.tsc);
      if (typed) AddArgument("type", absl::StrCat(record.id));
      AddArgument("data", QuotedText(Printable(reader.Payload(record))));
    }
  }

  void Finish() { out_.Append(Closing(), "\n]}\n"); }

 private:
  absl::string_view Closing() const {
    if (!started_) return "";
    return arguments_ > 0 ? "}}" : "}";
  }

  void Begin(absl::string_view phase, absl::string_view name, uint64_t tsc) {
    const double seconds = log_.Seconds(tsc > origin_ ? tsc - origin_ : 0);
    const int64_t nanoseconds = std::llround(std::min(seconds * 1e9, 9e18));
    out_.Append(Closing(), started_ ? ",\n" : "\n", R"({"name":)", name, R"(,"ph":")", phase, "\"",
                thread_fields_, R"(,"ts":)", nanoseconds / 1000, ".",
                absl::Dec(nanoseconds % 1000, absl::kZeroPad3));
    started_ = true;
    arguments_ = 0;
  }

  void AddArgument(absl::string_view name, absl::string_view value) {
    out_.Append(arguments_++ == 0 ? R"(,"args":{")" : ",\"", name, "\":", value);
  }

  const Log& log_;
  EscapedNames names_;
  TextSink& out_;
  uint64_t origin_;
  std::string thread_fields_;
  bool started_ = false;
  size_t arguments_ = 0;
};

}  // namespace

void WriteChromeTrace(const Log& log, FunctionNames& names, Findings& findings, TextSink& out) {
  ChromeTraceWriter writer(log, names, out);
  CallWalker(log, findings).Walk(writer);
  writer.Finish();
}

void WriteYaml(const Log& log, EventOrder order, FunctionNames& names, Findings& findings,
               TextSink& out) {
  static constexpr absl::string_view kKinds[] = {"function-enter",     "function-exit",
                                                 "function-tail-exit", "function-enter-arg",
                                                 "custom-event",       "typed-event"};
  const auto flag = [&](uint32_t bit) {
    return (log.header.clock_flags & bit) != 0 ? "true" : "false";
  };
  out.Append("---\nheader:\n  version:         ", log.header.version,
             "\n  type:            ", log.header.mode,
             "\n  constant-tsc:    ", flag(wire::kConstantTsc),
             "\n  nonstop-tsc:     ", flag(wire::kNonstopTsc),
             "\n  cycle-frequency: ", log.header.ticks_per_second, "\nrecords:");
  EscapedNames quoted(names, QuotedText);
  bool any = false;
  ForEachEvent(log, order, findings, [&](const Event& event) {
    any = true;
    if (HasPayload(event.kind)) {
      out.Append("\n  - { type: ", event.id);
    } else {
      out.Append("\n  - { type: 0, func-id: ", event.id, ", function: ", quoted[event.id]);
    }
    if (!event.arguments.empty()) {
      out.Append(", args: [ ", absl::StrJoin(event.arguments, ", "), " ]");
    }
    out.Append(", cpu: ", event.cpu, ", thread: ", event.thread, ", process: ", event.process,
               ", kind: ", kKinds[static_cast<size_t>(event.kind)], ", tsc: ", event.tsc,
               ", data: ", event.data.empty() ? "''" : QuotedText(Printable(event.data)), " }");
  });
  out.Append(any ? "" : " []", "\n...\n");
}

}  // namespace profvet::xray

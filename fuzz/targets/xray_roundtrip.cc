// Property: a log of any mode and version, with its buffers in any order, decodes to the events
// that it was made of. So do its ring file and its basic-mode form. Each report of it says what a
// plain list of its calls says.

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/json.h"
#include "base/md5.h"
#include "base/names.h"
#include "base/rules.h"
#include "fuzz/harness/target.h"
#include "fuzz/xray/log_generator.h"
#include "fuzz/xray/plain_reader.h"
#include "xray/check/explain.h"
#include "xray/io/writer.h"
#include "xray/report/account_report.h"
#include "xray/report/convert.h"
#include "xray/report/durations.h"
#include "xray/report/stacks.h"

namespace profvet::fuzz::xray_roundtrip {
namespace {

using absl::StrAppend;
using absl::StrCat;
using xray::Event;
using xray::TextSink;

constexpr char kOddName[] = "a;\"b\n";

std::string NameOf(uint32_t id) { return id == 1 ? "f()" : id == 3 ? kOddName : StrCat("#", id); }

std::string Words(absl::string_view text) {
  return absl::StrJoin(absl::StrSplit(text, ' ', absl::SkipEmpty()), " ");
}

struct Case {
  std::string Time(uint64_t ticks) const { return xray::DurationText(ticks / rate); }

  const xray::Log& log;
  const std::vector<Event>& events;
  double rate;
  std::vector<PlainCall> calls = PlainCalls(events);
  xray::FunctionNames names{{"_Z1fv", "", kOddName}};
  Findings findings{};
};

void CheckDurationText(double seconds) {
  const std::string text = xray::DurationText(seconds);
  char* unit = nullptr;
  const double amount = std::strtod(text.c_str(), &unit);
  const std::map<std::string, double> units = {{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}};
  Require(std::abs(amount * units.at(unit) - seconds) <= 0.0051 * seconds &&
              (seconds >= 999 || (amount >= 1 && unit - text.c_str() == (amount < 100 ? 4 : 3))),
          "a duration has three digits, and reads back");
}

void CheckAccount(Case& c, Random& random) {
  const auto filter = random.OneIn(3) ? xray::CallFilter::kRecursiveOnly : xray::CallFilter::kAll;
  const auto accounts = xray::Account(c.log, c.findings, filter);
  Require(accounts == PlainAccount(c.events, filter), "account agrees with the model");

  const size_t column = random.Below(10);
  const bool descending = random.OneIn(2);
  std::vector<xray::AccountRow> rows;
  std::multimap<
      std::pair<uint64_t, std::string>, std::array<std::string, 3>,
      std::function<bool(std::pair<uint64_t, std::string>, std::pair<uint64_t, std::string>)>>
      sorted([&](const auto& a, const auto& b) { return descending ? a > b : a < b; });
  for (const xray::FunctionAccount& a : accounts) {
    const std::string name = NameOf(a.function);
    const std::string place = a.function == 2 ? "a.c:2:1" : "";
    rows.push_back({a, c.names.Name(a.function), place});
    const uint64_t numbers[] = {a.function, a.count, a.min, a.median, a.p90,
                                a.p99,      a.max,   a.sum, a.self,   0};
    std::string text = absl::StrFormat("%8d%12d", a.function, a.count);
    std::string csv = StrCat(a.function, ",", a.count);
    for (size_t i = 2; i < 9; ++i) {
      if (i == 8) {
        StrAppend(&csv, ",\"", place.empty() ? "(unknown)" : place, "\",\"",
                  a.function == 3 ? R"(a;""b\x0a)" : name, "\"");
      }
      absl::StrAppendFormat(&text, " %7s", c.Time(numbers[i]));
      absl::StrAppendFormat(&csv, ",%e", numbers[i] / c.rate);
    }
    Json json = {{"funcid", a.function}, {"count", a.count}, {"min", a.min}, {"med", a.median},
                 {"90p", a.p90},         {"99p", a.p99},     {"max", a.max}, {"sum", a.sum},
                 {"self", a.self},       {"func", name}};
    if (!place.empty()) json["location"] = place;
    sorted.insert({{numbers[column], column == 9 ? name : ""},
                   {StrCat(text, "  ", Printable(name), place.empty() ? "" : "  ", place, "\n"),
                    csv + "\n", json.dump() + ","}});
  }
  std::string wanted[] = {
      "  funcid       count     min     med     90p     99p     max     sum    self  function\n",
      "funcid,count,min,median,90%ile,99%ile,max,sum,debug,function,self\n", ""};
  for (const auto& [key, forms] : sorted) {
    for (size_t i = 0; i < 3; ++i) wanted[i] += forms[i];
  }
  SortAccounts(rows, column, descending);
  RequireSame(CollectText([&](TextSink& out) { WriteAccountText(c.log, rows, out); }), wanted[0],
              "the table has the accounts");
  RequireSame(CollectText([&](TextSink& out) { WriteAccountCsv(c.log, rows, out); }), wanted[1],
              "the CSV has the accounts");
  const Json json = Json::parse(
      CollectText([&](TextSink& out) { WriteAccountJson(c.log, rows, Findings(), out); }));
  std::string functions;
  for (const Json& function : json.at("functions")) functions += function.dump() + ",";
  RequireSame(functions, wanted[2], "the JSON has the accounts");
  Require(json.at("version") == 1 && json.at("ticks_per_second") == c.log.header.ticks_per_second,
          "the JSON has its version and the clock's rate");
}

// Account has walked the log once, and has named the functions that it lists.
void CheckNotes(const Case& c) {
  std::set<size_t> exits;
  size_t unfinished = 0;
  for (const PlainCall& call : c.calls)
    call.unfinished ? ++unfinished : exits.insert(call.exit).second;
  const auto is_exit = [](const Event& it) { return IsFunction(it.kind) && !IsEntry(it.kind); };
  const size_t stray = std::ranges::count_if(c.events, is_exit) - exits.size();
  const std::string note =
      StrCat("no entry for ", Plural(stray, "call"), ", and no exit for ", unfinished, " ");
  Require(stray + unfinished == 0 ? c.findings.empty()
                                  : absl::StrContains(DescribeFindings(c.findings.list()), note),
          "unmatched calls are counted");
}

void CheckStacks(Case& c, Random& random) {
  const bool apart = random.OneIn(2);
  const bool by_count = random.OneIn(2);
  const bool per_thread = apart && random.OneIn(2);
  struct Stack {
    uint32_t thread;
    std::vector<size_t> frames;
    std::string name, folded;
    uint64_t weights[2], total;  // Self time, and count.
  };
  std::vector<Stack> stacks;
  std::map<std::tuple<uint32_t, uint32_t, std::vector<uint32_t>>, size_t> known;
  for (const PlainCall& call : c.calls) {
    const Event where = apart ? c.events[call.entry] : Event();
    const auto [found, added] =
        known.try_emplace({where.process, where.thread, call.stack}, stacks.size());
    if (added) {
      Stack stack{where.thread, {}, "", apart ? StrCat(";thread_", where.thread) : ""};
      const std::vector<uint32_t> callers(call.stack.begin(), call.stack.end() - 1);
      if (!callers.empty()) stack = stacks[known.at({where.process, where.thread, callers})];
      stack.frames.push_back(stacks.size());
      const std::string name = Printable(NameOf(call.stack.back()));
      stacks.push_back({where.thread, stack.frames, name,
                        StrCat(stack.folded, ";", call.stack.back() == 3 ? R"(a:"b\x0a)" : name)});
    }
    stacks[found->second].weights[0] += call.self;
    stacks[found->second].weights[1] += call.unfinished ? 0 : 1;
    stacks[found->second].total += call.ticks;
  }
  std::string folded;
  std::map<uint32_t, std::vector<const Stack*>> groups;
  for (const Stack& stack : stacks) {
    const uint64_t weight = stack.weights[by_count];
    if (weight > 0) StrAppend(&folded, stack.folded.substr(1), " ", weight, "\n");
    groups[per_thread ? stack.thread : 0].push_back(&stack);
  }
  std::string top = Plural(stacks.size(), "distinct stack") + "\n";
  for (const auto& [thread, group] : groups) {
    for (const int weight : {0, 1}) {
      StrAppend(&top, "\nTop stacks ", per_thread ? StrCat("of thread ", thread) : "",
                weight == 0 ? " by self time:\n" : " by count:\n");
      std::vector<const Stack*> left = group;
      for (int shown = 0; shown < 10 && !left.empty(); ++shown) {
        const Stack* heaviest =
            std::ranges::max(left, {}, [&](auto* it) { return it->weights[weight]; });
        std::erase(left, heaviest);
        StrAppend(&top, "\nlevel count total self function",
                  apart ? StrCat(" (thread ", heaviest->thread, ")\n") : "\n");
        for (const size_t frame : heaviest->frames) {
          const Stack& it = stacks[frame];
          StrAppend(&top, " ", it.frames.size() - 1, " ", it.weights[1], " ", c.Time(it.total), " ",
                    c.Time(it.weights[0]), " ", it.name, "\n");
        }
      }
    }
  }
  const auto threads = apart ? xray::Threads::kApart : xray::Threads::kMerged;
  const auto weight = by_count ? xray::StackWeight::kCount : xray::StackWeight::kSelfTime;
  const auto nodes = BuildStacks(c.log, threads, c.findings);
  RequireSame(
      CollectText([&](TextSink& out) { WriteFoldedStacks(nodes, threads, weight, c.names, out); }),
      folded, "the folded stacks are the model's");
  RequireSame(Words(CollectText(
                  [&](TextSink& out) { WriteTopStacks(c.log, nodes, per_thread, c.names, out); })),
              Words(top), "the top stacks are the model's");
}

void CheckTrace(Case& c) {
  Json trace = Json::parse(
      CollectText([&](TextSink& out) { WriteChromeTrace(c.log, c.names, c.findings, out); }));
  Json& items = trace.at("traceEvents");
  const uint64_t origin = std::ranges::min(c.events, {}, &Event::tsc).tsc;
  size_t next = 0;
  const auto expect = [&](const Event& at, const std::string& name, const char* phase,
                          const Json& arguments) {
    Require(next < items.size(), "the trace has every event");
    Json& item = items[next++];
    const double microseconds = std::min((at.tsc - origin) / c.rate * 1e6, 9e15);
    Require(item["name"] == name && item["ph"] == phase && item["pid"] == at.process &&
                item["tid"] == at.thread && item["args"] == arguments &&
                std::abs(item["ts"].get<double>() - microseconds) < 0.00051 + microseconds * 1e-14,
            "the trace has the model's events");
  };
  for (size_t i = 0; i < c.events.size(); ++i) {
    const Event& event = c.events[i];
    const bool typed = event.kind == xray::Kind::kTypedEvent;
    Json arguments;
    for (const uint64_t value : event.arguments) {
      const std::string key = StrCat("arg", arguments.size());
      arguments[key] = StrCat(value);
    }
    if (typed) arguments["type"] = event.id;
    if (HasPayload(event.kind)) arguments["data"] = Printable(event.data);
    if (HasPayload(event.kind))
      expect(event, typed ? "typed event" : "custom event", "i", arguments);
    if (IsEntry(event.kind)) expect(event, NameOf(event.id), "B", arguments);
    for (const PlainCall& call : std::views::reverse(c.calls)) {
      if (call.exit != i) continue;
      expect(event, NameOf(call.stack.back()), "E",
             call.unfinished ? Json{{"unfinished", true}} : Json());
    }
  }
  Require(next == items.size(), "the trace has no other events");
}

// Each record's entry says what its bytes do, and those of events have the events' times.
void CheckExplained(Case& c, Bytes file) {
  std::multiset<std::string> wanted;
  for (const Event& event : c.events) {
    const bool typed = event.kind == xray::Kind::kTypedEvent;
    wanted.insert(StrCat(KindName(event.kind), " ",
                         IsFunction(event.kind) ? NameOf(event.id) : "'" + event.data + "'",
                         " tsc ", event.tsc, typed ? StrCat(", type ", event.id) : "",
                         c.log.basic() ? StrCat(", cpu ", event.cpu) : ""));
    for (const uint64_t value : event.arguments) wanted.insert(StrCat("CallArgument ", value, " "));
  }
  std::multiset<std::string> found;
  size_t counted = 0, buffers = 0;
  std::string parts, outline;
  const auto take = [&](const MapEntry& entry) {
    Require(!entry.damaged, "a valid log has no damaged part");
    if (entry.depth == 0) counted += std::strtoull(entry.value.c_str(), nullptr, 10);
    const auto number = [&](size_t at, size_t size) {
      return Load<uint64_t>(
          (std::string(file.substr(entry.extent.offset + at, size)) + std::string(8, '\0')).data());
    };
    if (entry.depth == 0 && entry.extent.offset > 0) {
      const size_t ids = c.log.basic() || file[0] > 1 ? 16 : 0;
      const uint64_t process = file[0] < 3 ? 0 : number(c.log.basic() ? 20 : 49, 4);
      RequireSame(StrCat(entry.field, ": ", entry.note),
                  StrCat(c.log.basic() ? "records" : StrCat("buffer ", buffers++), ": thread ",
                         number(ids + !c.log.basic(), 4), ", process ", process),
                  "a buffer has its number and its thread");
      StrAppend(&outline,
                c.log.basic() ? ""
                : file[0] > 1 ? "BufferExtents NewBuffer WallTime "
                              : "NewBuffer WallTime ",
                c.log.basic() ? ""
                : file[0] > 2 ? "Pid NewCPUId "
                              : "NewCPUId ",
                c.log.basic() || file[0] > 1 ? "body " : "body unused ");
    }
    if (entry.depth == 1 && entry.extent.offset >= 32) StrAppend(&parts, entry.field, " ");
    std::optional<std::string> value;
    if (entry.field == "BufferExtents") value = Plural(number(1, 8), "byte");
    if (entry.field == "NewBuffer") value = StrCat("thread ", number(1, 4));
    if (entry.field == "Pid") value = StrCat(number(1, 4));
    if (entry.field == "WallTime") value = absl::StrFormat("%d.%06d s", number(1, 8), number(9, 4));
    if (entry.field == "NewCPUId") value = StrCat("cpu ", number(1, 2), ", tsc ", number(3, 8));
    if (entry.field == "TSCWrap") value = StrCat("tsc ", number(1, 8));
    if (value) return RequireSame(entry.value, *value, "a record is explained by its bytes");
    if (entry.depth < 2 || entry.field == "EndOfBuffer") return;
    const std::string delta = entry.extent.size == 8 ? StrCat(", +", number(4, 4)) : "";
    Require(absl::EndsWith(entry.note, delta), "a function record shows its delta");
    found.insert(StrCat(entry.field, " ", entry.value, " ", absl::StripSuffix(entry.note, delta)));
  };
  MapLog(c.log, {}, c.names, take, c.findings);
  RequireSame(absl::StrJoin(found, "\n"), absl::StrJoin(wanted, "\n"), "the map has the events");
  RequireSame(parts, outline, "each buffer has its preamble and its body");
  Require(counted == c.events.size(), "the buffers count their events");

  std::set<uint32_t> unknown;
  for (const Event& event : c.events) {
    if (IsFunction(event.kind) && event.id > 3) unknown.insert(event.id);
  }
  Findings findings;
  c.names.ReportUnknown(c.log, findings);
  Require(unknown.empty() ? findings.empty()
                          : absl::StrContains(DescribeFindings(findings.list()),
                                              StrCat("1 to 3; the log has ", unknown.size(),
                                                     " more, such as ", *unknown.begin())),
          "functions outside the map are counted");
}

void CheckFailedOutput(Case& c) {
  int writes = 0;
  TextSink out([&](Bytes) { return ++writes == 1 ? Status(Finding(kIoError, "full")) : Status(); });
  WriteYaml(c.log, xray::EventOrder::kByThread, c.names, c.findings, out);
  Require(!out.Flush().ok() && writes == 1, "nothing is written after a write that failed");
}

void RequireEvents(Bytes log, const std::vector<Event>& events, absl::string_view property) {
  const DecodedXrayLog decoded = DecodeXrayLog(log);
  RequireSame(DescribeFindings(decoded.errors) + DescribeEvents(decoded.events),
              DescribeEvents(events), property);
}

void Check(Bytes input) {
  // High quantiles need more calls than an input has bytes to choose.
  Random seeded(Md5Hash(input));
  Random steered = Random::Replaying(input);
  const bool long_run = seeded.OneIn(16);
  auto [bytes, events] = long_run ? GenerateXrayLog(seeded, 1000) : GenerateXrayLog(steered);
  const uint64_t rate =
      seeded.Pick({1'000'000'000ULL, 2'994'375'123ULL, 24'000'000ULL, 1000ULL, 0ULL});
  Store(&bytes[8], rate);
  RequireEvents(bytes, events, "a log decodes to its events");
  if (bytes[0] == 5) RequireEvents(AsRingFile(bytes), events, "a ring decodes to its events");
  CheckDurationText(std::pow(10, seeded.Below(13) - 9.0) *
                    seeded.Pick({1.0, 9.994, 9.996, seeded.Between(1000, 9999) / 1e3}));

  Findings findings;
  const xray::Log log = RequireOk(OpenLog(xray::Source(bytes), findings), "a valid log opens");
  Require(findings.list().size() == (rate == 0 ? 1 : 0), "only a missing rate draws a finding");
  Require(xray::LooksLikeLog(bytes) == (rate != 0 || !log.basic()), "a log is recognised");
  Case c{log, events, rate == 0 ? 1e9 : rate};
  CheckAccount(c, seeded);
  CheckNotes(c);
  if (long_run) return;
  CheckStacks(c, seeded);
  seeded.OneIn(2) ? CheckTrace(c) : CheckExplained(c, bytes);
  if (seeded.OneIn(8)) CheckFailedOutput(c);
  Require(c.findings.Count(Severity::kWarning) == 0, "a valid log draws no warning");

  uint64_t left_out = 0;
  const std::string basic = CollectText([&](TextSink& out) {
    left_out = WriteBasicLog(log, xray::EventOrder::kByTime, findings, out);
  });
  Require(left_out == std::erase_if(events, [](const Event& it) { return HasPayload(it.kind); }) &&
              basic.substr(4, 20) == bytes.substr(4, 12) + std::string(8, '\0'),
          "the basic-mode form has the same clock, and counts what it leaves out");
  for (Event& event : events) event.cpu %= 256;
  RequireEvents(basic, events, "the basic-mode form has the same calls");
  for (uint64_t at = 32, last = 0; at < basic.size(); at += 32) {
    const auto tsc = basic[at] == 0 ? Load<uint64_t>(&basic[at + 8]) : last;
    Require(std::exchange(last, tsc) <= tsc, "the basic-mode form is in time order");
  }
}

const Registration kTarget({
    .name = "xray_roundtrip",
    .covers = "lib/xray/(report/|.*/(decoder|events|explain|reader|writer))",
    .run = Check,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::xray_roundtrip

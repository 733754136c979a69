// XRay logs for llvm-xray: the events of `convert` and the figures of `account` are compared with
// profvet's.

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/tools/exercise.h"
#include "fuzz/xray/log_builder.h"
#include "fuzz/xray/log_generator.h"
#include "fuzz/xray/plain_reader.h"
#include "xray/io/writer.h"
#include "xray/report/account_report.h"
#include "xray/report/convert.h"

namespace profvet::fuzz::xray_exercise {
namespace {

constexpr char kConvert[] = "convert --output-format=yaml --output=out";
constexpr char kAccount[] = "account --keep-going --deduce-sibling-calls --format=csv --output=out";
// These three are rows of the table in docs/xray.md.
constexpr char kFiller[] = "version-1-filler";
constexpr char kBufferOrder[] = "buffers-out-of-order";
constexpr char kEarlyThread[] = "thread-starts-earlier";
constexpr char kStaleFunction[] = "custom-event-has-a-function";  // See docs/llvm-defects.md.

// Whether a log is of basic mode, and its version.
using Formats = std::set<std::pair<bool, uint16_t>>;

// The value after "KEY: " in a record of the YAML.
absl::string_view Field(absl::string_view record, absl::string_view key, char end = ',') {
  const size_t at = record.find(absl::StrCat(" ", key, ": "));
  if (at == record.npos) return "";
  record.remove_prefix(at + key.size() + 3);
  return record.substr(0, record.find(end));
}

// One line for each event, without its payload and without what this version does not record.
// They are sorted, since the tools order the events of different threads differently.
std::string Events(absl::string_view yaml, uint16_t version, bool with_ids_of_custom_events) {
  std::vector<std::string> events;
  for (absl::string_view record : absl::StrSplit(yaml, "\n  - {")) {
    if (!absl::StartsWith(record, " type: ")) continue;
    record = record.substr(0, record.find(" data: "));
    const absl::string_view kind = Field(record, "kind");
    absl::string_view id = Field(record, kind == "typed-event" ? "type" : "func-id");
    if (kind == "custom-event" && !with_ids_of_custom_events) id = "";
    const absl::string_view process = version < 3 ? "" : Field(record, "process");
    events.push_back(
        absl::StrCat("thread ", Field(record, "thread"), " at ", Field(record, "tsc"), ": ", kind,
                     " ", id.empty() ? "0" : id, " process ", process.empty() ? "0" : process,
                     " cpu ", version < 4 && kind == "custom-event" ? "0" : Field(record, "cpu"),
                     " arguments ", Field(record, "args", ']')));
  }
  std::ranges::sort(events);
  return absl::StrJoin(events, "\n");
}

Result<xray::Log> Open(Bytes file) {
  Findings ignored;
  return OpenLog(xray::Source(std::string(file)), ignored);
}

// The rows of `account`, without the columns that follow its figures.
std::string Figures(absl::string_view csv) {
  std::string text;
  for (const absl::string_view row : absl::StrSplit(csv, '\n', absl::SkipEmpty())) {
    std::vector<absl::string_view> columns = absl::StrSplit(row, ',');
    columns.resize(8);
    absl::StrAppend(&text, absl::StrJoin(columns, ","), "\n");
  }
  return text;
}

// Why llvm-xray may account for this log wrongly, if it may.
absl::string_view AccountErratum(const xray::Log& log, const std::vector<xray::Event>& events) {
  if (log.basic()) {
    const auto first = std::ranges::find(events, log.buffers[0].thread, &xray::Event::thread);
    return first->tsc > std::ranges::min(events, {}, &xray::Event::tsc).tsc ? kEarlyThread : "";
  }
  for (const xray::Thread& thread : log.threads) {
    if (thread.buffers.size() > 16 || !std::ranges::is_sorted(thread.buffers)) return kBufferOrder;
  }
  return log.threads.size() > 1 ? kEarlyThread : "";  // It reads them in the order of a hash.
}

Verdict JudgeAccount(const xray::Log& log, const std::vector<xray::Event>& events, Bytes csv,
                     absl::string_view what) {
  // llvm-xray does not tell apart threads that have one id in two processes.
  std::set<uint32_t> ids;
  for (const xray::Thread& thread : log.threads) ids.insert(thread.id);
  if (events.empty() || ids.size() < log.threads.size()) return {};
  Findings ignored;
  std::vector<xray::AccountRow> rows;
  for (const xray::FunctionAccount& account : Account(log, ignored)) rows.push_back({account});
  const std::string ours =
      CollectText([&](xray::TextSink& out) { WriteAccountCsv(log, rows, out); });
  return Labelled(Compare(Figures(ours), Figures(csv), what, {{"", "accounts"}}),
                  AccountErratum(log, events));
}

class XrayExercise final : public Exercise {
 public:
  explicit XrayExercise(Formats formats) : formats_(std::move(formats)) {}

  ToolCase Generate(Random& random) const override {
    std::string file = GenerateXrayLog(random).bytes;
    while (!Takes(*Open(file))) file = GenerateXrayLog(random).bytes;
    const bool damaged = !random.OneIn(3);
    ToolCase made{.activity = damaged ? "damaged XRay logs" : "valid XRay logs",
                  .arguments = kConvert,
                  .inputs = {{"1.xray", damaged ? Damage(file, random, MutateFields) : file}},
                  .damaged = damaged};
    if (!damaged && random.OneIn(2)) {
      made.arguments = kAccount;
      // No erratum applies to a basic-mode log in time order.
      if (!formats_.contains({true, 3}) || random.OneIn(2)) return made;
      made.inputs[0].content = CollectText([&](xray::TextSink& out) {
        Findings ignored;
        WriteBasicLog(*Open(file), xray::EventOrder::kByTime, ignored, out);
      });
    } else if (random.OneIn(2)) {
      made.judged = false;
      made.arguments = random.Pick(
          {"account --keep-going --deduce-sibling-calls", "stack --keep-going",
           "stack --aggregate-threads --keep-going", "graph --keep-going --deduce-sibling-calls",
           "fdr-dump --verify", "convert --output-format=trace_event --output=out",
           "convert --output-format=raw --output=out"});
    }
    return made;
  }

  std::string Describe(const ToolCase& tool_case) const override {
    const Result<xray::Log> log = Open(tool_case.inputs[0].content);
    return !log.ok() ? "a file that is no log" : log->basic() ? "a basic-mode log" : "an FDR log";
  }

  Result<Verdict> Judge(const ToolCase& tool_case, const ToolAnswer& answer,
                        const Scratch&) const override {
    const std::string& file = tool_case.inputs[0].content;
    const std::string what = Describe(tool_case);
    const DecodedXrayLog decoded = DecodeXrayLog(file);
    if (!decoded.errors.empty()) return AcceptedDespite(decoded.errors[0], what, answer);
    // A tool may refuse what profvet warns of, or take it.
    if (!decoded.findings.empty()) return Verdict();
    ASSIGN_OR_RETURN(const xray::Log log, Open(file));
    if (!Takes(log)) return Verdict();
    const absl::string_view erratum = HasFillerThatLlvmMisreads(file, log) ? kFiller : "";
    if (!answer.ending.succeeded()) return Labelled(Refused(what, answer), erratum);
    if (tool_case.arguments == kAccount) {
      return JudgeAccount(log, decoded.events, answer.output, what);
    }
    const std::string ours = CollectText([&](xray::TextSink& out) {
      xray::FunctionNames names;
      Findings ignored;
      xray::WriteYaml(log, xray::EventOrder::kByThread, names, ignored, out);
    });
    const auto compare = [&](bool all) {
      return Compare(Events(ours, log.header.version, all),
                     Events(answer.output, log.header.version, all), what, {{"", "events"}});
    };
    const Verdict rest = compare(false);
    return rest.kind.empty() ? Labelled(compare(true), kStaleFunction) : Labelled(rest, erratum);
  }

 private:
  bool Takes(const xray::Log& log) const {
    return formats_.contains({log.basic(), log.header.version});
  }

  Formats formats_;
};

}  // namespace
}  // namespace profvet::fuzz::xray_exercise

namespace profvet::fuzz {

Status AddXrayExercise(Probe probe, Curriculum& curriculum) {
  using namespace xray_exercise;
  Formats formats;
  std::vector<uint16_t> versions[2];
  for (const bool basic : {false, true}) {
    const uint16_t newest = basic ? 3 : 5;
    for (uint16_t version = 1; version <= newest; ++version) {
      const std::string log =
          basic ? BasicLog(version, {{.id = 1, .thread = 1, .tsc = 9}})
                : FdrBuilder(version, 256, '\0').Buffer(1, 9).Enter(1).Exit(1).Finish();
      ASSIGN_OR_RETURN(const bool taken,
                       probe({.arguments = kConvert, .inputs = {{"1.xray", log}}}));
      if (!taken) continue;
      formats.emplace(basic, version);
      versions[basic ? 1 : 0].push_back(version);
    }
  }
  if (formats.empty()) return {};
  curriculum.notes.push_back(
      absl::StrCat("it takes FDR logs of versions {", absl::StrJoin(versions[0], " "),
                   "} and basic-mode logs of versions {", absl::StrJoin(versions[1], " "), "}"));
  curriculum.errata = {kFiller, kBufferOrder, kEarlyThread, kStaleFunction};
  curriculum.exercises.push_back(std::make_unique<XrayExercise>(std::move(formats)));
  return {};
}

}  // namespace profvet::fuzz

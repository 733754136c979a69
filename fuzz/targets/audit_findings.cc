// Property: for a run of known mishaps, and any options, the audit gives exactly the findings,
// sites, lost lines and verdict that docs/audit.md describes, in JSON and in text.

#include "absl/strings/str_cat.h"
#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "base/lines.h"
#include "base/names.h"
#include "fuzz/audit/reports.h"
#include "fuzz/audit_models/script.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "os/write_all.h"

namespace profvet::fuzz::audit_findings {
namespace {

using absl::StrCat;
using audit::BaseName;
using audit::Counts;
using audit::Pid;

uint64_t FunctionOf(uint64_t call) { return (call - SimulatedCall(0)) / 16; }
std::string SourceName(uint64_t function, const Script& script) {
  return function == 2 ? "helper" : script.program.functions[function].name;
}

std::string KeyOf(const ScriptedFinding& it, const Script& script) {
  std::string place = BaseName(script.path);
  if (it.call != 0) {
    if (script.HasMapping()) place = script.program.functions[FunctionOf(it.call)].file;
    place += ":" + SourceName(FunctionOf(it.call), script);
  }
  return StrCat(it.finding.rule->name, " ", place, it.signal.empty() ? "" : " ", it.signal);
}

class Model {
 public:
  Model(const Script& script, const audit::AuditOptions& options)
      : script_(script), options_(options) {
    for (const ScriptedFinding& it : script.findings) Add(it);
    const Counts on_file = Excess(Sum(script.earned, doubled_), lost_);
    for (const auto& [index, value] : script.earned) {
      if (script.HasMapping() && audit::ValueAt(on_file, index) == 0)
        missing_.push_back({index, 1});
    }
    if (script.chosen && script.is_gone) {
      Finding finding(audit::kNotAudited,
                      "no module has a function " + Quoted(options.functions[0].text()));
      finding.remedy = "`profvet show --all-functions FILE` lists the names.";
      AddAtTheEnd(finding);
    }
    if (!script.HasMapping() && !lost_.empty()) {
      unknown_ = {"no coverage mapping can be read from " + BaseName(script.path)};
    } else if (script.lost_more) {
      unknown_ = {"old files of " + BaseName(script.path) + " were destroyed"};
    }
    if (options.most_lost_lines) JudgeLostLines(*options.most_lost_lines);
    Recover();
    std::ranges::stable_sort(sites_, std::greater(), [&](const Site& site) {
      return std::pair(Least(site.lost, missing_).size(), site.total);
    });
  }

  void Check(const AuditReports& reports) const {
    const Json& json = reports.json;
    const auto same = [](const Json& found, const Json& expected, const char* property) {
      if (found != expected) RequireSame(found.dump(1), expected.dump(1), property);
    };
    same(json["findings"], ToJson(findings_), "each finding is right in full");
    Json sites = Json::array(), collected = Json::array();
    for (const Site& site : sites_) sites.push_back(SiteJson(site));
    same(json["sites"], sites, "each site is right in full");
    same(json["lines"], LinesJson(), "the lost lines are those that ran and are in no file");
    for (const auto& [name, counts] : script_.collected) {
      collected.push_back({{"name", name}, {"counts", counts}});
    }
    same(json["collected"], collected, "what went to an inbox is added up");
    const auto binary = std::ranges::find(json["binaries"], script_.path,
                                          [](const Json& it) -> std::string { return it["path"]; });
    Require(json["version"] == 1 && binary != json["binaries"].end() &&
                (*binary)["earned"] == Total(script_.earned) && (*binary)["lost"] == Total(lost_) &&
                (*binary)["doubled"] == Total(doubled_),
            "the totals are right");
    std::map<Pid, std::string> endings;
    for (const Json& it : json["processes"]) {
      if (!it["modules"].empty()) endings[it["pid"]] = it["ending"].is_null() ? "" : it["ending"];
    }
    same(endings, script_.endings, "each process has its ending");
    const bool is_faulty = findings_.Count(Severity::kError) > 0;
    same(json["verdict"], is_faulty ? "faulty" : has_gap_ ? "not-audited" : "clean", "the verdict");
    const auto index =
        RequireOk(coverage::TestIndex::Parse(reports.result.index.Encode()), "index");
    Require(index.gaps.size() == size_t{unobserved_} + !script_.HasMapping() +
                                     script_.other_modules.contains("/other"),
            "the index says what it lacks");
    CheckShown(reports.result.shown);
    RequireSame(reports.text,
                ExpectedCost(json, options_.show_healthy) +
                    ExpectedTree(json, reports.result.shown) + FindingsText() + "verdict: " +
                    (is_faulty  ? "faulty"
                     : has_gap_ ? "partly not audited"
                                : "clean") +
                    StrCat(" (findings in ", endings.size(), " instrumented process",
                           endings.size() == 1 ? ")" : "es)",
                           is_faulty || has_gap_
                               ? "\n"
                               : "; thread races and plausible stray stores cannot be seen\n"),
                "the text says what the JSON does");
  }

 private:
  struct Site {
    std::string key;
    uint64_t line = 0;
    std::vector<ScriptedFinding> findings;
    Counts lost;
    uint64_t total = 0;

    // The worst and largest. Of equals, one of the call that came first.
    const ScriptedFinding& Example() const {
      return *std::ranges::max_element(findings, {}, [&](const ScriptedFinding& it) {
        const auto first = std::ranges::find(findings, it.call, &ScriptedFinding::call);
        return std::tuple(it.finding.severity, Total(it.counts), findings.end() - first);
      });
    }
  };

  bool Allows(const Rule& rule) const { return std::ranges::count(options_.allowed, &rule) > 0; }
  bool Accepts(const std::string& key) const {
    return options_.baseline && options_.baseline->contains(key);
  }

  void Add(ScriptedFinding it) {
    Finding& finding = it.finding;
    const std::string key = KeyOf(it, script_);
    const bool has_site = !it.counts.empty(), is_loss = has_site && !it.doubled;
    if (finding.rule == &audit::kNotAudited && finding.severity != Severity::kNote) {
      has_gap_ = unobserved_ = true;
    }
    const bool is_left = is_loss && options_.most_lost_lines && !options_.baseline;
    const std::string excuse = Allows(*finding.rule)      ? " (allowed)"
                               : has_site && Accepts(key) ? " (accepted)"
                               : is_left                  ? " (left to --max-lost-lines)"
                                                          : "";
    finding.message += excuse;
    if (!excuse.empty()) finding.severity = Severity::kNote;
    findings_.Add(finding);
    // The first four processes with an error are shown, but only one for each call.
    if (finding.severity == Severity::kError && finding.pid &&
        (!has_site || calls_with_errors_.emplace(key, it.call).second) && blamed_.size() < 4) {
      blamed_.emplace(*finding.pid, it.is_late);
    }
    if (!has_site) return without_site_.push_back(finding);
    const uint64_t line =
        it.call != 0 && script_.program.has_debug_info ? 1 + (it.call - SimulatedCall(0)) / 8 : 0;
    auto site = std::ranges::find_if(
        sites_, [&](const Site& other) { return other.key == key && other.line == line; });
    if (site == sites_.end()) site = sites_.insert(site, {key, line});
    site->findings.push_back(it);
    site->total += Total(it.counts);
    if (is_loss) site->lost = Sum(site->lost, it.counts);
    Counts& total = is_loss ? lost_ : doubled_;
    total = Sum(total, it.counts);
  }

  // No option excuses these.
  void AddAtTheEnd(const Finding& finding) {
    has_gap_ = true;
    findings_.Add(finding);
    without_site_.push_back(finding);
  }

  void JudgeLostLines(uint64_t most) {
    const std::string limit = StrCat("--max-lost-lines=", most);
    Finding finding(audit::kTooManyLostLines,
                    "more lines may be lost, so " + limit + " cannot be promised");
    if (missing_.size() > most) {
      finding.message = Plural(missing_.size(), "line") + " lost, above " + limit;
    } else if (!unknown_.empty()) {
      finding.cause = (script_.HasMapping() ? "O" : "N") + unknown_[0].substr(1) + ".";
      finding.remedy = "Build with -fcoverage-mapping, and keep programs and profiles to the end.";
    } else if (unobserved_ && !Allows(audit::kNotAudited)) {
      finding.cause = "Part of the run could not be observed.";
      finding.remedy = "To hold only the rest to the limit, add --allow not-audited.";
    } else {
      return;
    }
    Add({finding});
  }

  void Recover() {
    const auto leave_out = [&](const std::string& what) {
      AddAtTheEnd({audit::kNotAudited, "the recovered profile leaves out " + what});
    };
    std::set<std::string> modules = script_.other_modules;
    modules.insert(script_.path);
    for (const std::string& path : modules) {
      if (path != script_.path || script_.is_gone) {
        leave_out(path + ": the file is gone or was rebuilt");
        continue;
      }
      for (uint64_t i = 0; i < script_.program.functions.size(); ++i) {
        const uint64_t largest =
            std::max(ValueAt(script_.earned, 2 * i), ValueAt(script_.earned, 2 * i + 1));
        if (largest <= uint64_t{1} << 56) continue;
        leave_out(audit::ShortName(script_.program.functions[i].name) +
                  ": its counters were overwritten");
      }
    }
  }

  Json Files(const Counts& counts) const {
    std::map<std::string, std::vector<uint64_t>> lines;
    for (const audit::Count& count : counts) {
      lines["/src/" + script_.program.functions[count.index / 2].file].push_back(count.index + 1);
    }
    Json files = Json::array();
    for (const auto& [file, numbers] : lines) files.push_back({{"file", file}, {"lines", numbers}});
    return files;
  }

  Json LinesJson() const {
    const auto measured = [&](size_t lines) {
      return script_.HasMapping() && !sites_.empty() ? Json(lines) : Json();
    };
    return {{"lost", missing_.size()},
            {"only_on_file", 0},
            {"unknown", unknown_},
            {"mapped", measured(script_.program.counters)},
            {"covered_on_file", measured(script_.earned.size() - missing_.size())},
            {"covered_recovered", measured(script_.earned.size())},
            {"files", Files(missing_)}};
  }

  Json SiteJson(const Site& site) const {
    const ScriptedFinding& example = site.Example();
    std::set<int64_t> pids;
    for (const ScriptedFinding& it : site.findings) pids.insert(*it.finding.pid);
    Json function, file;
    if (example.call != 0) {
      const uint64_t number = FunctionOf(example.call);
      function = SourceName(number, script_);
      if (script_.HasMapping()) file = "/src/" + script_.program.functions[number].file;
    }
    return {{"key", site.key},
            {"rule", std::string(example.finding.rule->name)},
            {"severity", std::string(SeverityName(example.finding.severity))},
            {"accepted", Accepts(site.key)},
            {"function", function},
            {"file", site.line != 0 ? Json("/src/calls.c") : file},
            {"line", site.line != 0 ? Json(site.line) : Json()},
            {"processes", pids.size()},
            {"pid", *example.finding.pid},
            {"command", example.command},
            {"counts", site.total},
            {"lost_lines", Least(site.lost, missing_).size()},
            {"files", Files(Least(site.lost, missing_))}};
  }

  // A process can have made room for others before it is blamed.
  void CheckShown(const std::vector<audit::ProcessAccount>& shown) const {
    const bool lists_counters = script_.chosen && !script_.is_gone;
    const size_t room = script_.chosen ? 200 : 8;
    bool one_is_left_out = false;
    for (const auto& [pid, ending] : script_.endings) {
      const auto account = std::ranges::find(shown, pid, &audit::ProcessAccount::pid);
      const bool is_shown = account != shown.end();
      if (blamed_.contains(pid)) {
        Require(is_shown || (blamed_.at(pid) && script_.endings.size() > room),
                "a culprit is shown");
      } else if (options_.show_healthy) {
        Require(!is_shown || !one_is_left_out, "the earliest of the other processes are shown");
        one_is_left_out |= !is_shown;
      } else {
        Require(!is_shown || lists_counters, "a healthy process is shown only if that is asked");
      }
    }
    Require(!options_.show_healthy || shown.size() == std::min(room, script_.endings.size()),
            "a screenful of processes is shown");
    Require(options_.show_healthy || !lists_counters ||
                shown.size() >= std::min<size_t>(script_.endings.size() / 2, 9),
            "the processes that have the chosen function are shown");
    Require(std::ranges::is_sorted(shown, {}, &audit::ProcessAccount::pid), "they are in order");
  }

  std::string FindingsText() const {
    std::vector<Finding> listed;
    listed.reserve(sites_.size() + without_site_.size());
    for (const Site& site : sites_) listed.push_back(site.Example().finding);
    listed.insert(listed.end(), without_site_.begin(), without_site_.end());
    std::erase_if(listed, [](const Finding& it) {
      return it.severity == Severity::kNote && it.rule->severity != Severity::kNote;
    });
    if (options_.show_healthy) listed = findings_.list();
    std::ranges::stable_sort(listed, std::greater(), &Finding::severity);
    Findings folded(options_.show_healthy ? Findings::kUnlimited : 5);
    for (const Finding& finding : listed) folded.Add(finding);
    std::string text;
    for (const Finding& it : folded.list()) {
      absl::StrAppend(&text, "finding: ", it.message, " [", it.rule->name, "]\n");
    }
    return text;
  }

  const Script& script_;
  const audit::AuditOptions& options_;
  Findings findings_{Findings::kUnlimited};
  std::vector<Finding> without_site_;
  std::vector<Site> sites_;
  std::set<std::pair<std::string, uint64_t>> calls_with_errors_;
  std::map<Pid, bool> blamed_;  // And whether that came after its end.
  Counts lost_, doubled_;
  Counts missing_;  // 1 for each counter whose line is lost.
  std::vector<std::string> unknown_;
  bool unobserved_ = false, has_gap_ = false;
};

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  audit::AuditOptions options{.show_healthy = random.OneIn(3), .make_index = true};
  if (random.OneIn(3)) options.most_lost_lines = random.Pick({0, 1, 2, 9});
  if (random.OneIn(3)) {
    options.allowed = {random.Pick({&audit::kNotAudited, &audit::kLostToExit}),
                       random.Pick(audit::kAuditRules)};
  }
  const uint64_t accepted = random.OneIn(4) ? random.Between(1, 255) : 0;
  const MemoryFile file;
  const Script script = WriteScript(random, file.path());
  Require(WriteAll(file.descriptor(), script.program.Write()), "the program is written");
  if (script.chosen) options.functions.emplace_back(script.program.functions[*script.chosen].name);
  if (accepted != 0) options.baseline.emplace();
  for (size_t i = 0; i < script.findings.size(); ++i) {
    if ((accepted >> i % 16 & 1) != 0) options.baseline->insert(KeyOf(script.findings[i], script));
  }
  Model(script, options).Check(RequireOk(ReportOn(script.events, options), "a run is reported"));
}

const Registration kTarget({
    .name = "audit_findings",
    .covers = "lib/audit/(ledger/|report/(audit|sites|lost_lines|recover|report_))",
    .run = Check,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::audit_findings

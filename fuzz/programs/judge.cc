#include "fuzz/programs/judge.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "audit/report/event_log.h"
#include "base/lines.h"
#include "fuzz/audit/reports.h"
#include "instr/io/read.h"
#include "os/input_file.h"
#include "xray/io/events.h"

namespace profvet::fuzz::programs {
namespace {

// By function.
struct Kept {
  std::map<std::string, uint64_t> calls;
  std::map<std::string, uint64_t> values;  // Only of functions that have a value site.
};

Status AddProfile(Bytes file, Kept& kept) {
  if (file.empty()) return {};  // Runtimes create the file long before they write it.
  ASSIGN_OR_RETURN(const instr::Profile profile, instr::ReadProfile(file));
  for (const instr::Record& record : profile.records) {
    const std::string name(record.name.text());
    kept.calls[name] += record.counters[0];
    for (const instr::ValueSite& site : record.sites[0]) {
      uint64_t& sum = kept.values[name];
      for (const instr::ValueCount& value : site) sum += value.count;
    }
  }
  return {};
}

Status AddXrayLog(const std::string& path, Kept& kept) {
  Findings findings;
  ASSIGN_OR_RETURN(const xray::Log log, xray::OpenLog(path, findings));
  xray::ForEachEvent(log, xray::EventOrder::kByThread, findings, [&](const xray::Event& event) {
    if (xray::IsEntry(event.kind)) ++kept.calls[absl::StrCat("work_0_", event.id - 1)];
  });
  const auto error = std::ranges::find(findings.list(), Severity::kError, &Finding::severity);
  return error == findings.list().end() ? Status() : *error;
}

class Comparison {
 public:
  Comparison(const Program& program, absl::string_view truth) : program_(program) {
    for (const absl::string_view line : absl::StrSplit(truth, '\n', absl::SkipEmpty())) {
      lines_.push_back(absl::StrSplit(line, '\t'));
      lines_.back().resize(7);
      if (lines_.back()[0] == "writes") fate_of_writes_ = lines_.back()[1];
    }
  }

  Result<std::vector<Difference>> Run(const std::string& folder) && {
    ASSIGN_OR_RETURN(const std::vector<std::string> files, ListFiles(folder));
    for (const std::string& path : files) {
      ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
      const Status read =
          program_.check == Check::kFdr ? AddXrayLog(path, kept_) : AddProfile(file, kept_);
      if (!read.ok()) AddUnreadable(path.substr(folder.size() + 1), read.finding());
    }
    for (const std::vector<std::string>& line : lines_) {
      if (line[0] == "count") CompareFunction(line);
      // Under the audit, those are faults of the compiler's runtime, whose counts are still owed.
      if ((line[0] == "crash" || line[0] == "hang") && program_.check != Check::kRecover) {
        Add({line[0], line[1], "Each process ends as the program says.", line[1]});
      }
    }
    return std::move(differences_);
  }

 private:
  void Add(Difference added) {
    const auto is_same = [&](const Difference& it) {
      return it.kind == added.kind && it.cause == added.cause;
    };
    if (std::ranges::none_of(differences_, is_same)) differences_.push_back(std::move(added));
  }

  std::string Circumstances() const {
    const char* files = absl::StrContains(program_.pattern, "m") ? "with %m" : "without %m";
    if (program_.check == Check::kFdr) files = "in a log";
    const char* mapped = program_.check == Check::kFdr ? " or ring" : ", with %c";
    if (program_.continuous) return absl::StrCat(files, mapped);
    return absl::StrCat(files, fate_of_writes_.empty() ? "" : ", when ", fate_of_writes_);
  }

  void AddUnreadable(const std::string& name, const Finding& why) {
    // The logger does not promise a whole log from a process that ends while it writes one.
    if (program_.check == Check::kFdr && absl::StrContains(fate_of_writes_, "ends")) return;
    has_unreadable_ = true;
    Add({"unreadable", "a file is damaged, " + Circumstances(), "Every file can be read.",
         absl::StrCat(name, ": ", why.message)});
  }

  // False if they differ.
  bool CompareSum(const std::vector<std::string>& line, bool of_values, uint64_t kept) {
    const uint64_t least = ParseDecimal(line[of_values ? 4 : 2]).value_or(0);
    const uint64_t most = ParseDecimal(line[of_values ? 6 : 3]).value_or(0);
    // What a damaged file has lost is part of that finding.
    if (kept <= most && (kept >= least || has_unreadable_)) return true;
    const std::string what = absl::StrCat(of_values ? "Values in " : "Calls of ", line[1], ": ");
    Add({kept > most ? "doubled" : "lost",
         absl::StrCat(of_values ? "at a value site, " : "",
                      kept > most ? line[5] : "counts are missing, " + Circumstances()),
         absl::StrCat(what, least, most > least ? absl::StrCat(" to ", most) : ""),
         absl::StrCat(what, kept)});
    return false;
  }

  void CompareFunction(const std::vector<std::string>& line) {
    const std::string& name = line[1];
    if (CompareSum(line, false, kept_.calls[name]) && kept_.values.contains(name)) {
      CompareSum(line, true, kept_.values[name]);
    }
  }

  const Program& program_;
  std::vector<std::vector<std::string>> lines_;  // player/truth.c gives the fields.
  std::string fate_of_writes_;
  Kept kept_;
  bool has_unreadable_ = false;
  std::vector<Difference> differences_;
};

bool HasAny(const Program& program, const std::vector<absl::string_view>& actions) {
  return std::ranges::any_of(program.steps, [&](const Step& step) {
    return std::ranges::count(actions, step.action) > 0;
  });
}

// The actions without which a rule has no cause.
bool MayBreak(const Program& program, const std::string& rule) {
  const std::map<std::string, std::vector<absl::string_view>> causes = {
      {"clobbered", {"open", "exec"}},
      {"doubled-by-fork", {"fork"}},
      {"doubled-by-rewrite", {"write", "dump", "signal", "thread"}},
      {"earned-after-dump", {"dump"}},
      {"earned-after-exit-write", {"signal", "thread"}},
      {"incompatible-pool", {"kill", "signal", "thread"}},
      {"lost-to-exec", {"exec"}},
      {"lost-to-exit", {"quit", "signal", "thread"}},
      {"lost-to-reset", {"reset"}},
      {"lost-to-signal", {"kill", "signal", "thread"}},
      {"misplaced", {"rename"}},
      {"not-audited", {"kill", "signal", "thread"}},
      {"open-failed", {"signal", "thread", "rename"}}};
  // Without %m, each module that starts empties the file that the others have mapped.
  const bool empties_mapping =
      program.continuous && !program.pattern.ends_with("m") && HasAny(program, {"open", "exec"});
  if (rule == "not-audited" && empties_mapping) return true;
  // A vforked child that outlives its parent takes the counts along to its _exit.
  if (rule == "lost-to-exit" && HasAny(program, {"vfork"}) && HasAny(program, {"kill"}))
    return true;
  // A torn write is held against the files.
  return rule == "torn-write" || (causes.contains(rule) && HasAny(program, causes.at(rule)));
}

Result<std::string> MistakeAboutFiles(const Program& program, const AuditReports& reports,
                                      const std::string& folder) {
  std::set<std::string> rules;
  for (const Json& finding : reports.json["findings"]) {
    rules.insert(finding["rule"].get<std::string>());
  }
  if (rules.contains("not-audited") && MayBreak(program, "not-audited")) return std::string();
  for (const std::string& rule : rules) {
    if (!MayBreak(program, rule)) return "nothing in the program can cause " + rule;
  }
  Kept kept;
  bool has_unreadable = false;
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, ListFiles(folder));
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
    has_unreadable |= !AddProfile(file, kept).ok();
  }
  if (has_unreadable && !rules.contains("torn-write")) return std::string("a torn write is missed");
  // Otherwise all calls of a function share one fate.
  const bool may_cancel = rules.contains("torn-write") || rules.contains("clobbered") ||
                          HasAny(program, {"signal", "thread"});
  for (const audit::ModuleTotals& module : reports.result.modules) {
    for (const audit::Function& function : module.counter_map->functions) {
      const std::string name(module.counter_map->NameOf(function).text());
      const uint64_t lost = audit::ValueAt(module.lost, function.first);
      const uint64_t doubled = audit::ValueAt(module.doubled, function.first);
      kept.calls[name] -= audit::ValueAt(module.earned, function.first) - lost + doubled;
      if (lost != 0 && doubled != 0 && !may_cancel && absl::StartsWith(name, "work_")) {
        return std::string("the same calls are called lost and doubled");
      }
    }
  }
  const bool agree = std::ranges::all_of(kept.calls, [](auto& it) { return it.second == 0; });
  return std::string(agree ? "" : "the lost and doubled counts do not explain the files");
}

}  // namespace

Result<std::optional<Difference>> JudgeReport(Program program, absl::string_view truth,
                                              const std::string& text, const std::string& folder) {
  // The stage kills what is still running when the time is up.
  if (absl::StrContains(truth, "hang\t")) program.steps.push_back({.action = "kill"});
  ASSIGN_OR_RETURN(const std::string report, ReadFile(folder + "/report"));
  ASSIGN_OR_RETURN(const std::string recovered,
                   ReadFile(absl::StrCat(folder, "/", kKeptFolder, "/all.profdata")));
  std::vector<audit::Event> events;
  RETURN_IF_ERROR(
      audit::ReadEventLog(folder + "/log", [&](const audit::Event& it) { events.push_back(it); }));
  ASSIGN_OR_RETURN(const AuditReports replayed, ReportOn(events, {}));
  Json json = Json::parse(report, nullptr, /*allow_exceptions=*/false);
  if (json.is_object()) json["command_status"] = nullptr;
  std::string mistake = json != replayed.json || recovered != replayed.recovered
                            ? "the event log gives another report"
                            : ReportMistake(json, text, /*all=*/true);
  if (mistake.empty()) {
    ASSIGN_OR_RETURN(mistake, MistakeAboutFiles(program, replayed, folder + "/stock"));
  }
  // The player gives _exit another status.
  if (absl::StrContains(report, R"("_exit 0")")) mistake = "a call of exit is missed";
  if (mistake.empty()) return std::optional<Difference>();
  return std::optional(Difference{"misreported", mistake, "The audit's report is true.", mistake});
}

Result<std::vector<Difference>> Judge(const Program& program, absl::string_view truth,
                                      const std::string& folder) {
  return Comparison(program, truth).Run(folder);
}

}  // namespace profvet::fuzz::programs

#include "fuzz/audit/reports.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "audit/ledger/wording.h"
#include "audit/report/recover.h"
#include "audit/report/report.h"
#include "base/names.h"

namespace profvet::fuzz {
namespace {

// Without indentation, which only helps the eye.
std::string Flattened(const std::string& text) {
  std::string flat = "\n";
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    absl::StrAppend(&flat, line.substr(line.find_first_not_of(' ')), "\n");
  }
  return flat;
}

std::string ExpectedStep(const Json& step) {
  std::string text = step["step"];
  if (step.contains("file")) text += " " + audit::BaseName(step["file"]);
  text += ": " + step["memory"].dump() + " in memory";
  if (!step.value("before", Json()).is_null() && !step["after"].is_null()) {
    text += ", " + step["before"].dump() + " -> " + step["after"].dump() + " on file";
  }
  const std::string outcome = step.value("outcome", "written");
  text += outcome == "written" ? "\n" : " (" + outcome + ")\n";
  for (const Json& counter : step.value("counters", Json::array())) {
    absl::StrAppend(&text, counter["function"].get<std::string>(), "[", counter["index"].dump(),
                    "]: ", counter["memory"].dump(), " at 0x",
                    absl::Hex(counter["address"].get<uint64_t>()));
    if (counter.contains("offset")) {
      text += ", " + counter["before"].dump() + " -> " + counter["after"].dump() + " at byte " +
              counter["offset"].dump();
    }
    text += "\n";
  }
  return text;
}

// From the end of the process's own line.
std::string ExpectedProcess(const Json& process) {
  std::string text;
  if (!process["ending"].is_null()) text = "  [" + process["ending"].get<std::string>() + "]";
  if (!process["parent_death_signal"].is_null()) {
    text += "  parent-death signal " + process["parent_death_signal"].get<std::string>();
  }
  text += "\n";
  for (const Json& module : process["modules"]) {
    const Json& steps = module["steps"];
    const bool wrote = std::ranges::any_of(steps, [](auto& it) { return it.contains("file"); });
    text += audit::BaseName(module["path"]) + ": " +
            (module["inherited"] != 0 ? "inherited " + module["inherited"].dump() + ", " : "") +
            "earned " + module["earned"].dump() + (wrote ? "\n" : ", no write\n");
    const size_t shown = steps.size() <= 6 || steps[0].contains("counters") ? steps.size() : 6;
    for (size_t i = 0; i < shown; ++i) text += ExpectedStep(steps[i]);
    if (shown < steps.size()) text += "and " + Plural(steps.size() - shown, "more step") + "\n";
  }
  return text;
}

std::string ExpectedSite(const Json& site) {
  const bool has_lines = site["lost_lines"] != 0;
  return absl::StrCat(
      "\n", Plural(site[has_lines ? "lost_lines" : "counts"], has_lines ? "line" : "count"), "  ",
      site["rule"].get<std::string>(), " ");
}

std::string TextMistake(const Json& json, const std::string& text, bool all) {
  const auto has = [&](const std::string& part) { return absl::StrContains(text, part); };
  size_t instrumented = 0, shown = 0;
  for (const Json& process : json["processes"]) {
    instrumented += process["modules"].empty() ? 0 : 1;
    const std::string start = "\npid " + process["pid"].dump();
    const std::string command = process["command"];
    const std::string inherited = process["inherited_command"];
    const std::string rest = ExpectedProcess(process);
    if (command.empty() ? has(start + rest) || has(start + "  a fork of " + inherited + rest)
                        : has(start + "  " + command + rest)) {
      ++shown;
    }
  }
  if (shown < instrumented && shown > 0 &&
      !has(absl::StrCat("\nand ", instrumented - shown, " more;"))) {
    return "the text and the JSON differ in a process";
  }
  if (all && shown < std::min<size_t>(instrumented, 8)) return "the text lacks a process";
  const std::string verdict = json["verdict"] == "not-audited" ? "not audited" : json["verdict"];
  if (!has(verdict + " (") || !has(absl::StrCat(" in ", instrumented, " instrumented process"))) {
    return "the text has another verdict";
  }
  size_t errors = 0;
  for (const Json& site : json["sites"]) {
    if (!all && (site["severity"] != "error" || ++errors > 10)) continue;
    const std::string many = site["processes"].dump() + " processes, such as ";
    if (!has(ExpectedSite(site)) ||
        !has("\n" + (site["processes"] != 1 ? many : "") + "pid " + site["pid"].dump())) {
      return "the text lacks a site";
    }
  }
  for (const Json& finding : json["findings"]) {
    const std::string rule = " [" + finding["rule"].get<std::string>() + "]";
    if (all ? !has(Printable(finding["message"].get<std::string>()))
            : finding["severity"] != "note" && !has(rule)) {
      return "the text lacks a finding";
    }
  }
  const Json& lines = json["lines"];
  if (lines["lost"] == 0) return "";
  const auto share = [&](const char* key) {
    const int tenths = lines[key].get<int>() * 1000 / lines["mapped"].get<int>();
    return absl::StrCat(tenths / 10, ".", tenths % 10, "%");
  };
  return has("\n" + Plural(lines["lost"], "line") + " ran but") &&
                 has(share("covered_on_file") + " on file and " + share("covered_recovered"))
             ? ""
             : "the text has other lost lines";
}

}  // namespace

Result<AuditReports> ReportOn(const std::vector<audit::Event>& events,
                              audit::AuditOptions options) {
  const bool all = options.show_healthy;
  ASSIGN_OR_RETURN(audit::JsonReport report, audit::JsonReport::Create());
  options.process_ended = [&](const audit::ProcessAccount& it) { report.Add(it); };
  audit::Audit run(std::move(options));
  for (const audit::Event& event : events) run.Add(event);
  audit::AuditResult result = run.Finish();
  RETURN_IF_ERROR(result.shortage);
  ASSIGN_OR_RETURN(std::string recovered, audit::RecoverProfile(result));
  std::string json;
  RETURN_IF_ERROR(report.Write(result, std::nullopt, [&](Bytes piece) {
    absl::StrAppend(&json, piece);
    return Status();
  }));
  std::string text = audit::CostOfLosses(result, all) + audit::ProcessTree(result);
  for (const Finding& finding : audit::FindingsForPeople(result, all)) {
    absl::StrAppend(&text, "finding: ", Describe(finding), "\n");
  }
  text += audit::VerdictLine(result, "findings");
  return AuditReports{std::move(result), std::move(recovered), Json::parse(json), std::move(text)};
}

std::string ReportMistake(const Json& json, const std::string& text, bool all) {
  // The totals are added, and the sites taken off.
  std::map<std::string, uint64_t> sums;
  for (const Json& binary : json["binaries"]) {
    for (const char* key : {"lost", "doubled"}) sums[key] += binary[key].get<uint64_t>();
  }
  std::pair<uint64_t, uint64_t> last_size(UINT64_MAX, 0);
  std::set<std::string> rules_with_sites;
  for (const Json& site : json["sites"]) {
    const bool doubled = absl::StartsWith(site["rule"].get<std::string>(), "doubled");
    const std::pair<uint64_t, uint64_t> size(site["lost_lines"], site["counts"]);
    sums[doubled ? "doubled" : "lost"] -= size.second;
    if (size > std::exchange(last_size, size)) return "the sites are out of order";
    rules_with_sites.insert(site["rule"].get<std::string>());
  }
  if (sums["lost"] != 0 || sums["doubled"] != 0) return "the sites do not add up to the totals";
  bool has_error = false, has_gap = false;
  for (const Json& finding : json["findings"]) {
    has_error |= finding["severity"] == "error";
    has_gap |= finding["rule"] == "not-audited" && finding["severity"] != "note";
    const std::string message = finding["message"];
    if (absl::StrContains(message, " lost ") || absl::StrContains(message, " doubled ")) {
      rules_with_sites.erase(finding["rule"].get<std::string>());
    }
  }
  if (!rules_with_sites.empty()) return "a site has no finding";
  if (json["verdict"] != (has_error ? "faulty" : has_gap ? "not-audited" : "clean")) {
    return "the verdict does not follow from the findings";
  }
  return TextMistake(json, Flattened(text), all);
}

}  // namespace profvet::fuzz

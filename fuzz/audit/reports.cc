#include "fuzz/audit/reports.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "audit/ledger/wording.h"
#include "audit/report/recover.h"
#include "audit/report/report.h"
#include "base/names.h"
#include "base/saturating.h"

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

// The text shows bytes that are not UTF-8 as \xNN, where the JSON has only U+FFFD.
std::string WithJsonsReplacements(absl::string_view text) {
  std::string replaced;
  while (!text.empty()) {
    std::string bytes;
    for (unsigned byte = 0; absl::StartsWith(text, "\\x") && text.size() >= 4 &&
                            absl::SimpleHexAtoi(text.substr(2, 2), &byte) && byte >= 0x80;
         text.remove_prefix(4)) {
      bytes += static_cast<char>(byte);
    }
    if (!bytes.empty()) replaced += Printable(Json::parse(JsonLine(bytes)).get<std::string>());
    if (text.empty()) break;
    replaced += text.front();
    text.remove_prefix(1);
  }
  return replaced;
}

std::string ExpectedStep(const Json& step) {
  std::string text = "    " + step["step"].get<std::string>();
  if (step.contains("file")) text += " " + Printable(audit::BaseName(step["file"]));
  text += ": " + step["memory"].dump() + " in memory";
  if (!step.value("before", Json()).is_null() && !step["after"].is_null()) {
    text += ", " + step["before"].dump() + " -> " + step["after"].dump() + " on file";
  }
  const std::string outcome = step.value("outcome", "written");
  text += outcome == "written" ? "\n" : " (" + outcome + ")\n";
  for (const Json& counter : step.value("counters", Json::array())) {
    absl::StrAppend(&text, "      ", audit::ShortName(counter["function"].get<std::string>()), "[",
                    counter["index"].dump(), "]: ", counter["memory"].dump(), " at 0x",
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
  size_t modules = 0, left_out = 0;
  for (const Json& module : process["modules"]) {
    const Json& steps = module["steps"];
    const bool has_counters = !steps.empty() && steps[0].contains("counters");
    if (++modules > 6 && !has_counters) {
      ++left_out;
      continue;
    }
    const bool wrote = std::ranges::any_of(steps, [](auto& it) { return it.contains("file"); });
    text += "  " + audit::BaseName(module["path"]) + ": " +
            (module["inherited"] != 0 ? "inherited " + module["inherited"].dump() + ", " : "") +
            "earned " + module["earned"].dump() + (wrote ? "\n" : ", no write\n");
    const size_t shown = steps.size() <= 6 || has_counters ? steps.size() : 6;
    for (size_t i = 0; i < shown; ++i) text += ExpectedStep(steps[i]);
    if (shown < steps.size()) text += "    and " + Plural(steps.size() - shown, "more step") + "\n";
  }
  return left_out == 0 ? text : text + "  and " + Plural(left_out, "more module") + "\n";
}

// Of the process and its descendants. `children` has the roots under 0.
std::string ExpectedFamily(const Json& process, bool is_root,
                           std::map<uint64_t, std::vector<const Json*>>& children) {
  std::string command = process["command"];
  const std::string inherited = process["inherited_command"];
  if (command.empty() && is_root && !inherited.empty()) command = "a fork of " + inherited;
  std::string text = absl::StrCat("pid ", process["pid"].dump(), command.empty() ? "" : "  ",
                                  command, ExpectedProcess(process));
  for (const Json* child : children[process["pid"]]) {
    const std::string family = ExpectedFamily(*child, false, children);
    for (const absl::string_view line : absl::StrSplit(family, '\n', absl::SkipEmpty())) {
      absl::StrAppend(&text, "  ", line, "\n");
    }
  }
  return text;
}

// The files with the most lines come first.
std::string ExpectedLines(std::vector<Json> files) {
  std::ranges::stable_sort(files, std::greater(), [](auto& it) { return it["lines"].size(); });
  std::string text;
  for (const Json& file : files) {
    text += " " + audit::BaseName(file["file"]) + ":" +
            coverage::DescribeLines(file["lines"].get<std::vector<uint32_t>>());
  }
  text.erase(0, 1);
  if (text.size() <= 100) return text;
  text.resize(101);
  while (!text.empty() && text.back() != ',' && text.back() != ' ') text.pop_back();
  return text + "...";
}

std::string ExpectedSite(const Json& site) {
  // A key is "RULE FILE-OR-MODULE[:FUNCTION][ SIGNAL]".
  const std::string rule = site["rule"], key = site["key"], margin(18, ' ');
  const size_t signal = std::min({key.rfind(" SIG"), key.rfind(" signal "), key.size()});
  const std::string home = key.substr(0, std::min(key.find(':'), signal)).substr(rule.size() + 1);
  const bool has_lines = site["lost_lines"] != 0;
  std::string text =
      Plural(site[has_lines ? "lost_lines" : "counts"], has_lines ? "line" : "count");
  text = std::string(16 - std::min<size_t>(text.size(), 16), ' ') + text + "  " + rule;
  if (signal < key.size()) text += " (" + key.substr(signal + 1) + ")";
  if (site["function"].is_null()) {
    text += " in " + home;
  } else if (const std::string name = audit::ShortName(site["function"].get<std::string>());
             site["line"].is_null()) {
    text += " in " + name + " of " + home;
  } else {
    text += " at " + audit::BaseName(site["file"]) + ":" + site["line"].dump() + " in " + name;
  }
  text += (site["accepted"] == true ? " (accepted)\n" : "\n") + margin;
  if (site["processes"] != 1) text += site["processes"].dump() + " processes, such as ";
  std::string command = site["command"];
  if (command.size() > 100) command = command.substr(0, 97) + "...";
  text += "pid " + site["pid"].dump() + (command.empty() ? "" : ": " + Printable(command)) + "\n";
  return has_lines ? text + margin + ExpectedLines(site["files"].get<std::vector<Json>>()) + "\n"
                   : text;
}

std::string ExpectedHeading(const Json& lines) {
  const std::string unknown = lines["unknown"].empty() ? "" : lines["unknown"][0];
  if (lines["mapped"].is_null()) {
    return unknown.empty() ? "" : "the lost lines are unknown: " + unknown + "\n";
  }
  const auto share = [&](const char* key) {
    const int tenths = lines[key].get<int>() * 1000 / lines["mapped"].get<int>();
    return absl::StrCat(tenths / 10, ".", tenths % 10, "%");
  };
  std::string text = Plural(lines["lost"], "line") + " ran but show" +
                     (lines["lost"] == 1 ? "s" : "") + " as uncovered; line coverage is " +
                     share("covered_on_file") + " on file and " + share("covered_recovered") +
                     " with --recover";
  if (lines["only_on_file"] != 0) {
    text += ", which in turn lacks " + Plural(lines["only_on_file"], "line");
  }
  return text + (unknown.empty() ? "" : "; more may be lost: " + unknown) + "\n";
}

std::string TextMistake(const Json& json, const std::string& text, bool all) {
  const auto has = [&](const std::string& part) { return absl::StrContains(text, part); };
  size_t instrumented = 0, shown = 0;
  for (const Json& process : json["processes"]) {
    instrumented += process["modules"].empty() ? 0 : 1;
    const std::string start = "\npid " + process["pid"].dump();
    const std::string command = process["command"];
    const std::string inherited = process["inherited_command"];
    std::string rest = ExpectedProcess(process);
    rest = Flattened("pid" + rest).substr(4);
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
  for (const Json& finding : json["findings"]) {
    const std::string rule = " [" + finding["rule"].get<std::string>() + "]";
    if (all ? !has(Printable(finding["message"].get<std::string>()))
            : finding["severity"] != "note" && !has(rule)) {
      return "the text lacks a finding";
    }
  }
  return has(Flattened(ExpectedCost(json, all))) ? "" : "the text has other sites or lost lines";
}

}  // namespace

std::string ExpectedCost(const Json& json, bool all) {
  std::string text;
  size_t left_out = 0;
  std::map<bool, int> seen;  // Ten errors are shown, and ten others.
  for (const Json& site : json["sites"]) {
    if (!all && site["severity"] == "note" && site["lost_lines"] == 0) continue;
    all || ++seen[site["severity"] == "error"] <= 10 ? void(text += ExpectedSite(site))
                                                     : void(++left_out);
  }
  if (left_out > 0) text += "and " + Plural(left_out, "more site") + "; --all lists them\n";
  return text.empty() && json["lines"]["lost"] == 0 ? "" : ExpectedHeading(json["lines"]) + text;
}

std::string ExpectedTree(const Json& json, const std::vector<audit::ProcessAccount>& shown) {
  std::map<uint64_t, const Json*> by_pid;
  size_t more = 0;
  for (const Json& process : json["processes"]) {
    by_pid[process["pid"]] = &process;
    more += process["modules"].empty() ? 0 : 1;
  }
  std::map<uint64_t, std::vector<const Json*>> children;
  for (const audit::ProcessAccount& account : shown) {
    uint64_t above = by_pid.at(account.pid)->at("parent");
    while (above != 0 && by_pid.at(above)->at("modules").empty())
      above = by_pid[above]->at("parent");
    const bool is_root = std::ranges::count(shown, above, &audit::ProcessAccount::pid) == 0;
    children[is_root ? 0 : above].push_back(by_pid[account.pid]);
    --more;
  }
  std::string text;
  for (const Json* root : children[0]) text += ExpectedFamily(*root, true, children);
  if (more == 0 || shown.empty()) return text;
  return absl::StrCat(text, "and ", more, " more; --json lists every process\n");
}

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
  // The report's sums stop at the largest count, which a corrupt pool file can reach.
  std::map<std::string, uint64_t> totals = {{"lost", 0}, {"doubled", 0}}, of_sites = totals;
  for (const Json& binary : json["binaries"]) {
    for (auto& [key, total] : totals) total = SaturatingAdd(total, binary[key].get<uint64_t>());
  }
  std::pair<uint64_t, uint64_t> last_size(UINT64_MAX, 0);
  std::set<std::string> rules_with_sites;
  for (const Json& site : json["sites"]) {
    const bool doubled = absl::StartsWith(site["rule"].get<std::string>(), "doubled");
    const std::pair<uint64_t, uint64_t> size(site["lost_lines"], site["counts"]);
    uint64_t& sum = of_sites[doubled ? "doubled" : "lost"];
    sum = SaturatingAdd(sum, size.second);
    if (size > std::exchange(last_size, size)) return "the sites are out of order";
    rules_with_sites.insert(site["rule"].get<std::string>());
  }
  if (of_sites != totals) return "the sites do not add up to the totals";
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
  return TextMistake(json, Flattened(WithJsonsReplacements(text)), all);
}

}  // namespace profvet::fuzz

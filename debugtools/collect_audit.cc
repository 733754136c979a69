#include "debugtools/collect_audit.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "audit/ledger/rules.h"
#include "base/json_parse.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/rule_tables.h"
#include "instr/io/read.h"
#include "os/input_file.h"

namespace profvet {
namespace {

constexpr char kAuditReportName[] = "audit.json";
constexpr char kAuditProfileName[] = "audit.profdata";

// Whether the fault is gone once the files' counts are replaced by those that were earned.
bool IsRepairedByAudit(const Rule* rule) {
  return std::ranges::count(audit::kAuditRules, rule) != 0 && rule != &audit::kNotAudited &&
         rule != &audit::kCounterDecreased && rule != &audit::kValueNodesExhausted;
}

// Throws if a field is missing or of another type.
void ReadAuditFields(const Json& report, CollectAudit& result) {
  result.command_status = report.at("command_status").get<int>();
  result.lost_lines = report.at("lines").at("lost").get<uint64_t>();
  result.lines_only_on_file = report.at("lines").at("only_on_file").get<uint64_t>();
  for (const Json& item : report.at("findings")) {
    const Rule* rule = FindRule(item.at("rule").get<std::string>());
    if (rule == nullptr || item.at("severity") == "note" || IsRepairedByAudit(rule)) continue;
    Finding finding(*rule, item.at("message").get<std::string>());
    finding.severity = Severity::kWarning;
    finding.count = item.value("count", uint64_t{1});
    result.unrepaired.Add(std::move(finding));
  }
  double earned = 0, lost = 0, doubled = 0;
  for (const Json& binary : report.at("binaries")) {
    earned += binary.at("earned").get<double>();
    lost += binary.at("lost").get<double>();
    doubled += binary.at("doubled").get<double>();
  }
  if (earned == 0) return;
  result.lost_percent = std::min(100 * lost / earned, 100.0);
  result.doubled_percent = 100 * doubled / earned;
  result.run = {.due = earned + doubled,
                .observed = result.unrepaired.Count(audit::kNotAudited) == 0};
  for (const Json& file : report.value("collected", Json::array()))
    result.run->written[file.at("name").get<std::string>()] += file.at("counts").get<double>();
}

}  // namespace

std::vector<std::string> UnderAudit(const collect::Folder& folder,
                                    const std::vector<std::string>& options,
                                    const std::vector<std::string>& command) {
  std::vector<std::string> words = {"/proc/self/exe", "audit", "--quiet",
                                    "--report=" + folder.Notes(kAuditReportName),
                                    "--recover=" + folder.Notes(kAuditProfileName)};
  words.insert(words.end(), options.begin(), options.end());
  words.emplace_back("--");
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

Result<std::optional<CollectAudit>> CollectAudit::Read(const collect::Folder& folder) {
  const std::string path = folder.Notes(kAuditReportName);
  if (access(path.c_str(), F_OK) != 0) return std::optional<CollectAudit>();
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  CollectAudit result;
  try {
    ReadAuditFields(ParseShallowJson(text, {"processes"}).value, result);
  } catch (const Json::exception&) {
    Finding finding(kMalformed, "is not a report of the audit");
    finding.remedy = "Delete it. --resume then writes the counts of the files alone.";
    return Status(finding).In(path);
  }
  const std::string profile = folder.Notes(kAuditProfileName);
  if (access(profile.c_str(), F_OK) != 0) result.run.reset();
  if (result.run) {
    ASSIGN_OR_RETURN(result.run->earned, instr::ReadProfileFile(profile));
    if (result.run->earned.records.empty()) result.run.reset();
  }
  return result;
}

std::string CollectAudit::Describe(const collect::Collected& collected) const {
  if (!collected.measured) {
    const salvage::Loss& loss = collected.merged.loss;
    return absl::StrCat(
        collected.added_percent == 0
            ? "the audit added nothing to the counts of the files"
            : absl::StrFormat("the audit added %.3g%% of the counts", collected.added_percent),
        loss.lost > 0 ? "; " + loss.Describe() : "");
  }
  std::string text = lost_percent == 0 ? "the audit found no lost counts"
                                       : absl::StrFormat(
                                             "the audit restored the %.3g%% of the counts that "
                                             "reached no file",
                                             lost_percent);
  if (lost_lines != 0) absl::StrAppend(&text, ", and with them ", Plural(lost_lines, "line"));
  if (lines_only_on_file != 0) {
    absl::StrAppend(&text, "; the true counts leave ", Plural(lines_only_on_file, "other line"),
                    " at 0, as after a fork");
  }
  return text;
}

std::string CollectAudit::AddTo(const std::string& report,
                                const collect::Collected& collected) const {
  const bool measured = collected.measured;
  Json json = Json::parse(report);
  json["audit"] = {{"complete", measured},
                   {"restored_percent", measured ? lost_percent : collected.added_percent},
                   {"restored_lines", measured ? Json(lost_lines) : Json()},
                   {"doubled_percent", doubled_percent}};
  return JsonDocument(json);
}

}  // namespace profvet
